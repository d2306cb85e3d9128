#include "runtime/api/scopes.h"

#include "runtime/api/address_map.h"
#include "runtime/api/scratch.h"
#include "runtime/api/snapshot.h"
#include "runtime/api/usage.h"
#include "runtime/tracker/stacks.h"
#include "runtime/tracker/start.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>

struct scope_stack {
    uint32_t node;
    struct format_sums sums;
};

struct heaptally_scope {
    heaptally_scope *older;
    pthread_t owner;
    const struct tracker *tracker;
    bool has_missed;
    struct format_sums total;         /* Its peak_number counts its peaks, as the process's does. */
    struct address_map blocks;        /* Each tag is an index of `stacks`. */
    struct address_map stack_of_node; /* Each tag is an index of `stacks` too. */
    struct scope_stack *stacks;
    uint32_t stack_count;
};

static void change_sums(struct format_sums *sums, int64_t bytes, int64_t blocks)
{
    sums->live_bytes += bytes;
    sums->live_blocks += blocks * FORMAT_ONE_BLOCK;
    if (sums->live_bytes > sums->max_bytes)
        sums->max_bytes = sums->live_bytes;
    if (blocks > 0) {
        sums->allocated_bytes += bytes;
        sums->allocated_blocks += FORMAT_ONE_BLOCK;
    }
}

static void change(heaptally_scope *scope, uint32_t stack, int64_t bytes, int64_t blocks)
{
    struct format_sums *sums = &scope->stacks[stack].sums;
    if (sums->peak_number < scope->total.peak_number) {
        sums->bytes_at_peak = sums->live_bytes;
        sums->peak_number = scope->total.peak_number;
    }
    change_sums(sums, bytes, blocks);
    scope->total.peak_number += scope->total.live_bytes + bytes > scope->total.max_bytes;
    change_sums(&scope->total, bytes, blocks);
}

static bool find_stack(heaptally_scope *scope, uint32_t node, uint32_t *stack)
{
    const struct address_entry *known = address_map_find(&scope->stack_of_node, node);
    *stack = known ? known->tag : scope->stack_count;
    if (known)
        return true;
    struct scope_stack *stacks = scratch_grow(scope->stacks, (*stack + 1) * sizeof *stacks);
    if (!stacks)
        return false;
    scope->stacks = stacks;
    if (address_map_add(&scope->stack_of_node, node, 0, *stack) < 0)
        return false;
    stacks[scope->stack_count++].node = node;
    return true;
}

static void count_free(heaptally_scope *scope, uintptr_t address)
{
    struct address_entry removed;
    if (address_map_remove(&scope->blocks, address, &removed))
        change(scope, removed.tag, -(int64_t)removed.bytes, -1);
}

void scopes_note_free(struct thread *thread, uintptr_t address)
{
    for (heaptally_scope *scope = thread->api_state->scopes; scope; scope = scope->older)
        count_free(scope, address);
}

void scopes_note_allocation(struct thread *thread, uintptr_t address, size_t bytes,
                            const struct caller *caller)
{
    heaptally_scope *scope = thread->api_state->scopes;
    const struct branch *captured = scope ? stacks_capture(thread, caller) : NULL;
    for (uint32_t stack; scope; scope = scope->older) {
        count_free(scope, address); /* Another thread may have freed what was there. */
        if (captured && find_stack(scope, captured->value, &stack) &&
            address_map_add(&scope->blocks, address, bytes, stack) == 0)
            change(scope, stack, (int64_t)bytes, 1);
        else
            scope->has_missed = true;
    }
}

int scopes_begin(heaptally_scope **begun)
{
    if (!begun)
        return -EINVAL;
    *begun = NULL;
    struct thread *thread = api_enter();
    if (!thread)
        return api_why_not_entered();
    heaptally_scope *scope = *begun = scratch_allocate(sizeof *scope);
    if (scope) {
        scope->owner = pthread_self();
        scope->tracker = thread->tracker;
        scope->older = thread->api_state->scopes;
        thread->api_state->scopes = scope;
        tracker_require_general_path(+1);
    }
    tracker_leave();
    return scope ? 0 : -ENOMEM;
}

