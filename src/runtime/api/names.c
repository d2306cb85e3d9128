/* ROOT_NAMES is an index of text. A name's children lead to the label of that name, and to the
 * pools by the stack that made them. */
#include "runtime/api/names.h"

#include "runtime/tracker/text_index.h"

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

static uint32_t find_record(struct tracker *tracker, const char *name, uint32_t key)
{
    struct branch *named = text_index_find(tracker, &tracker->roots[ROOT_NAMES], name);
    if (!named)
        return 0;
    struct branch_search search = branch_search(named, key);
    const struct branch *found = branch_find(tracker, &search);
    return found ? found->value : 0;
}

/* Under name_lock. */
static int add_record(struct tracker *tracker, struct table *table, const char *name, uint32_t key,
                      uint32_t node)
{
    if (table_end(table) > MOST_RECORDS)
        return -ENOSPC;
    struct branch *named = text_index_add(tracker, &tracker->roots[ROOT_NAMES], name);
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
