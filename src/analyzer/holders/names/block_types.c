#include "analyzer/holders/names/block_types.h"

#include "analyzer/analysis/patterns/patterns.h"
#include "analyzer/holders/names/labels.h"
#include "analyzer/symbols/names/demangle.h"
#include "analyzer/util/strings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_MANGLED_BYTES = 1024 };

/* make_shared puts the object at the end of one of these, in libstdc++ and in libc++. */
static const char *const control_blocks[] = {"std::_Sp_counted_ptr_inplace<*",
                                             "std::*::__shared_ptr_emplace<*", NULL};

static uint64_t bytes_of(const struct naming *naming, uint32_t block)
{
    const struct scan_block *found = block_index_at(&naming->capture->blocks, block);
    return found->end - found->start;
}

static void set_layout(struct naming *naming, uint32_t block, struct block_layout layout)
{
    uint64_t name = string_pool_number(layout.type_name);
    uint32_t id = MAP_INDEX(&naming->layout_of_key, (uintptr_t)layout.type | layout.is_array,
                            name << 32 | layout.offset, &naming->layouts, layout);
    names_check(&naming->names, id);
    naming->layout_ids[block] = id;
    if (layout.type)
        names_check(&naming->names, ARRAY_APPEND(&naming->newly_typed, block));
}

static const char *after(const char *string, const char *prefix)
{
    return string && starts_with(string, prefix) ? string + strlen(prefix) : NULL;
}

/* A stripped program still has the name of a class in its type information. The words before a
 * vtable's functions are 0 and the address of that information, whose second word is the name's. */
static const char *class_from_type_info(struct naming *naming, uint64_t vtable)
{
    const struct capture *capture = naming->capture;
    uint64_t header[2], info[2];
    char symbol[MOST_MANGLED_BYTES] = "_ZTS", *name = symbol + strlen(symbol);
    if (!target_read(&capture->target, vtable - sizeof header, header, sizeof header) ||
        header[0] || !dwfl_addrmodule(capture->target.modules, header[1]) ||
        !target_read(&capture->target, header[1], info, sizeof info))
        return NULL;
    const struct capture_area *area = capture_area_at(capture, info[1]);
    if (!area || !area->inode || area->permissions[1] == 'w' ||
        !dwfl_addrmodule(capture->target.modules, info[0]))
        return NULL;
    size_t room = sizeof symbol - sizeof "_ZTS", left = area->range.end - info[1];
    target_read(&capture->target, info[1], name, room < left ? room : left);
    if (*name == '*') /* The class is private to its file. */
        memmove(name, name + 1, strlen(name));
    return isdigit((unsigned char)*name) || (*name && strchr("NSZ", *name))
               ? after(demangle(&naming->names, symbol), "typeinfo name for ")
               : NULL;
}

static const char *class_of_vtable(struct naming *naming, uint64_t vtable)
{
    struct debug_module *module =
        debug_info_module(&naming->debug, dwfl_addrmodule(naming->capture->target.modules, vtable));
    if (!module)
        return NULL;
    const char *symbol = symbol_table_find(&module->symbols[SYMBOL_DATA], vtable - module->bias);
    return symbol ? after(demangle(&naming->names, symbol), "vtable for ")
                  : class_from_type_info(naming, vtable);
}

static size_t first_argument_length(const char *arguments)
{
    size_t length = 0;
    for (int depth = 0; arguments[length] && (depth || !strchr(",>", arguments[length])); length++)
        depth += !!strchr("<(", arguments[length]) - !!strchr(">)", arguments[length]);
    return length;
}

/* An offset of 1 stands for the end of the block. */
static struct block_layout layout_of_class(struct naming *naming, const char *name)
{
    if (!name)
        return (struct block_layout){0};
    bool is_control_block = globs_match(control_blocks, name);
    name = is_control_block ? strchr(name, '<') + 1 : name;
    name = labels_format(naming, "%.*s", (int)first_argument_length(name), name);
    const struct type *type = types_named(&naming->types, name);
    const char *own_name = types_is_library_name(name, false) ? NULL : name;
    return (struct block_layout){type ? type->own_name : own_name, type, is_control_block, false};
}

void block_types_from_vtables(struct naming *naming)
{
    struct capture *capture = naming->capture;
    naming->layout_ids = capture->first_word_ids;
    capture->first_word_ids = NULL;
    struct block_layout *classes = array_allocate(capture->first_words.count, sizeof *classes);
    for (size_t i = 1; classes && i < capture->first_words.count; i++)
        classes[i] =
            layout_of_class(naming, class_of_vtable(naming, capture->first_words.items[i]));
    for (uint32_t block = 1; block <= capture->blocks.count; block++) {
        struct block_layout layout =
            classes ? classes[naming->layout_ids[block]] : (struct block_layout){0};
        uint64_t bytes = bytes_of(naming, block);
        bool is_piece = block_index_at(&capture->blocks, block)->is_marked;
        if (layout.type && (layout.type->bytes > bytes || (is_piece && layout.offset)))
            layout.type = NULL;
        if (layout.type && layout.offset)
            layout.offset = (uint32_t)(bytes - layout.type->bytes) & ~7U;
        naming->layout_ids[block] = 0;
        if (layout.type || layout.type_name)
            set_layout(naming, block, layout);
    }
    names_check(&naming->names, classes);
    free(classes);
}

