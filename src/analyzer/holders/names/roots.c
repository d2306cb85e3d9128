#include "analyzer/holders/names/roots.h"

#include "analyzer/analysis/sites/plumbing.h"
#include "analyzer/holders/names/block_types.h"
#include "analyzer/holders/names/labels.h"
#include "analyzer/holders/names/locations.h"
#include "analyzer/symbols/dwarf/dwarf_tree.h"
#include "analyzer/symbols/names/demangle.h"
#include "analyzer/util/strings.h"
#include "shared/base/sort.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A symbol or a frame with more pointers than this is taken for an array, and is one holder. */
enum { MOST_OFFSETS = 256 };

struct root_edge {
    uint64_t label;
    uint32_t target, strength;
};

struct root_namer {
    struct naming *naming;
    bool *is_named; /* Beside the capture's root words. */
    ARRAY(struct root_edge) edges;
    const char *in_thread; /* Ends the names of the current thread's variables. */
};

/* A variable, or memory that stands in for one. */
struct variable {
    enum holder_kind kind;
    const char *name, *short_name;
    const struct type *type;
    bool has_offsets; /* Without a type: each word is a holder of its own. */
    bool is_weak;
};

static const char *with_dots(struct naming *naming, const char *name, const char *path)
{
    char joined[256];
    size_t length = 0;
    for (; *path && length + 1 < sizeof joined; path++)
        if (*path != ' ')
            joined[length++] = *path;
    return labels_format(naming, "%s.%.*s", name, (int)length, joined);
}

static uint32_t label_of(struct root_namer *namer, const struct variable *variable,
                         const char *path, uint64_t offset)
{
    struct naming *naming = namer->naming;
    struct label label = {variable->name, variable->short_name, variable->kind, NULL, offset};
    if (path) {
        const struct type *type = variable->type;
        label.short_name =
            with_dots(naming, label.short_name ? label.short_name : label.name, path);
        label.name = type->own_name ? labels_format(naming, "%s (%s) . %s", variable->name,
                                                    labels_shorten(naming, type->own_name), path)
                                    : labels_format(naming, "%s . %s", variable->name, path);
    } else if (variable->has_offsets) {
        label.base = variable->name;
        if (offset)
            label.name = labels_format(naming, "%s+0x%" PRIx64, variable->name, offset);
    }
    if (*namer->in_thread)
        label.name = labels_format(naming, "%s%s", label.name, namer->in_thread);
    return labels_add(naming, label);
}

static void add_word(struct root_namer *namer, const struct variable *variable, uint64_t offset,
                     uint64_t word)
{
    struct naming *naming = namer->naming;
    struct block_index *blocks = &naming->capture->blocks;
    uint32_t found[BLOCK_INDEX_MOST_FOUND];
    uintptr_t address = block_index_address(blocks, word);
    size_t count =
        block_index_may_hold(blocks, address) ? block_index_find(blocks, address, found) : 0;
    struct type_slot slot = {0};
    if (count && variable->type)
        slot = types_slot_at(&naming->types, variable->type, offset);
    for (size_t i = 0; i < count; i++) {
        enum edge_strength strength = block_types_note_pointer(
            naming, &slot, found[i], address - block_index_at(blocks, found[i])->start);
        struct root_edge edge = {label_of(namer, variable, slot.path, offset), found[i],
                                 variable->is_weak ? EDGE_WEAK : strength};
        names_check(&naming->names, ARRAY_APPEND(&namer->edges, edge));
    }
}

