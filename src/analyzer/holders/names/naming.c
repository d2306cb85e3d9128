#include "analyzer/holders/names/naming.h"

#include "analyzer/holders/names/block_types.h"
#include "analyzer/holders/names/roots.h"

#include <stdlib.h>

bool naming_run(struct naming *naming, struct capture *capture, struct finder *finder,
                struct string_pool *strings)
{
    *naming = (struct naming){.capture = capture, .names.strings = strings};
    naming->debug =
        (struct debug_info){.target = &capture->target, .finder = finder, .names = &naming->names};
    naming->types.debug = &naming->debug;
    if (!ARRAY_PUSH(&naming->labels) || !ARRAY_PUSH(&naming->layouts))
        return false;
    block_types_from_vtables(naming);
    roots_add_to_graph(naming);
    block_types_label_edges(naming);
    return !naming->names.out_of_memory && !capture->graph.out_of_memory;
}

void naming_free(struct naming *naming)
{
    types_free(&naming->types);
    debug_info_free(&naming->debug);
    free(naming->labels.items);
    map_free(&naming->label_of_name);
    free(naming->layout_ids);
    free(naming->layouts.items);
    map_free(&naming->layout_of_key);
    free(naming->newly_typed.items);
}
