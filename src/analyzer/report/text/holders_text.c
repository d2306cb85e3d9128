#include "analyzer/report/text/holders_text.h"

#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/holders.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"

#include <stdlib.h>

enum {
    FIGURE_COLUMNS = 11,
    PLACE_COLUMNS = 32,
    /* A row within another is left out if it has less than this share of the whole. */
    SMALLEST_INNER_PERCENT = 2,
    /* A group with this share of its holder stands on the holder's line. */
    LEADING_PERCENT = 90,
};

struct tree_writer {
    const struct layout *layout;
    const struct holder_row *rows;
    size_t limit;
    int64_t least_inner_bytes;
};

static struct quantity figure_of(const struct analysis *analysis, int64_t bytes)
{
    struct quantity figure =
        (analysis->is_diff ? quantity_of_change : quantity_of)(MEASURE_LIVE_BYTES, bytes);
    return analysis->is_filtered && analysis->stacks_estimated
               ? quantity_marked(MARK_ESTIMATE, figure)
               : figure;
}

static void write_name(const struct layout *layout, const struct holder_row *row)
{
    char name_buffer[2 * NAME_BYTES], place_buffer[NAME_BYTES];
    struct text name = TEXT_IN(name_buffer), place = TEXT_IN(place_buffer);
    holders_add_counted_name(&name, layout->analysis, row);
    fprintf(layout->stream, "  %s", name.data);
    if (row->site)
        name_add_place(&place, layout->analysis, row->site, PLACE_COLUMNS);
    if (place.length)
        fprintf(layout->stream, "  %s%s%s", layout->place, place.data, layout->plain);
}

static void write_children(const struct tree_writer *writer, uint32_t first, int depth);

static void write_row(const struct tree_writer *writer, const struct holder_row *row, int depth)
{
    const struct layout *layout = writer->layout;
    const struct holder_row *first = &writer->rows[row->first_child], *group = row;
    fprintf(layout->stream, "%*s%*s", FIGURE_COLUMNS,
            figure_of(layout->analysis, row->retained.bytes).text, 2 * depth, "");
    write_name(layout, row);
    bool is_led =
        row->first_child && !(row->flags & (HOLDER_IS_GROUP | HOLDER_IS_LOST)) &&
        llabs(first->retained.bytes) >= llabs(row->retained.bytes) / 100 * LEADING_PERCENT;
    if (is_led) {
        fputs("  ", layout->stream);
        write_name(layout, group = first);
    }
    fputc('\n', layout->stream);
    if (layout->analysis->is_focused && group->path && group->own.blocks) {
        fprintf(layout->stream, "%s%*s  path: ", layout->faint, FIGURE_COLUMNS + 2 * depth + 2, "");
        escape_write_terminal(layout->stream, group->path);
        fprintf(layout->stream, "%s\n", layout->plain);
    }
    write_children(writer, group->first_child, depth + 1);
    if (is_led)
        write_children(writer, first->next_sibling, depth + 1);
}

static void write_children(const struct tree_writer *writer, uint32_t first, int depth)
{
    const struct holder_row *rows = writer->rows;
    uint32_t id = first;
    for (size_t shown = 0; id; id = rows[id].next_sibling, shown++) {
        if (writer->limit && (shown == writer->limit || (depth && llabs(rows[id].retained.bytes) <
                                                                      writer->least_inner_bytes)))
            break;
        write_row(writer, &rows[id], depth);
    }
    int64_t count = 0, bytes = 0;
    for (; id; id = rows[id].next_sibling, count++)
        bytes += rows[id].retained.bytes;
    const struct layout *layout = writer->layout;
    if (count && (!depth || llabs(bytes) >= writer->least_inner_bytes))
        fprintf(layout->stream, "%s%*s%*s  in %s%s\n", layout->faint, FIGURE_COLUMNS,
                figure_of(layout->analysis, bytes).text, 2 * depth, "",
                quantity_counted(count, "more row").text, layout->plain);
}

static void write_section(const struct layout *layout, const struct holder_tree *tree,
                          uint32_t top_id, size_t limit, const char *title)
{
    const struct analysis *analysis = layout->analysis;
    const struct holder_row *top = &tree->rows.items[top_id];
    fprintf(layout->stream, "\n%s%s%s: %s in %s%s\n", layout->bold, title, layout->plain,
            figure_of(analysis, top->retained.bytes).text,
            quantity_counted(top->retained.blocks, "block").text,
            analysis->is_filtered ? " of the stacks that match" : "");
    int64_t whole_bytes = 0;
    for (uint32_t id = top->first_child; id; id = tree->rows.items[id].next_sibling)
        whole_bytes += llabs(tree->rows.items[id].retained.bytes);
    const struct tree_writer writer = {layout, tree->rows.items, limit,
                                       whole_bytes / 100 * SMALLEST_INNER_PERCENT};
    write_children(&writer, top->first_child, 0);
}

void holders_text_write_held(const struct layout *layout, const struct holder_tree *tree,
                             size_t limit)
{
    write_section(layout, tree, HOLDER_TREE_HELD, limit, "Retained, by holder");
}

void holders_text_write_lost(const struct layout *layout, const struct holder_tree *tree,
                             size_t limit)
{
    write_section(layout, tree, HOLDER_TREE_LOST, limit, "Lost, by structure");
}
