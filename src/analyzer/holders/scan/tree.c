#include "analyzer/holders/scan/tree.h"

#include "analyzer/holders/names/labels.h"
#include "analyzer/profile/model/limits.h"

#include <math.h>
#include <stdlib.h>

/* A vector, a list or a map has up to three pointers side by side. */
enum { CONTAINER_SPAN_BYTES = 16, MOST_NESTED_TYPES = LIMIT_HOLDER_DEPTH / 2 - 1 };

struct folder {
    struct scan *scan;
    const struct sharing *sharing;
    ARRAY(struct profile_holder) rows;
    ARRAY(const char *) type_names; /* Beside the rows. */
    ARRAY(struct profile_holding) holdings;
    struct map row_of_name, group_of_place, holding_of_key;
    bool out_of_memory;
};

/* `distinction` tells rows of one name apart. */
static uint32_t find_row(struct folder *folder, struct profile_holder row, const char *type_name,
                         uint32_t distinction)
{
    uint64_t *id =
        map_slot(&folder->row_of_name, (uint64_t)row.parent << 32 | row.flags << 8 | row.kind,
                 (uint64_t)string_pool_number(row.name) << 32 | distinction);
    if (id && !*id && folder->rows.count < LIMIT_HOLDERS &&
        ARRAY_APPEND(&folder->type_names, type_name) && ARRAY_APPEND(&folder->rows, row))
        *id = folder->rows.count - 1;
    folder->out_of_memory |= !id || !*id;
    return id ? (uint32_t)*id : 0;
}

/* Without debug information, the pointers of one container have a label each. */
static const struct label *single_label(const struct naming *naming, const struct label_set *set)
{
    const struct label *lowest = &naming->labels.items[set->labels[0]], *highest = lowest;
    for (uint8_t i = 1; i < set->count; i++) {
        const struct label *label = &naming->labels.items[set->labels[i]];
        if (!label->base || label->base != lowest->base)
            return NULL;
        lowest = label->offset < lowest->offset ? label : lowest;
        highest = label->offset > highest->offset ? label : highest;
    }
    return highest->offset - lowest->offset <= CONTAINER_SPAN_BYTES ? lowest : NULL;
}

static const char *name_sharers(struct naming *naming, const struct label_set *set)
{
    const char *text = "shared by";
    for (uint8_t i = 0; i < set->count; i++) {
        const char *joint = !i ? "" : i + 1 == set->count && !set->has_more ? " and" : ",";
        text = labels_format(naming, "%s%s %s", text, joint,
                             naming->labels.items[set->labels[i]].short_name);
    }
    return set->has_more ? labels_format(naming, "%s and others", text) : text;
}

/* `parent` is a group, or 0 for the top. */
static uint32_t holder_for(struct folder *folder, uint32_t parent, const struct label_set *set)
{
    struct scan *scan = folder->scan;
    const struct label *label = single_label(&scan->naming, set);
    struct profile_holder row = {.parent = parent,
                                 .kind = label ? label->kind : HOLDER_SHARED,
                                 .name = label ? label->name : name_sharers(&scan->naming, set)};
    if (label && parent)
        row.name = labels_format(&scan->naming, "%s . %s",
                                 labels_shorten(&scan->naming, folder->type_names.items[parent]),
                                 label->name);
    if (!parent && set->labels[0] >= scan->first_lost_label) {
        const struct lost_label *lost =
            &scan->lost_labels.items[set->labels[0] - scan->first_lost_label];
        row.flags = HOLDER_IS_LOST | (label && lost->is_cycle ? HOLDER_IS_CYCLE : 0);
        row.structure_count = label ? lost->count : 0;
    }
    return find_row(folder, row, NULL, 0);
}

/* `place` is the row that the node's dominator passes on: 0 for the top, a holder, or the group of
 * a typed block. */
static uint32_t holder_within(struct folder *folder, uint32_t place, const struct label_set *set,
                              const char *type_name)
{
    const struct profile_holder *rows = folder->rows.items;
    unsigned nested_types = 0;
    for (uint32_t row = place; row; row = rows[row].parent) {
        if (type_name && folder->type_names.items[row] == type_name)
            return rows[row].parent;
        nested_types += folder->type_names.items[row] != NULL;
    }
    if (place && !(rows[place].flags & HOLDER_IS_GROUP))
        return place;
    return place && (!set->count || nested_types >= MOST_NESTED_TYPES)
               ? rows[place].parent
               : holder_for(folder, place, set);
}

