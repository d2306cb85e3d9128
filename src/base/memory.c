#include "base/memory.h"

#include "base/atomic.h"
#include "base/sys.h"

#include <sys/mman.h>

enum {
    FIRST_WINDOW_BYTES = 128 << 10,
    LARGEST_WINDOW_BYTES = 16 << 20,
};

struct memory_list *memory_all_lists;

struct arena_window {
    size_t used_bytes; /* May exceed bytes. */
    size_t bytes;
};

static void *map(size_t bytes)
{
    long start = SYS_CALL(mmap, NULL, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start < 0 ? NULL : (void *)start;
}

/* Its first entry is claimed. */
static struct memory_list *new_list(void)
{
    struct memory_list *list = LOAD_ACQUIRE(memory_all_lists);
    for (; list; list = list->next_of_all) {
        size_t unowned = 0;
        if (REPLACE(list->claimed, unowned, 1))
            return list;
    }
    list = map(sizeof *list);
    if (!list)
        return NULL;
    list->claimed = 1;
    while (!REPLACE(memory_all_lists, list->next_of_all, list)) {
    }
    return list;
}

static bool add_to_list(struct memory *memory, void *start, size_t bytes)
{
    struct memory_list *list = LOAD_ACQUIRE(memory->lists);
    size_t index = list ? FETCH_ADD(list->claimed, 1) : MEMORY_LIST_CAPACITY;
    if (index >= MEMORY_LIST_CAPACITY) {
        list = new_list();
        if (!list)
            return false;
        index = 0;
        while (!REPLACE(memory->lists, list->next, list)) {
        }
    }
    list->mappings[index].bytes = bytes;
    PUBLISH(list->mappings[index].start, (uintptr_t)start);
    return true;
}

void *memory_map(struct memory *memory, size_t bytes, enum memory_inheritance inheritance)
{
    bytes = sys_round_to_pages(bytes);
    void *start = map(bytes);
    if (!start)
        return NULL;
    if ((inheritance == MEMORY_WIPED_ON_FORK &&
         SYS_CALL(madvise, start, bytes, MADV_WIPEONFORK) < 0) ||
        !add_to_list(memory, start, bytes)) {
        SYS_CALL(munmap, start, bytes);
        return NULL;
    }
    return start;
}

void memory_release(struct memory memory)
{
    for (struct memory_list *list = memory.lists, *next; list; list = next) {
        for (size_t i = 0; i < MEMORY_LIST_CAPACITY; i++) {
            uintptr_t start = EXCHANGE(list->mappings[i].start, 0);
            if (start)
                SYS_CALL(munmap, start, list->mappings[i].bytes);
        }
        next = list->next;
        PUBLISH(list->claimed, 0);
    }
}

void memory_visit(const struct memory *memory, memory_visitor *visit, void *context)
{
    for (struct memory_list *list = LOAD_ACQUIRE(memory->lists); list; list = list->next) {
        visit(context, (uintptr_t)list, sys_round_to_pages(sizeof *list));
        for (size_t i = 0; i < MEMORY_LIST_CAPACITY; i++) {
            uintptr_t start = LOAD_ACQUIRE(list->mappings[i].start);
            if (start)
                visit(context, start, list->mappings[i].bytes);
        }
    }
}

static void add_resident_bytes(void *total, uintptr_t start, size_t bytes)
{
    size_t page_bytes = sys_page_bytes();
    for (size_t pages = bytes / page_bytes; pages > 0;) {
        unsigned char resident[512] = {0};
        size_t count = pages < sizeof resident ? pages : sizeof resident;
        SYS_CALL(mincore, start, count * page_bytes, resident);
        for (size_t i = 0; i < count; i++)
            *(uint64_t *)total += (resident[i] & 1U) * page_bytes;
        start += count * page_bytes;
        pages -= count;
    }
}

uint64_t memory_resident_bytes(const struct memory *memory)
{
    uint64_t total = 0;
    memory_visit(memory, add_resident_bytes, &total);
    return total;
}

void *arena_allocate(struct arena *arena, size_t bytes)
{
    bytes = (bytes + arena->alignment - 1) & ~(arena->alignment - 1);
    if (bytes > FIRST_WINDOW_BYTES / 2)
        return memory_map(arena->memory, bytes, arena->inheritance);

    struct arena_window *full = LOAD_ACQUIRE(arena->window);
    size_t window_bytes = FIRST_WINDOW_BYTES;
    if (full) {
        size_t offset = FETCH_ADD(full->used_bytes, bytes);
        if (offset + bytes <= full->bytes)
            return (char *)full + offset;
        while (window_bytes <= full->bytes && window_bytes < LARGEST_WINDOW_BYTES)
            window_bytes *= 2;
    }
    struct arena_window *window = memory_map(arena->memory, window_bytes, arena->inheritance);
    if (!window)
        return NULL;
    *window = (struct arena_window){.used_bytes = arena->alignment + bytes, .bytes = window_bytes};
    /* The loser of a race keeps its one piece; the rest of its window is never touched. */
    REPLACE(arena->window, full, window);
    return (char *)window + arena->alignment;
}