/* A pointer into a block gives its type only if the object fills the rest of it, as in
 * make_shared's blocks. Otherwise it is a pointer to some member, such as the links of an intrusive
 * list. */
static void type_block(struct naming *naming, const struct type_slot *slot, uint32_t block,
                       uint64_t offset)
{
    const struct type *type = slot->pointee;
    const struct block_layout known = naming->layouts.items[naming->layout_ids[block]];
    const uint64_t bytes = bytes_of(naming, block);
    if (known.type || type->kind == TYPE_OTHER || !type->bytes || type->bytes > bytes ||
        (offset && !slot->is_among_elements && offset + type->bytes != bytes))
        return;
    struct block_layout layout = {known.type_name, type, (uint32_t)offset, false};
    if (slot->is_among_elements)
        layout.offset = (uint32_t)(offset % type->bytes);
    if (!known.type_name && !block_index_at(&naming->capture->blocks, block)->is_marked)
        layout.is_array =
            slot->is_among_elements || (!offset && bytes > type->bytes && bytes % type->bytes == 0);
    if (!layout.type_name)
        layout.type_name = type->own_name;
    set_layout(naming, block, layout);
}

enum edge_strength block_types_note_pointer(struct naming *naming, const struct type_slot *slot,
                                            uint32_t block, uint64_t offset)
{
    if (slot->is_limit || slot->is_number)
        return EDGE_WEAK;
    if (slot->is_pointer && slot->pointee)
        type_block(naming, slot, block, offset);
    return slot->is_pointer || !offset ? EDGE_CERTAIN : EDGE_INTERIOR;
}

static void label_edges_of(struct naming *naming, uint32_t block)
{
    struct graph *graph = &naming->capture->graph;
    const struct block_layout layout = naming->layouts.items[naming->layout_ids[block]];
    for (uint32_t i = graph_first_edge(graph, block); i < graph_edge_end(graph, block); i++) {
        struct edge *edge = &graph->edges.items[i];
        uint64_t offset = (uint64_t)edge->label * sizeof(uint64_t);
        edge->label = 0;
        if (offset < layout.offset || graph->strengths.items[i] == EDGE_WEAK)
            continue;
        offset -= layout.offset;
        struct type_slot slot = types_slot_at(
            &naming->types, layout.type, layout.is_array ? offset % layout.type->bytes : offset);
        edge->label = labels_add(naming, (struct label){.name = slot.path, .kind = HOLDER_BLOCK});
        if (slot.pointee && slot.pointee->kind == TYPE_OTHER)
            names_check(&naming->names, ARRAY_APPEND(&naming->edges_to_numbers, i));
        if (slot.is_pointer || slot.is_number)
            graph->strengths.items[i] = block_types_note_pointer(
                naming, &slot, edge->target, naming->capture->target_offsets.items[i]);
    }
}

/* A pointer to numbers or characters does not own an object. And where it leads to a block without
 * a type, what looks like a pointer in there is left over from an earlier block. */
static void weaken_around_numbers(struct naming *naming)
{
    struct graph *graph = &naming->capture->graph;
    for (size_t i = 0; i < naming->edges_to_numbers.count; i++) {
        const uint32_t edge = naming->edges_to_numbers.items[i],
                       block = graph->edges.items[edge].target;
        if (naming->layout_ids[block]) {
            graph->strengths.items[edge] = EDGE_WEAK;
            continue;
        }
        for (uint32_t j = graph_first_edge(graph, block);
             j < graph_edge_end(graph, block) && graph->strengths.items[j] != EDGE_WEAK; j++)
            graph->strengths.items[j] = EDGE_WEAK;
    }
    ARRAY_CLEAR(&naming->edges_to_numbers);
}

void block_types_label_edges(struct naming *naming)
{
    struct capture *capture = naming->capture;
    const struct graph *graph = &capture->graph;
    for (size_t i = 0; i < naming->newly_typed.count; i++)
        label_edges_of(naming, naming->newly_typed.items[i]);
    for (uint32_t block = 1; block <= capture->blocks.count; block++)
        for (uint32_t i = graph_first_edge(graph, block);
             !naming->layouts.items[naming->layout_ids[block]].type &&
             i < graph_edge_end(graph, block);
             i++)
            graph->edges.items[i].label = 0;
    weaken_around_numbers(naming);
    ARRAY_CLEAR(&naming->newly_typed);
    ARRAY_CLEAR(&capture->target_offsets);
}
