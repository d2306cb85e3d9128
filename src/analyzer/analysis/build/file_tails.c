#include "analyzer/analysis/build/file_tails.h"

#include "analyzer/util/strings.h"

/* A tail with one more directory, or NULL after the whole path. */
static const char *longer_tail(const char *path, const char *tail)
{
    if (tail == path)
        return NULL;
    for (tail--; tail > path && tail[-1] != '/';)
        tail--;
    return tail;
}

bool file_tails_note(struct file_tails *tails, const char *path, uint32_t source)
{
    if (map_get(&tails->owners, (uintptr_t)path, source) == (uintptr_t)path)
        return true;
    for (const char *tail = base_name(path); tail; tail = longer_tail(path, tail)) {
        uintptr_t key = (uintptr_t)string_pool_add(tails->strings, tail);
        uint64_t *owner = key ? map_slot(&tails->owners, key, source) : NULL;
        if (!owner ||
            (*owner && *owner != (uintptr_t)path && !map_put(&tails->shared, key, 0, true)))
            return false;
        *owner = (uintptr_t)path;
    }
    return true;
}

const char *file_tails_find(const struct file_tails *tails, const char *path)
{
    for (const char *tail = base_name(path); tail; tail = longer_tail(path, tail)) {
        const char *key = string_pool_add(tails->strings, tail);
        if (!key || !map_get(&tails->shared, (uintptr_t)key, 0))
            return key;
    }
    return path;
}

void file_tails_free(struct file_tails *tails)
{
    map_free(&tails->owners);
    map_free(&tails->shared);
}
