#include "runtime/interpose/preload/environment.h"

#include "runtime/os/sys.h"
#include "runtime/tracker/confinement.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#define PRELOAD_PREFIX "LD_PRELOAD="
#define SEPARATORS " :"

static bool starts_with(const char *entry, const char *start)
{
    return strncmp(entry, start, strlen(start)) == 0;
}

/* With room for the new entry and the final NULL. */
static size_t array_bytes(char *const *environment)
{
    size_t count = 0;
    while (environment[count])
        count++;
    return (count + 2) * sizeof *environment;
}

/* Returns the LD_PRELOAD entry if it names heaptally, and otherwise NULL. */
static const char *preload_entry(char *const *environment)
{
    for (; environment && *environment; environment++) {
        if (starts_with(*environment, PRELOAD_PREFIX) && strstr(*environment, "heaptally"))
            return *environment;
    }
    return NULL;
}

/* A stretch of the list that LD_PRELOAD holds. */
struct item {
    const char *start;
    size_t bytes;
};

/* Finds the item whose file name is one of heaptally's. It is empty if there is none. */
static struct item own_item(const char *entry)
{
    for (const char *item = entry + strlen(PRELOAD_PREFIX); *item; item++) {
        size_t bytes = strcspn(item, SEPARATORS);
        const char *name = strstr(item, "libheaptally");
        if (name && name < item + bytes)
            return (struct item){item, bytes};
        if (!*(item += bytes))
            break;
    }
    return (struct item){entry, 0};
}

/* The process may have changed its root or its user since the file was loaded. */
static __attribute__((noinline)) bool is_out_of_reach(struct item item)
{
    if (*item.start != '/' || item.bytes >= PATH_MAX || memchr(item.start, '$', item.bytes))
        return false;
    struct text path = text_in(alloca(item.bytes + 1), item.bytes + 1);
    text_add_bytes(&path, item.start, item.bytes);
    int fd = sys_open(path.data, O_RDONLY);
    if (fd >= 0)
        sys_close(fd);
    return fd == -ENOENT || fd == -EACCES || fd == -ENOTDIR;
}

size_t environment_copy_bytes(char *const *environment)
{
    size_t entry_bytes = confinement_description_bytes();
    return entry_bytes && preload_entry(environment) ? array_bytes(environment) + entry_bytes : 0;
}

size_t environment_without_preload_bytes(char *const *environment, struct program_name program)
{
    const char *entry = preload_entry(environment);
    struct item own = entry ? own_item(entry) : (struct item){0};
    bool must_go = own.bytes && (is_out_of_reach(own) || program_is_foreign(program));
    return must_go ? array_bytes(environment) + strlen(entry) + 1 : 0;
}

/* Leaves the text empty if the list has no other library. */
static void add_other_preloads(struct text *text, const char *entry)
{
    struct item own = own_item(entry);
    const char *rest = own.start + own.bytes;
    rest += strspn(rest, SEPARATORS);
    if (!*rest && own.start == entry + strlen(PRELOAD_PREFIX))
        return;
    text_add_bytes(text, entry, (size_t)(own.start - entry));
    text_add(text, rest);
}

/* The part of a buffer that the array leaves for the new entry. */
static struct text room_for_entry(char *const *environment, void *buffer, size_t bytes)
{
    size_t offset = array_bytes(environment);
    return text_in((char *)buffer + offset, bytes - offset);
}

/* An empty entry only removes the variable. */
static char **copy_replacing(char *const *environment, const char *prefix, struct text entry,
                             char **copy)
{
    size_t count = 0;
    for (; *environment; environment++) {
        if (!starts_with(*environment, prefix))
            copy[count++] = *environment;
    }
    if (entry.length)
        copy[count++] = entry.data;
    copy[count] = NULL;
    return copy;
}

char **environment_copy(char *const *environment, void *buffer, size_t bytes)
{
    struct text entry = room_for_entry(environment, buffer, bytes);
    confinement_describe(&entry);
    return copy_replacing(environment, CONFINEMENT_VARIABLE "=", entry, buffer);
}

char **environment_without_preload(char *const *environment, void *buffer, size_t bytes)
{
    struct text entry = room_for_entry(environment, buffer, bytes);
    add_other_preloads(&entry, preload_entry(environment));
    return copy_replacing(environment, PRELOAD_PREFIX, entry, buffer);
}
