#include "runtime/tracker/mapping_list.h"

#include "runtime/loader/objects.h"
#include "runtime/tracker/frozen_copy.h"

#include <pthread.h>

#include <link.h>

static struct memory memory;
static struct arena nodes = {&memory, MEMORY_COPIED_ON_FORK, 16, NULL};
/* Removed nodes, linked through their top level. Their lowest link is left as it was, so that a
 * reader in another process can go on from such a node. */
static struct mapping_node *unused;

struct address_space address_space = {.layout = ADDRESS_SPACE_LAYOUT};

static bool has_hooks, are_wanted;

void mappings_note_hooks(void)
{
    has_hooks = true;
}

void mappings_start(struct tracker *tracker)
{
    struct loaded_object library;
    if (loader_find((uintptr_t)mappings_start, &library) &&
        library.link_map != loader_get()->program) {
        address_space.library_start = library.start;
        address_space.library_end = library.end;
    }
    address_space.memory_lists = (uintptr_t)&memory_all_lists;
    address_space.thread_state_offset = (uintptr_t)&this_thread - (uintptr_t)pthread_self();
    address_space.thread_state_bytes = sizeof this_thread;
    address_space.moving_flag_offset =
        (uintptr_t)&this_thread.is_moving_block - (uintptr_t)pthread_self();
    address_space.make_copy = (uintptr_t)frozen_copy_make;
    address_space.collect_copy = (uintptr_t)frozen_copy_collect;
    tracker->blocks->address_space = (uintptr_t)&address_space;
    if (has_hooks && tracker->options.mmap) {
        SET_BITS(tracker->process->flags, FORMAT_TRACKS_MAPPINGS);
        STORE(are_wanted, true);
    }
}

bool mappings_are_wanted(void)
{
    return LOAD(are_wanted);
}

/* Finds, for each level, the last node that starts below the address. */
static void find_path(uintptr_t address, struct mapping_node *path[MAPPING_LEVELS])
{
    struct mapping_node *node = &address_space.head;
    for (int level = MAPPING_LEVELS - 1; level >= 0; level--) {
        while (node->next[level] && node->next[level]->mapping.start < address)
            node = node->next[level];
        path[level] = node;
    }
}

struct mapping_node *mapping_list_from(uintptr_t address)
{
    struct mapping_node *path[MAPPING_LEVELS];
    find_path(address, path);
    return path[0]->mapping.end > address ? path[0] : path[0]->next[0];
}

/* Each level has a quarter of the nodes of the one below. */
static int height_for(uintptr_t address)
{
    uint64_t hash = address * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    int height = 1 + __builtin_clzll(hash | 1) / 2;
    return height < MAPPING_LEVELS ? height : MAPPING_LEVELS;
}

static struct mapping_node *take_node(void)
{
    struct mapping_node *node = unused;
    if (!node)
        return arena_allocate(&nodes, sizeof *node);
    unused = node->next[MAPPING_LEVELS - 1];
    SIGNAL_FENCE();
    return node;
}

bool mapping_list_insert(const struct mapping *mapping, uint64_t serial)
{
    struct mapping_node *node = take_node();
    if (!node)
        return false;
    struct mapping_node *path[MAPPING_LEVELS];
    find_path(mapping->start, path);
    node->mapping = *mapping;
    node->serial = serial;
    for (int level = 0, height = height_for(mapping->start); level < height; level++) {
        node->next[level] = path[level]->next[level];
        PUBLISH(path[level]->next[level], node);
    }
    return true;
}

void mapping_list_remove(struct mapping_node *node)
{
    struct mapping_node *path[MAPPING_LEVELS];
    find_path(node->mapping.start, path);
    for (int level = MAPPING_LEVELS - 1; level >= 0; level--) {
        if (path[level]->next[level] == node)
            PUBLISH(path[level]->next[level], node->next[level]);
    }
    PUBLISH(node->next[MAPPING_LEVELS - 1], unused);
    PUBLISH(unused, node);
}