static size_t first_word_from(const struct capture *capture, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = capture->roots.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (capture->roots.items[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Gives the variable those root words of a range that have no name yet. `origin` is the address
 * that its offsets count from. */
static void add_range(struct root_namer *namer, struct variable variable, struct scan_range range,
                      uintptr_t origin)
{
    const struct capture *capture = namer->naming->capture;
    const size_t first = first_word_from(capture, range.start);
    const size_t end = first_word_from(capture, range.end);
    variable.has_offsets &= end - first <= MOST_OFFSETS;
    for (size_t i = first; i < end; i++) {
        if (!namer->is_named[i])
            add_word(namer, &variable, capture->roots.items[i].address - origin,
                     capture->roots.items[i].value);
        namer->is_named[i] = true;
    }
}

/* `base` is where the module's address 0 is in the process, for symbols of this kind. */
static void add_static_variable(struct root_namer *namer, struct debug_module *module,
                                enum symbol_kind kind, uint64_t base, uintptr_t address)
{
    struct naming *naming = namer->naming;
    struct variable variable = {.kind = kind == SYMBOL_DATA ? HOLDER_GLOBAL : HOLDER_THREAD_LOCAL,
                                .is_weak = module->is_library};
    struct debug_entry *entry = debug_entries_up_to(&module->entries[kind], address - base);
    const struct type *type = entry ? types_of(&naming->types, &entry->die) : NULL;
    const struct symbol *symbol = symbol_table_at(&module->symbols[kind], address - base);
    struct scan_range range = {address, address + 1};
    uintptr_t origin = base;
    if (type && address - base - entry->start < type->bytes) {
        variable.name = labels_shorten(naming, entry->name);
        variable.is_weak |= types_is_library_name(entry->name, true);
        variable.type = type;
        origin = base + entry->start;
        range = (struct scan_range){origin, origin + type->bytes};
    } else if (symbol) {
        const char *name = demangle(&naming->names, symbol->name);
        variable.name = labels_shorten(naming, name ? name : "");
        variable.is_weak |= name && types_is_library_name(name, true);
        variable.has_offsets = true;
        origin = base + symbol->start;
        range = (struct scan_range){origin, base + symbol->end};
    } else {
        variable.name = labels_format(naming, kind == SYMBOL_DATA ? "%s" : "%s's thread-local data",
                                      module->name);
        variable.has_offsets = true;
    }
    if (module->is_library) {
        variable.name = labels_format(naming, "%s", module->name);
        variable.has_offsets = false;
    }
    add_range(namer, variable, range, origin);
}

static const char *function_name(struct naming *naming, Dwarf_Die *function)
{
    const char *symbol = dwarf_tree_string(function, DW_AT_linkage_name);
    const char *name = symbol ? demangle(&naming->names, symbol) : dwarf_diename(function);
    return name ? name : "?";
}

/* A reference, or a pointer that was passed in, is lent by its holder. So are the variables of a
 * container's own functions. */
static void add_local_variable(void *context, const struct variable_part *part)
{
    struct root_namer *namer = context;
    struct naming *naming = namer->naming;
    const struct type *type = types_of(&naming->types, part->variable);
    const char *name = dwarf_diename(part->variable);
    if (!type || !name)
        return;
    const char *function = function_name(naming, part->function);
    bool is_parameter = dwarf_tag(part->variable) == DW_TAG_formal_parameter;
    struct variable variable = {
        .kind = HOLDER_STACK,
        .name = labels_format(naming, "%s's %s", labels_shorten(naming, function), name),
        .short_name = labels_format(naming, "%s", name),
        .type = type,
        .is_weak = type->is_reference || (is_parameter && type->kind == TYPE_POINTER) ||
                   plumbing_function(function, NULL)};
    const uint64_t place = part->address_or_value;
    if (part->is_in_memory)
        add_range(namer, variable,
                  (struct scan_range){place, place + (part->bytes ? part->bytes : type->bytes)},
                  place - part->offset);
    else
        add_word(namer, &variable, part->offset, place);
}

/* With debug information, a slot that no variable owns most likely has a stale value. */
static void add_frame(struct root_namer *namer, const struct frame *frame)
{
    struct naming *naming = namer->naming;
    struct debug_module *module = debug_info_module(
        &naming->debug, dwfl_addrmodule(naming->capture->target.modules, frame->instruction));
    if (!module || module->is_library)
        return;
    bool has_variables = locations_visit(module, frame, add_local_variable, namer);
    const struct capture_area *stack = capture_area_at(naming->capture, frame->start);
    if (!stack || frame->end < frame->start || frame->end > stack->range.end)
        return;
    const char *symbol =
        symbol_table_find(&module->symbols[SYMBOL_CODE], frame->instruction - module->bias);
    const char *function = symbol ? demangle(&naming->names, symbol) : NULL;
    struct variable variable = {.kind = HOLDER_STACK,
                                .is_weak = has_variables ||
                                           (function && plumbing_function(function, NULL))};
    variable.has_offsets = !variable.is_weak;
    variable.name = function ? labels_format(naming, "%s's frame", labels_shorten(naming, function))
                             : labels_format(naming, "the frame of %s+0x%" PRIx64, module->name,
                                             frame->instruction - module->bias);
    add_range(namer, variable, (struct scan_range){frame->start, frame->end}, frame->start);
}

static void add_storage(struct root_namer *namer, const struct thread_storage *storage)
{
    const struct capture *capture = namer->naming->capture;
    const size_t end = first_word_from(capture, storage->start + storage->bytes);
    for (size_t i = first_word_from(capture, storage->start); i < end; i++) {
        struct debug_module *module = debug_info_module(&namer->naming->debug, storage->module);
        if (module && !namer->is_named[i])
            add_static_variable(namer, module, SYMBOL_THREAD_LOCAL, storage->start,
                                capture->roots.items[i].address);
    }
}

static void add_thread(struct root_namer *namer, const struct capture_thread *thread)
{
    struct naming *naming = namer->naming;
    /* A list of sharers names the first few, and outer frames more often own what they point to. */
    for (size_t i = thread->frames.count; i-- > 0;)
        add_frame(namer, &thread->frames.items[i]);
    for (size_t i = 0; i < thread->storage.count; i++)
        add_storage(namer, &thread->storage.items[i]);

    struct variable rest = {HOLDER_STACK, labels_format(naming, "registers"), .is_weak = true};
    uint64_t registers[PROCESSOR_DWARF_REGISTERS];
    processor->list_for_dwarf(&thread->tracee.registers, registers);
    for (size_t i = 0; i < PROCESSOR_DWARF_REGISTERS; i++)
        add_word(namer, &rest, 0, registers[i]);
    for (size_t i = 0; i < thread->vector_words.count; i++)
        add_word(namer, &rest, 0, thread->vector_words.items[i]);
    const struct frame *frames = thread->frames.items;
    rest.name = labels_format(naming, "the stack");
    for (size_t i = 0; i < thread->frames.count; i++)
        if (frames[i].start < frames[i].end && capture_area_at(naming->capture, frames[i].start) ==
                                                   capture_area_at(naming->capture, frames[i].end))
            add_range(namer, rest, (struct scan_range){frames[i].start, frames[i].end}, 0);
}

static const char *name_of_area(struct naming *naming, const struct capture_area *area)
{
    for (size_t i = 0; i < naming->capture->threads.count; i++)
        if (scan_range_holds(area->range, naming->capture->threads.items[i].tracee.position.sp))
            return labels_format(naming, "threads' own data");
    if (strcmp(area->path, "[heap]") == 0)
        return labels_format(naming, "heap memory that was not tracked");
    return *area->path ? labels_format(naming, "the mapping of %s", base_name(area->path))
                       : labels_format(naming, "anonymous mappings");
}

static void add_other_words(struct root_namer *namer)
{
    struct naming *naming = namer->naming;
    const struct capture *capture = naming->capture;
    struct variable other = {HOLDER_OTHER, labels_format(naming, "the kernel, for epoll"),
                             .is_weak = true};
    for (size_t i = 0; i < capture->kernel_words.count; i++)
        add_word(namer, &other, 0, capture->kernel_words.items[i]);
    const struct capture_area *named_area = NULL;
    for (size_t i = 0; i < capture->roots.count; i++) {
        const uintptr_t address = capture->roots.items[i].address;
        if (namer->is_named[i])
            continue;
        struct debug_module *module =
            debug_info_module(&naming->debug, capture_module_at(capture, address));
        if (module) {
            add_static_variable(namer, module, SYMBOL_DATA, module->bias, address);
            continue;
        }
        const struct capture_area *area = capture_area_at(capture, address);
        if (area != named_area)
            other.name = name_of_area(naming, named_area = area);
        add_word(namer, &other, 0, capture->roots.items[i].value);
    }
}

static void add_nodes(struct root_namer *namer)
{
    struct graph *graph = &namer->naming->capture->graph;
    const struct root_edge *edges = namer->edges.items;
    const size_t count = namer->edges.count;
    uint32_t root = graph_node_count(graph);
    sort_by_first_word(namer->edges.items, count, sizeof *edges);
    for (size_t i = 0; i < count; i++) {
        if (!i || edges[i].label != edges[i - 1].label)
            graph_add_node(graph);
        graph_add_edge(graph, (struct edge){edges[i].target, 0}, edges[i].strength);
    }
    graph_add_node(graph);
    for (size_t i = 0; i < count; i++)
        if (!i || edges[i].label != edges[i - 1].label)
            graph_add_edge(graph, (struct edge){++root, (uint32_t)edges[i].label}, EDGE_CERTAIN);
}

void roots_add_to_graph(struct naming *naming)
{
    const struct capture_threads *threads = &naming->capture->threads;
    struct root_namer namer = {
        .naming = naming, .is_named = array_allocate(naming->capture->roots.count, sizeof(bool))};
    for (size_t i = 0; namer.is_named && i < threads->count; i++) {
        namer.in_thread = i ? labels_format(naming, " in thread %s", threads->items[i].name) : "";
        add_thread(&namer, &threads->items[i]);
    }
    namer.in_thread = "";
    names_check(&naming->names, namer.is_named);
    if (namer.is_named)
        add_other_words(&namer);
    add_nodes(&namer);
    free(namer.is_named);
    free(namer.edges.items);
    ARRAY_CLEAR(&naming->capture->roots);
}
