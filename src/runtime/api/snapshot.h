/* A snapshot: an image of the profile, and the rows that follow from it. */
#pragma once

#include "runtime/api/image.h"
#include "runtime/api/usage.h"

struct snapshot_row {
    uint64_t sort_key;
    const char *name;
    uint32_t tid, node;
    bool is_present;
    struct profile_figures figures;
};

/* This is smaller than a row, because there may be many millions of blocks. */
struct snapshot_block {
    uint64_t inverted_bytes;    /* So that the largest block sorts first. */
    uintptr_t inverted_address; /* So that a scan for lost blocks does not take it for a pointer. */
    uint32_t account, thread;
};

struct heaptally_snapshot {
    struct image image;
    struct snapshot_row *rows[HEAPTALLY_TABLE_BLOCKS];
    struct snapshot_block *blocks;
    size_t counts[HEAPTALLY_TABLE_BLOCKS + 1];
    size_t block_capacity;
};

/* Adds the blocks if they are wanted, and then the image. False if there is no memory. */
typedef bool snapshot_filler(heaptally_snapshot *snapshot, struct tracker *tracker,
                             bool wants_blocks, const void *context);

/* Does the work of heaptally_snapshot_take, with `fill` as the source of the contents. */
int snapshot_make(const heaptally_snapshot_options *options, snapshot_filler *fill,
                  const void *context, heaptally_snapshot **snapshot);

bool snapshot_add_block(heaptally_snapshot *snapshot, uintptr_t address, const struct block *block);

/* Sums the image into rows, and sorts them. False if there is no memory. */
bool snapshot_make_rows(heaptally_snapshot *snapshot, heaptally_order order);

/* The frame of a node, and in *node its parent. NULL at a root or for an unknown node. */
const struct format_frame *snapshot_next_frame(const heaptally_snapshot *snapshot, uint32_t *node);
