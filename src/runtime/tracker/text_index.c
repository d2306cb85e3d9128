#include "runtime/tracker/text_index.h"

#include <string.h>

/* If this returns NULL, `search` has ended where the name must be added. */
static struct branch *search_for(struct tracker *tracker, struct branch *root, const char *name,
                                 struct branch_search *search)
{
    uint32_t hash = 0x811c9dc5;
    for (const char *letter = name; *letter; letter++)
        hash = (hash ^ (unsigned char)*letter) * 0x01000193;
    for (;; hash++) {
        *search = branch_search(root, hash);
        struct branch *found = branch_find(tracker, search);
        if (!found || strcmp(TABLE_AT(tracker->text, char, found->value), name) == 0)
            return found;
    }
}

struct branch *text_index_find(struct tracker *tracker, struct branch *root, const char *name)
{
    struct branch_search search;
    return search_for(tracker, root, name, &search);
}

/* Another thread may take the key first, for another name. So the name is looked for again. */
struct branch *text_index_add(struct tracker *tracker, struct branch *root, const char *name)
{
    for (uint32_t text = 0;;) {
        struct branch_search search;
        struct branch *found = search_for(tracker, root, name, &search);
        if (found)
            return found;
        text = text ? text : table_append_text(&tracker->store, &tracker->text, name, strlen(name));
        if (!text || !branch_add(tracker, &search, text))
            return NULL;
    }
}
