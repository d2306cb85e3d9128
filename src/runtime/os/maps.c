#include "runtime/os/maps.h"

#include "runtime/os/sys.h"
#include "shared/base/text.h"

#include <fcntl.h>
#include <string.h>

struct visit {
    maps_visitor *function;
    void *context;
};

static bool visit_line(void *context, char *text)
{
    const struct visit *visit = context;
    const char *line = text;
    uint64_t start;
    uint64_t end;
    if (!text_scan_number(&line, 16, &start) || *line++ != '-' ||
        !text_scan_number(&line, 16, &end) || *line++ != ' ')
        return true;
    return visit->function(visit->context, &(struct maps_entry){start, end, line});
}

/* /proc/self/maps is empty once the first thread has ended. It is still tried first, because
 * qemu-user emulates only that file.

 */
static int open_maps(void)
{
    char byte;
    int fd = sys_open("/proc/self/maps", O_RDONLY);
    if (fd < 0 || SYS_CALL(pread64, fd, &byte, 1, 0) > 0)
        return fd;
    sys_close(fd);
    return sys_open("/proc/thread-self/maps", O_RDONLY);
}

int maps_visit(maps_visitor *visit, void *context)
{
    int fd = open_maps();
    if (fd < 0)
        return fd;
    char line[160];
    int result =
        sys_read_fd_lines(fd, line, sizeof line, visit_line, &(struct visit){visit, context});
    sys_close(fd);
    return result;
}

/* The link in map_files holds the exact name, whereas maps escapes some bytes ambiguously. */
bool maps_path_of(uintptr_t start, uintptr_t end, char *path, size_t capacity)
{
    char buffer[64];
    struct text link = TEXT_IN(buffer);
    text_add(&link, "/proc/self/map_files/");
    text_add_hex(&link, start);
    text_add(&link, "-");
    text_add_hex(&link, end);
    if (sys_read_link(link.data, path, capacity) <= 0)
        return false;
    maps_strip_deleted(path);
    return true;
}

/* `context` is an entry whose start is the address that is wanted. */
static bool find_entry(void *context, const struct maps_entry *entry)
{
    struct maps_entry *found = context;
    if (found->start < entry->start || found->start >= entry->end)
        return true;
    *found = *entry;
    return false;
}

bool maps_path_at(uintptr_t address, char *path, size_t capacity)
{
    struct maps_entry found = {.start = address};
    return maps_visit(find_entry, &found) == 0 &&
           maps_path_of(found.start, found.end, path, capacity);
}

void maps_strip_deleted(char *path)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(path);
    if (length >= sizeof suffix && strcmp(path + length - strlen(suffix), suffix) == 0 &&
        !sys_identify_path(path).inode)
        path[length - strlen(suffix)] = '\0';
}