static int check_owner(const heaptally_scope *scope)
{
    return !scope ? -EINVAL : pthread_equal(scope->owner, pthread_self()) ? 0 : -EPERM;
}

static int check_figures(const heaptally_scope *scope)
{
    int result = check_owner(scope);
    if (result == 0 && scope->tracker != tracker_current())
        return -ENODATA;
    return result == 0 && scope->has_missed ? -ENOMEM : result;
}

int api_scope_end(heaptally_scope *scope)
{
    int result = check_owner(scope);
    if (result < 0)
        return result;
    if (scope->tracker == tracker_current()) {
        struct thread *thread = api_enter();
        if (!thread)
            return api_why_not_entered();
        heaptally_scope **link = &thread->api_state->scopes;
        while (*link && *link != scope)
            link = &(*link)->older;
        if (*link)
            *link = scope->older;
        tracker_leave();
    }
    tracker_require_general_path(-1);
    address_map_free(&scope->blocks);
    address_map_free(&scope->stack_of_node);
    scratch_free(scope->stacks);
    scratch_free(scope);
    return 0;
}

int api_scope_usage(const heaptally_scope *scope, heaptally_usage *usage)
{
    int result = check_figures(scope);
    return usage_return(result, usage,
                        result < 0 ? (struct profile_figures){0}
                                   : figures_of_account(&scope->total, 0));
}

/* The image of an exact profile with one thread, whose ID is 1. Account N is stack N - 1. */
static bool add_own_tables(const heaptally_scope *scope, struct image *image)
{
    uint32_t count = scope->stack_count + 1;
    struct format_thread *threads = image_add(image, FORMAT_CHUNK_THREADS, sizeof *threads, 2);
    struct format_account *keys = image_add(image, FORMAT_CHUNK_ACCOUNTS, sizeof *keys, count);
    struct format_sums *sums = image_add(image, FORMAT_CHUNK_SUMS, sizeof *sums, count);
    if (!threads || !keys || !sums)
        return false;
    for (uint32_t id = 1; id < count; id++) {
        keys[id] = (struct format_account){.node = scope->stacks[id - 1].node, .thread = 1};
        sums[id] = scope->stacks[id - 1].sums;
    }
    const struct format_sums *total = &scope->total;
    threads[1] = (struct format_thread){
        .state = FORMAT_THREAD_RUNNING,
        .tid = (uint32_t)SYS_CALL(gettid),
        .kept_bytes = total->live_bytes,
        .freed_blocks = total->allocated_blocks - total->live_blocks,
        .allocated_bytes = total->allocated_bytes,
        .allocated_blocks = total->allocated_blocks,
        .peak_bytes = total->max_bytes,
    };
    SYS_CALL(prctl, PR_GET_NAME, threads[1].name);
    image->process.mode = FORMAT_MODE_EXACT;
    image->process.flags &= ~(uint32_t)(FORMAT_HAS_SHAPES | FORMAT_HAS_LIVES);
    image->process.min_size_bytes = image->process.peak_ns = 0;
    image->process.peak_bytes = total->max_bytes;
    image->process.peak_number = total->peak_number;
    return true;
}

static bool fill_snapshot(heaptally_snapshot *snapshot, struct tracker *tracker, bool wants_blocks,
                          const void *context)
{
    const heaptally_scope *scope = context;
    size_t position = 0;
    for (const struct address_entry *entry;
         wants_blocks && (entry = address_map_next(&scope->blocks, &position));) {
        struct block block = {.bytes = entry->bytes, .account = entry->tag + 1};
        if (!snapshot_add_block(snapshot, ~entry->key, &block))
            return false;
    }
    image_copy_process(&snapshot->image, tracker);
    return add_own_tables(scope, &snapshot->image) && image_copy_stacks(&snapshot->image, tracker);
}

int api_scope_snapshot(const heaptally_scope *scope, const heaptally_snapshot_options *options,
                       heaptally_snapshot **snapshot)
{
    int result = check_figures(scope);
    if (result == 0)
        return snapshot_make(options, fill_snapshot, scope, snapshot);
    if (snapshot)
        *snapshot = NULL;
    return result;
}
