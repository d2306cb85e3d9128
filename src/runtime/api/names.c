/* Under ROOT_NAMES, a branch's key is a name's hash and its value the name's text. Its children
 * lead to the label of that name, and to the pools by the stack that made them. */
#include "runtime/api/names.h"

#include <errno.h>
#include <string.h>

/* The reader takes 2^20 records of each kind, and a table is readable somewhat past its end. */
enum { MOST_RECORDS = 1000 * 1000 };

int names_check(const char *name)
{
    if (!name || !name[0])
        return -EINVAL;
    size_t bytes = strnlen(name, HEAPTALLY_MAX_NAME_BYTES + 1);
    return bytes > HEAPTALLY_MAX_NAME_BYTES ? -ENAMETOOLONG : 0;
}

/* If this returns NULL, `search` has ended where the name must be added. */
static struct branch *find_name(struct tracker *tracker, const char *name,
                                struct branch_search *search)
{
    uint32_t hash = 0x811c9dc5;
    for (const char *letter = name; *letter; letter++)
        hash = (hash ^ (unsigned char)*letter) * 0x01000193;
    for (;; hash++) {
        *search = branch_search(&tracker->roots[ROOT_NAMES], hash);
        struct branch *found = branch_find(tracker, search);
        if (!found || strcmp(TABLE_AT(tracker->text, char, found->value), name) == 0)
            return found;
    }
}

static uint32_t find_record(struct tracker *tracker, const char *name, uint32_t key)
{
    struct branch_search search;
    struct branch *named = find_name(tracker, name, &search);
    if (!named)
        return 0;
    search = branch_search(named, key);
    const struct branch *found = branch_find(tracker, &search);
    return found ? found->value : 0;
}

static struct branch *add_name(struct tracker *tracker, const char *name)
{
    struct branch_search search;
    struct branch *found = find_name(tracker, name, &search);
    if (found)
        return found;
    uint32_t text = table_append_text(&tracker->store, &tracker->text, name, strlen(name));
    return text ? branch_add(tracker, &search, text) : NULL;
}

/* Under name_lock. */
static int add_record(struct tracker *tracker, struct table *table, const char *name, uint32_t key,
                      uint32_t node)
{
    if (table_end(table) > MOST_RECORDS)
        return -ENOSPC;
    struct branch *named = add_name(tracker, name);
    uint32_t id = named ? table_append(&tracker->store, table) : 0;
    if (!id)
        return -ENOMEM;
    if (table == &tracker->labels) {
        PUBLISH(TABLE_AT(*table, struct format_label, id)->name, named->value);
    } else {
        struct format_pool *record = TABLE_AT(*table, struct format_pool, id);
        record->node = node;
        PUBLISH(record->name, named->value);
    }
    return branch_find_or_add(tracker, named, key, id) ? (int)id : -ENOMEM;
}

static int find_or_add(struct tracker *tracker, struct table *table, const char *name, uint32_t key,
                       uint32_t node)
{
    int id = (int)find_record(tracker, name, key);
    if (id)
        return id;
    if (!lock_acquire(&tracker->name_lock))
        return -EBUSY;
    id = (int)find_record(tracker, name, key);
    id = id ? id : add_record(tracker, table, name, key, node);
    lock_release(&tracker->name_lock);
    return id;
}

uint32_t names_find_label(struct tracker *tracker, const char *name)
{
    return find_record(tracker, name, branch_key(BRANCH_LABEL, 0));
}

int names_add_label(struct tracker *tracker, const char *name)
{
    return find_or_add(tracker, &tracker->labels, name, branch_key(BRANCH_LABEL, 0), 0);
}

int names_add_pool(struct tracker *tracker, const char *name, uint32_t node)
{
    return find_or_add(tracker, &tracker->pools, name, branch_key(BRANCH_FRAME, node), node);
}
