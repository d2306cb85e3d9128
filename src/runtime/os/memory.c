#include "runtime/os/memory.h"

#include "runtime/os/atomic.h"
#include "runtime/os/sys.h"
#include "shared/base/pagemap.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    FIRST_WINDOW_BYTES = 128 << 10,
    LARGEST_WINDOW_BYTES = 16 << 20,
};

struct memory_list *memory_all_lists;
bool memory_survives_fork;

static void *map(size_t bytes)
{
    const int protection = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    long start = SYS_CALL(mmap, NULL, bytes, protection, flags | MAP_NORESERVE, -1, 0);
    if (start == -SANDBOX_REFUSED) /* Some filters allow only the flags that malloc uses. */
        start = SYS_CALL(mmap, NULL, bytes, protection, flags, -1, 0);
    if (start == -SANDBOX_REFUSED)
        sandbox_note_loss();
    return start < 0 ? NULL : (void *)start;
}

/* Returns a list whose first entry is already claimed for the caller. */
static struct memory_list *new_list(void)
{
    struct memory_list *list = LOAD_ACQUIRE(memory_all_lists);
    for (; list; list = list->next_of_all) {
        size_t unowned = 0;
        if (!LOAD(list->claimed) && REPLACE(list->claimed, unowned, 1))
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

static bool add_to_list(struct memory *memory, void *start, size_t bytes, bool is_wiped)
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
    list->mappings[index].is_wiped = is_wiped;
    PUBLISH(list->mappings[index].start, (uintptr_t)start);
    return true;
}

void *memory_reserve(struct memory *memory, size_t bytes, enum memory_inheritance inheritance)
{
    bytes = sys_round_to_pages(bytes);
    void *start = map(bytes);
    if (!start)
        return NULL;
    if (inheritance == MEMORY_WIPED_ON_FORK && SYS_CALL(madvise, start, bytes, MADV_WIPEONFORK) < 0)
        STORE(memory_survives_fork, true);
    if (!add_to_list(memory, start, bytes, inheritance == MEMORY_WIPED_ON_FORK)) {
        SYS_CALL(munmap, start, bytes);
        return NULL;
    }
    return start;
}

void memory_note_used(struct memory *memory, int64_t bytes)
{
    FETCH_ADD(memory->used_bytes, bytes);
}

void *memory_map(struct memory *memory, size_t bytes, enum memory_inheritance inheritance)
{
    void *start = memory_reserve(memory, bytes, inheritance);
    if (start)
        memory_note_used(memory, (int64_t)bytes);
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

void memory_keep_on_fork(const struct memory *memory, bool is_kept)
{
    for (struct memory_list *list = LOAD_ACQUIRE(memory->lists); list; list = list->next) {
        for (size_t i = 0; i < MEMORY_LIST_CAPACITY; i++) {
            uintptr_t start = LOAD_ACQUIRE(list->mappings[i].start);
            if (start && list->mappings[i].is_wiped)
                SYS_CALL(madvise, start, list->mappings[i].bytes,
                         is_kept ? MADV_KEEPONFORK : MADV_WIPEONFORK);
        }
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

int memory_open_page_map(void)
{
    return sys_open(OWN_PROC_FILE("pagemap"), O_RDONLY);
}

/* A page that was only ever read is the kernel's shared page of zeros, and takes no memory. */
bool memory_find_resident(int page_map, uintptr_t start, size_t pages, bool *is_resident)
{
    uint64_t entries[MEMORY_BATCH_PAGES] = {0};
    if (page_map < 0 || SYS_CALL(pread64, page_map, entries, pages * sizeof *entries,
                                 start / sys_page_bytes() * sizeof *entries) <= 0)
        return false;
    for (size_t i = 0; i < pages; i++)
        is_resident[i] = entries[i] & PAGEMAP_EXCLUSIVE;
    return true;
}

struct page_count {
    int page_map; /* Negative once it cannot be read. */
    uint64_t resident_pages;
};

static void add_resident_pages(void *context, uintptr_t start, size_t bytes)
{
    struct page_count *count = context;
    bool is_resident[MEMORY_BATCH_PAGES];
    for (size_t left = bytes / sys_page_bytes(); left > 0;) {
        size_t pages = left < MEMORY_BATCH_PAGES ? left : MEMORY_BATCH_PAGES;
        if (!memory_find_resident(count->page_map, start, pages, is_resident)) {
            count->page_map = -1;
            return;
        }
        for (size_t i = 0; i < pages; i++)
            count->resident_pages += is_resident[i];
        start += pages * sys_page_bytes();
        left -= pages;
    }
}

/* The page map is asked first, because the fast paths touch pages of the block table without
 * counting them. A process that has dropped its rights may not open it. */
uint64_t memory_resident_bytes(const struct memory *one, const struct memory *other)
{
    int page_map = memory_open_page_map();
    struct page_count count = {.page_map = page_map};
    if (page_map >= 0) {
        memory_visit(one, add_resident_pages, &count);
        memory_visit(other, add_resident_pages, &count);
        sys_close(page_map);
    }
    return count.page_map < 0 ? (uint64_t)(LOAD(one->used_bytes) + LOAD(other->used_bytes))
                              : count.resident_pages * sys_page_bytes();
}

void *arena_allocate(struct arena *arena, size_t bytes)
{
    bytes = (bytes + arena->alignment - 1) & ~(arena->alignment - 1);
    if (bytes > FIRST_WINDOW_BYTES / 2)
        return memory_map(arena->memory, bytes, arena->inheritance);

    memory_note_used(arena->memory, (int64_t)bytes);
    struct arena_window *full = LOAD_ACQUIRE(arena->window);
    size_t window_bytes = FIRST_WINDOW_BYTES;
    if (full) {
        size_t offset = FETCH_ADD(full->used_bytes, bytes);
        if (offset + bytes <= full->bytes)
            return (char *)full + offset;
        while (window_bytes <= full->bytes && window_bytes < LARGEST_WINDOW_BYTES)
            window_bytes *= 2;
    }
    struct arena_window *window = memory_reserve(arena->memory, window_bytes, arena->inheritance);
    if (!window)
        return NULL;
    size_t first = (sizeof *window + arena->alignment - 1) & ~(arena->alignment - 1);
    *window =
        (struct arena_window){.used_bytes = first + bytes, .bytes = window_bytes, .older = full};
    /* The loser of a race keeps its one piece; the rest of its window is never touched. */
    REPLACE(arena->window, full, window);
    return (char *)window + first;
}
