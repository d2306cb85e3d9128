#include "analyzer/holders/names/types.h"

#include "analyzer/analysis/patterns/patterns.h"
#include "analyzer/analysis/sites/plumbing.h"
#include "analyzer/symbols/dwarf/dwarf_tree.h"
#include "analyzer/util/strings.h"

#include <ctype.h>
#include <dwarf.h>
#include <stdlib.h>

enum { DEEPEST_TYPE = 64 };

/* Beside the standard libraries. The last three are Rust's tuples, slices and references. */
static const char *const library_types[] = {"boost::*", "absl::*", "([!a]*", "(a[!n]*",
                                            "\\[*",     "&*",      NULL};

/* These keep elements of their first template argument behind a pointer to bytes. */
static const char *const erasing_containers[] = {"alloc::raw_vec::RawVec<*",
                                                 "hashbrown::raw::RawTable<*", NULL};

/* In the vectors and deques of libstdc++ and libc++. */
static const char *const limit_members[] = {
    "_M_finish", "_M_end_of_storage", "_M_last", "__end_", "__end_cap_", "__cap_", NULL};

static struct type *load(struct types *types, Dwarf_Die *entry, unsigned depth);

bool types_is_library_name(const char *name, bool is_rust)
{
    return globs_match(library_types, name) ||
           (strstr(name, "::") && plumbing_function(name, is_rust ? ".rs" : ".cpp"));
}

static bool follow(Dwarf_Die *entry, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, name, &attribute), target);
}

static struct type *load_type_of(struct types *types, Dwarf_Die *entry, unsigned depth)
{
    Dwarf_Die type;
    return follow(entry, DW_AT_type, &type) ? load(types, &type, depth + 1) : NULL;
}

static void add_member(struct types *types, struct type *record, Dwarf_Die *entry, unsigned depth)
{
    /* A virtual base has an expression for its place, and a static member has none. */
    Dwarf_Attribute place;
    struct type_member member = {.name = dwarf_diename(entry)};
    if (dwarf_hasattr(entry, DW_AT_declaration) ||
        (dwarf_attr(entry, DW_AT_data_member_location, &place) &&
         dwarf_formudata(&place, &member.offset) != 0) ||
        !(member.type = load_type_of(types, entry, depth)))
        return;
    if (member.name && starts_with(member.name, "__") && isdigit((unsigned char)member.name[2]))
        member.name += strlen("__"); /* A field of a Rust tuple. */
    names_check(types->debug->names, ARRAY_APPEND(&record->members, member));
    if (!record->own_name && record->is_library && member.type->bytes >= sizeof(uint64_t))
        record->own_name = member.type->own_name;
}

static void add_members(struct types *types, struct type *record, Dwarf_Die *parent, bool erases,
                        unsigned depth)
{
    Dwarf_Die entry;
    for (int end = dwarf_child(parent, &entry); end == 0; end = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
            add_member(types, record, &entry, depth);
        else if (tag == DW_TAG_variant_part || tag == DW_TAG_variant)
            add_members(types, record, &entry, false, depth);
        else if (tag == DW_TAG_template_type_parameter && erases && !record->element)
            record->element = load_type_of(types, &entry, depth);
    }
}

static bool is_rust(Dwarf_Die *entry)
{
    Dwarf_Die unit;
    return dwarf_diecu(entry, &unit, NULL, NULL) && dwarf_srclang(&unit) == DW_LANG_Rust;
}

/* `alias` is the name of a typedef that leads to it. */
static void describe(struct types *types, struct type *type, const char *alias, unsigned depth)
{
    Dwarf_Die *die = &type->die;
    const int tag = dwarf_tag(die);
    const char *name = dwarf_diename(die);
    Dwarf_Word bytes;
    type->bytes = dwarf_aggregate_size(die, &bytes) == 0 ? bytes : 0;
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
        tag == DW_TAG_rvalue_reference_type) {
        type->kind = TYPE_POINTER;
        type->bytes = sizeof(uint64_t);
        type->is_reference = tag != DW_TAG_pointer_type || (name && *name == '&');
    } else if (tag == DW_TAG_array_type && (type->element = load_type_of(types, die, depth))) {
        type->kind = TYPE_ARRAY;
        type->own_name = type->element->own_name;
    } else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
               tag == DW_TAG_union_type) {
        name = debug_info_record_name(types->debug, die);
        type->kind = TYPE_RECORD;
        type->is_library = name && types_is_library_name(name, is_rust(die));
        type->is_reference = name && *name == '&';
        if (!type->is_library)
            type->own_name = name ? name : names_intern(types->debug->names, alias);
        add_members(types, type, die, name && globs_match(erasing_containers, name), depth);
    }
}

/* A pointer's target is loaded only when it is needed, so types refer to each other without cycles
 * here. */
