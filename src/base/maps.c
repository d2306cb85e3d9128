#include "base/maps.h"

#include "base/sys.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>

static bool visit_line(const char *line, maps_visitor *visit, void *context)
{
    uint64_t start;
    uint64_t end;
    if (!text_scan_number(&line, 16, &start) || *line++ != '-' ||
        !text_scan_number(&line, 16, &end) || *line++ != ' ')
        return true;
    return visit(context, &(struct maps_entry){start, end, line});
}

int maps_visit(maps_visitor *visit, void *context)
{
    int fd = sys_open("/proc/self/maps", O_RDONLY);
    if (fd < 0)
        return fd;
    char input[512] = {0};
    char line_buffer[160];
    struct text line = TEXT_IN(line_buffer);
    long count = 0;
    for (bool wants_more = true;
         wants_more && (count = SYS_CALL(read, fd, input, sizeof input)) > 0;) {
        for (long i = 0; wants_more && i < count; i++) {
            if (input[i] != '\n') {
                text_add_bytes(&line, &input[i], 1);
                continue;
            }
            wants_more = visit_line(line.data, visit, context);
            text_cut(&line, 0);
        }
    }
    sys_close(fd);
    return count < 0 ? (int)count : 0;
}

struct link_search {
    uintptr_t address;
    struct text link;
};

/* The link in map_files holds the exact name, whereas maps escapes some bytes ambiguously. */
static bool name_link(void *context, const struct maps_entry *entry)
{
    struct link_search *search = context;
    if (search->address < entry->start || search->address >= entry->end)
        return true;
    text_add(&search->link, "/proc/self/map_files/");
    text_add_hex(&search->link, entry->start);
    text_add(&search->link, "-");
    text_add_hex(&search->link, entry->end);
    return false;
}

bool maps_path_at(uintptr_t address, char *path, size_t capacity)
{
    char link[64];
    struct link_search search = {address, TEXT_IN(link)};
    if (maps_visit(name_link, &search) < 0 || sys_read_link(link, path, capacity) <= 0)
        return false;
    maps_strip_deleted(path);
    return true;
}

void maps_strip_deleted(char *path)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(path);
    if (length >= sizeof suffix && strcmp(path + length - strlen(suffix), suffix) == 0 &&
        !sys_identify_path(path).inode)
        path[length - strlen(suffix)] = '\0';
}
