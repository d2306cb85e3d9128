#include "analyzer/report/common/holders.h"

#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/util/text_format.h"

#include <stdlib.h>

enum { TYPE_COLUMNS = 48, FUNCTION_COLUMNS = 40 };

const char *holders_kind_name(enum holder_kind kind)
{
    static const char *const names[HOLDER_KIND_COUNT] = {[HOLDER_GLOBAL] = "global",
                                                         [HOLDER_STACK] = "stack",
                                                         [HOLDER_THREAD_LOCAL] = "thread-local",
                                                         [HOLDER_BLOCK] = "block",
                                                         [HOLDER_SHARED] = "shared",
                                                         [HOLDER_OTHER] = "other"};
    return names[kind];
}

static void add_name(struct text *text, const struct analysis *analysis,
                     const struct holder_row *row, const char *untyped)
{
    if (!row->name)
        text_add(text, untyped);
    else if (row->flags & HOLDER_IS_GROUP)
        name_add_function(text, row->name, TYPE_COLUMNS);
    else
        escape_add_terminal(text, row->name);
    if (row->site) {
        text_add(text, " from ");
        name_add_location(text, analysis, row->site, FUNCTION_COLUMNS);
    }
}

void holders_add_name(struct text *text, const struct analysis *analysis,
                      const struct holder_row *row)
{
    add_name(text, analysis, row, "blocks");
}

void holders_add_counted_name(struct text *text, const struct analysis *analysis,
                              const struct holder_row *row)
{
    const bool is_group = row->flags & HOLDER_IS_GROUP;
    const int64_t count = is_group ? row->own.blocks : row->structure_count;
    const bool is_one = llabs(count) == 1;
    if (count)
        text_add_format(text, "%s%s ", analysis->is_diff && count > 0 ? "+" : "",
                        quantity_count(count).text);
    if (count && row->flags & HOLDER_IS_CYCLE)
        text_add(text, is_one ? "cycle of " : "cycles of ");
    else if (count && !is_group)
        text_add(text, is_one ? "root: " : "roots: ");
    add_name(text, analysis, row, is_group && is_one ? "block" : "blocks");
}