static struct type *load(struct types *types, Dwarf_Die *entry, unsigned depth)
{
    Dwarf_Die die;
    if (depth > DEEPEST_TYPE || dwarf_peel_type(entry, &die) != 0)
        return NULL;
    if (!follow(&die, DW_AT_signature, &die) && dwarf_hasattr(&die, DW_AT_declaration))
        debug_info_find_record(types->debug, debug_info_record_name(types->debug, &die), &die);
    struct type *type =
        (struct type *)(uintptr_t)map_get(&types->type_of_die, (uintptr_t)die.addr, 0);
    if (type)
        return type;
    type = calloc(1, sizeof *type);
    if (!type || !ARRAY_APPEND(&types->all, type)) {
        types->debug->names->out_of_memory = true;
        free(type);
        return NULL;
    }
    type->die = die;
    describe(types, type, dwarf_tag(entry) == DW_TAG_typedef ? dwarf_diename(entry) : NULL, depth);
    names_check(types->debug->names,
                map_put(&types->type_of_die, (uintptr_t)die.addr, 0, (uintptr_t)type));
    return type;
}

struct type *types_of(struct types *types, Dwarf_Die *entry)
{
    return load_type_of(types, entry, 0);
}

struct type *types_named(struct types *types, const char *interned_name)
{
    Dwarf_Die record;
    return debug_info_find_record(types->debug, interned_name, &record) ? load(types, &record, 0)
                                                                        : NULL;
}

static struct type_slot descend(struct types *types, const struct type *type, uint64_t offset,
                                struct type_slot outer);

static struct type_slot enter_member(struct types *types, const struct type *record,
                                     const struct type_member *member, struct type_slot slot)
{
    struct names *names = types->debug->names;
    if (member->name && record->is_library) {
        /* A deque's _M_finish is a whole iterator, which points into the last of its buffers. */
        slot.is_limit = globs_match(limit_members, member->name) ||
                        (slot.is_limit && !starts_with(member->name, "_M_"));
    } else if (member->name) {
        slot.path = slot.path
                        ? string_pool_format(names->strings, "%s . %s", slot.path, member->name)
                        : string_pool_add(names->strings, member->name);
        names_check(names, slot.path);
    }
    return slot;
}

/* Where members overlap, a pointer wins. Between pointers to different types nothing can decide. */
static struct type_slot descend_record(struct types *types, const struct type *record,
                                       uint64_t offset, struct type_slot outer)
{
    if (record->element) {
        outer.pointee = record->element;
        outer.is_among_elements = true;
    }
    struct type_slot best = outer;
    bool is_covered = false;
    for (size_t i = 0; i < record->members.count; i++) {
        const struct type_member *member = &record->members.items[i];
        bool is_unbounded = member->type->kind == TYPE_ARRAY && !member->type->bytes;
        if (offset < member->offset ||
            (!is_unbounded && offset - member->offset + sizeof(uint64_t) > member->type->bytes))
            continue;
        struct type_slot slot = descend(types, member->type, offset - member->offset,
                                        enter_member(types, record, member, outer));
        slot.is_number &= !is_covered || best.is_number;
        is_covered = true;
        if (!best.is_pointer)
            best = slot;
        else if (slot.is_pointer && slot.pointee != best.pointee)
            best = (struct type_slot){.path = outer.path, .is_pointer = true};
    }
    return best;
}

static struct type_slot descend(struct types *types, const struct type *type, uint64_t offset,
                                struct type_slot outer)
{
    if (type->kind == TYPE_RECORD)
        return descend_record(types, type, offset, outer);
    if (type->kind == TYPE_ARRAY && type->element->bytes)
        return descend(types, type->element, offset % type->element->bytes, outer);
    outer.is_pointer = type->kind == TYPE_POINTER && offset == 0;
    outer.is_number = type->kind == TYPE_OTHER && type->bytes > 1;
    if (!outer.is_pointer)
        outer.pointee = NULL;
    else if (!outer.is_among_elements)
        outer.pointee = types_of(types, &(Dwarf_Die){type->die.addr, type->die.cu, NULL, 0});
    return outer;
}

struct type_slot types_slot_at(struct types *types, const struct type *type, uint64_t offset)
{
    while (type->kind == TYPE_ARRAY && type->element->bytes) {
        type = type->element;
        offset %= type->bytes;
    }
    uint64_t number = map_get(&types->slot_of_place, (uintptr_t)type, offset);
    if (number)
        return types->slots.items[number - 1];
    struct type_slot slot = descend(types, type, offset, (struct type_slot){0});
    names_check(types->debug->names,
                ARRAY_APPEND(&types->slots, slot) &&
                    map_put(&types->slot_of_place, (uintptr_t)type, offset, types->slots.count));
    return slot;
}

void types_free(struct types *types)
{
    for (size_t i = 0; i < types->all.count; i++) {
        free(types->all.items[i]->members.items);
        free(types->all.items[i]);
    }
    free(types->all.items);
    map_free(&types->type_of_die);
    free(types->slots.items);
    map_free(&types->slot_of_place);
}
