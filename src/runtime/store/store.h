/* This folder keeps tables that only grow, in the mapped profile file or in private memory. It may
 * use runtime/os and src/shared.
 *
 * Each chunk of a table ends at a power of two and never moves, so a record is found from its ID
 * without a lock, and pointers to it stay valid. A short process pays for each page that it
 * touches, so the first chunks are small and share pages. */
#pragma once

#include "runtime/os/atomic.h"
#include "runtime/os/lock.h"
#include "runtime/os/memory.h"
#include "runtime/os/sys.h"
#include "shared/format/format.h"

enum {
    TABLE_PRIVATE = 0,
    TABLE_ID_BITS = 29,
    TABLE_MAX_RECORDS = 1 << TABLE_ID_BITS,
    /* Enough for a table of every chunk type at its largest. */
    STORE_MAX_MAPPINGS = FORMAT_CHUNK_LAST_UNFINISHED * (TABLE_ID_BITS + 1),
};

struct table {
    /* By the highest set bit of an ID: the address that record 0 would have in its chunk. */
    uintptr_t origins[32];
    uint32_t type; /* A chunk type, or TABLE_PRIVATE. Private tables are wiped by a fork. */
    uint32_t record_bytes;
    uint32_t first_capacity; /* A power of two. */
    uint32_t usable;         /* Lower IDs have memory behind them. */
    /* Under store.lock. */
    uint32_t capacity;
    struct format_chunk *chunk;
    size_t populated_bytes; /* From the chunk's start. */

    OWN_CACHE_LINE int64_t count; /* The next ID. */
};

struct store {
    struct format_header *header;
    struct format_process *process;
    struct memory *memory;
    const char *path; /* For opening the file to resize it; NULL if it has no path. */
    struct file_identity identity;
    bool has_warned, is_mapped_in_children;

    struct lock lock; /* Guards the rest. No other lock is taken under it. */
    bool file_is_full, memory_is_out, is_trimmed;
    /* Where the next chunk goes. The last mapping has at least one whole page from there on.
     * Growing that part maps more of the file, and needs no descriptor, which the host might have
     * closed. */
    char *next;
    struct arena small_chunks; /* For private tables. */
    uint64_t used_bytes, file_bytes, lead_bytes, populated_bytes;
    uint32_t mapping_count;
    struct store_mapping {
        char *start;
        size_t bytes;
    } mappings[STORE_MAX_MAPPINGS];
};

/* Sizes, locks and maps an empty file, and writes its header. The file is made `lead_bytes` longer
 * than its contents, as a hole. The descriptor is not kept. Returns 0 or -errno. */
int store_open(struct store *store, struct memory *memory, int fd, uint64_t lead_bytes);
/* Undoes store_open. Nobody may use the store any more. */
void store_discard(struct store *store);
/* Cuts the hole at the end of the file off, and puts it back. The tables can grow either way.
 * Only a trimmed file is writable by its owner. */
void store_trim(struct store *store);
void store_restore_lead(struct store *store);
/* In the child of a fork: unmaps the file, if the kernel has not. */
void store_leave_to_parent(struct store *store);
/* In the child of a fork that interrupted the tracker: puts scratch memory where the file was. */
void store_replace_with_scratch(struct store *store);
/* Marks the profile incomplete, and warns the first time. */
void store_note_gap(struct store *store, enum format_gap gap, int error_code);

void table_init(struct table *table, uint32_t type, uint32_t record_bytes, uint32_t first_capacity);
bool table_grow(struct store *store, struct table *table, uint64_t id);

/* Makes all IDs up to this one usable. On failure the gap has been noted. */
static ALWAYS_INLINE bool table_reach(struct store *store, struct table *table, uint64_t id)
{
    return LIKELY(id < LOAD_ACQUIRE(table->usable)) || table_grow(store, table, id);
}

/* The first of the IDs of so many new, zeroed records, or 0. */
static ALWAYS_INLINE uint32_t table_append_many(struct store *store, struct table *table,
                                                uint32_t count)
{
    uint64_t id = (uint64_t)shared_fetch_add(&table->count, count);
    return table_reach(store, table, id + count - 1) ? (uint32_t)id : 0;
}

static ALWAYS_INLINE uint32_t table_append(struct store *store, struct table *table)
{
    return table_append_many(store, table, 1);
}

/* IDs below this may be read; the newest may not be published yet. */
static inline uint32_t table_end(const struct table *table)
{
    int64_t count = LOAD(table->count);
    uint32_t usable = LOAD_ACQUIRE(table->usable);
    return count < usable ? (uint32_t)count : usable;
}

static ALWAYS_INLINE void *table_at(const struct table *table, uint32_t id, size_t record_bytes)
{
    return (void *)(table->origins[arch_highest_bit(id)] + id * record_bytes);
}

#define TABLE_AT(table, type, id) ((type *)table_at(&(table), id, sizeof(type)))

/* So many records are certain to lie side by side, from this one on. */
static ALWAYS_INLINE uint32_t table_adjacent(uint32_t id)
{
    return (2U << arch_highest_bit(id)) - id;
}

/* Copies bytes and a NUL into a table of bytes. Returns the ID of the first, or 0. */
uint32_t table_append_text(struct store *store, struct table *table, const char *text,
                           size_t bytes);
