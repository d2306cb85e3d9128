#include "shared/base/cgroup.h"

#include "shared/base/text.h"

#include <string.h>

enum { PATH_BYTES = 1024 };

struct search {
    const char *root;
    line_reader *read_lines;
    bool is_version_1;
    char group[PATH_BYTES]; /* The process's group, from the top of its hierarchy. */
    cgroup_visitor *visit;
    void *context;
};

static bool list_has(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *item = list; item; item = strchr(item, ',')) {
        item += *item == ',';
        if (strncmp(item, word, length) == 0 && (item[length] == ',' || !item[length]))
            return true;
    }
    return false;
}

/* "ID:CONTROLLERS:PATH". With both versions mounted, memory belongs to the one that names it. */
static bool visit_membership(void *context, char *line)
{
    struct search *search = context;
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (!line || (*controllers && !list_has(controllers, "memory")))
        return true;
    search->is_version_1 = *controllers != '\0';
    struct text group = TEXT_IN(search->group);
    text_add(&group, line);
    return !search->is_version_1;
}

/* The kernel writes a space as \040. */
static char *unescaped(char *path)
{
    char *to = path;
    for (const char *from = path; *from; from++) {
        bool is_escape = from[0] == '\\' && strspn(from + 1, "01234567") >= 3;
        *to++ = is_escape ? (char)((from[1] & 7) << 6 | (from[2] & 7) << 3 | (from[3] & 7)) : *from;
        from += is_escape ? 3 : 0;
    }
    *to = '\0';
    return path;
}

/* A group without a limit has the word "max" in place of a number. */
static bool visit_limit(void *bytes, char *line)
{
    uint64_t limit;
    if (text_scan_number(&(const char *){line}, 10, &limit))
        *(uint64_t *)bytes = limit;
    return false;
}

/* Reads the limit of each group, from the process's own up to the top of the mount. */
static void read_limits(struct search *search, struct text *path, size_t mount_length)
{
    for (size_t length = path->length;; length = (size_t)(strrchr(path->data, '/') - path->data)) {
        text_cut(path, length);
        text_add(path, search->is_version_1 ? "/memory.limit_in_bytes" : "/memory.max");
        char contents[32];
        struct cgroup group = {path->data, search->is_version_1, UINT64_MAX};
        search->read_lines(path->data, contents, sizeof contents, visit_limit, &group.limit_bytes);
        text_cut(path, length);
        if (group.limit_bytes != UINT64_MAX)
            search->visit(search->context, &group);
        if (length <= mount_length)
            return;
    }
}

/* "ID PARENT DEVICE TOP MOUNT_POINT ... - TYPE SOURCE OPTIONS". A container mounts only the part of
 * the hierarchy that starts at TOP. */
static bool visit_mount(void *context, char *line)
{
    struct search *search = context;
    char *tail = strstr(line, " - ");
    if (!tail)
        return true;
    *tail = '\0';
    tail += strlen(" - ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (search->is_version_1 ? strcmp(type, "cgroup") != 0 || !list_has(tail, "memory")
                             : strcmp(type, "cgroup2") != 0)
        return true;
    for (int field = 0; field < 3; field++)
        strsep(&line, " ");
    char *top = strsep(&line, " ");
    char *mount_point = strsep(&line, " ");
    if (!mount_point)
        return true;
    size_t top_length = strcmp(top, "/") == 0 ? 0 : strlen(unescaped(top));
    const char *below = search->group + top_length;
    if (strncmp(search->group, top, top_length) != 0 || (*below && *below != '/'))
        return true;

    char buffer[PATH_BYTES];
    struct text path = TEXT_IN(buffer);
    text_add(&path, search->root);
    text_add(&path, unescaped(mount_point));
    size_t mount_length = path.length;
    text_add(&path, below);
    read_limits(search, &path, mount_length);
    return true;
}

static void visit_lines(struct search *search, const char *process, const char *name,
                        line_visitor *visit)
{
    char line[2 * PATH_BYTES];
    struct text path = TEXT_IN(line); /* The file is open before the first line overwrites this. */
    text_add(&path, search->root);
    text_add(&path, "/proc/");
    text_add(&path, process);
    text_add(&path, name);
    search->read_lines(path.data, line, sizeof line, visit, search);
}

void cgroup_visit_limits(const char *root, const char *process, line_reader *read_lines,
                         cgroup_visitor *visit, void *context)
{
    struct search search = {
        .root = root, .read_lines = read_lines, .visit = visit, .context = context};
    visit_lines(&search, process, "/cgroup", visit_membership);
    if (search.group[0] == '/')
        visit_lines(&search, "self", "/mountinfo", visit_mount);
}

static void keep_lowest(void *context, const struct cgroup *group)
{
    uint64_t *lowest_bytes = context;
    *lowest_bytes = group->limit_bytes < *lowest_bytes ? group->limit_bytes : *lowest_bytes;
}

uint64_t cgroup_usable_bytes(const char *root, line_reader *read_lines, uint64_t ram_bytes)
{
    uint64_t bytes = ram_bytes;
    cgroup_visit_limits(root, "self", read_lines, keep_lowest, &bytes);
    return bytes;
}