static uint32_t group_for(struct folder *folder, uint32_t place, uint32_t block, uint32_t account)
{
    struct scan *scan = folder->scan;
    const struct block_layout *layout = scan_layout_of(scan, block);
    const uint32_t set_id = folder->sharing->set_ids[block];
    /* Where only some blocks have a stack, sites would split a group by chance. */
    const uint32_t site =
        scan->profile->process.mode == FORMAT_MODE_EXACT ? scan->sites[account] : 0;
    const uint64_t where = (uint64_t)place << 32 | set_id;
    const uint64_t what = (uint64_t)scan->naming.layout_ids[block] << 32 | site;
    uint32_t group = (uint32_t)map_get(&folder->group_of_place, where, what);
    if (group)
        return group;
    struct profile_holder row = {
        .parent =
            holder_within(folder, place, &folder->sharing->sets.items[set_id], layout->type_name),
        .kind = HOLDER_BLOCK,
        .flags = HOLDER_IS_GROUP,
        .name = layout->type_name && layout->is_array
                    ? labels_format(&scan->naming, "%s[]", layout->type_name)
                    : layout->type_name};
    group = find_row(folder, row, layout->type_name, site);
    folder->out_of_memory |= !map_put(&folder->group_of_place, where, what, group);
    return group;
}

/* How many blocks a sampled one stands for: see runtime/tracker/sampler.h. */
static double weight_of(const struct profile_process *process, uint64_t bytes)
{
    bool is_certain = process->mode == FORMAT_MODE_EXACT || !process->interval_bytes ||
                      (process->always_above_bytes && bytes >= process->always_above_bytes);
    return is_certain ? 1 : -1 / expm1(-(double)(bytes + 1) / (double)process->interval_bytes);
}

static void add_block(struct folder *folder, uint32_t group, uint32_t account, uint64_t bytes)
{
    folder->rows.items[group].bytes += (int64_t)bytes;
    folder->rows.items[group].blocks++;
    if (!folder->scan->sites[account])
        return;
    uint32_t id = MAP_INDEX(&folder->holding_of_key, group, account, &folder->holdings,
                            (struct profile_holding){group, account, 0, 0});
    if ((folder->out_of_memory |= !id))
        return;
    double weight = weight_of(&folder->scan->profile->process, bytes);
    folder->holdings.items[id].bytes += llround(weight * (double)bytes);
    folder->holdings.items[id].blocks += llround(weight * FORMAT_ONE_BLOCK);
}

bool tree_fold(struct scan *scan, const struct dominators *dominators, struct sharing *sharing)
{
    struct folder folder = {.scan = scan, .sharing = sharing};
    uint32_t *places = array_allocate(graph_node_count(&scan->capture.graph) + 1, sizeof *places);
    folder.out_of_memory = !places || !ARRAY_PUSH(&folder.rows) ||
                           !ARRAY_PUSH(&folder.type_names) || !ARRAY_PUSH(&folder.holdings);
    for (uint32_t i = 2; i <= dominators->reached_count && !folder.out_of_memory; i++) {
        const uint32_t node = dominators->order[i];
        const struct scan_block *block = scan_block_of(scan, node);
        if (!block) {
            places[node] = holder_for(&folder, 0, &sharing->sets.items[sharing->set_ids[node]]);
            continue;
        }
        const uint32_t account = scan_account_of(scan, node);
        const uint32_t group = group_for(&folder, places[dominators->parents[node]], node, account);
        places[node] =
            scan_layout_of(scan, node)->type_name ? group : folder.rows.items[group].parent;
        sharing->set_ids[node] = group;
        if (!block->is_marked)
            add_block(&folder, group, account, block->end - block->start);
    }
    struct profile *profile = scan->profile;
    profile->holders = folder.rows.items;
    profile->holder_count = (uint32_t)folder.rows.count;
    profile->holdings = folder.holdings.items;
    profile->holding_count = (uint32_t)folder.holdings.count;
    free(places);
    free(folder.type_names.items);
    map_free(&folder.row_of_name);
    map_free(&folder.group_of_place);
    map_free(&folder.holding_of_key);
    return !folder.out_of_memory;
}
