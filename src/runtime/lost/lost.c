#include "runtime/lost/lost.h"

#include "runtime/loader/objects.h"
#include "runtime/lost/roots.h"
#include "runtime/os/log.h"
#include "runtime/tracker/accounts.h"
#include "runtime/tracker/controls.h"
#include "runtime/tracker/lifecycle.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <ucontext.h>

enum { SCAN_NOT_BEGUN, SCAN_RUNNING, SCAN_ENDED };

#define NOT_SCANNED "did not scan for lost blocks: "

/* The scan runs on a stack of its own. The host's may be small, or lie in a block, where the scan
 * would find the addresses that it has handled itself. */
struct workspace {
    char stack[64 << 10];
    ucontext_t host_context, scan_context;
    struct exit_point exit;
};

static struct workspace *workspace;
static uintptr_t libc_exit_address;

/* A block that is not in the table may hold the only pointer to one that is. */
static const char *why_blocks_are_unknown(const struct tracker *tracker)
{
    uint32_t flags = LOAD(tracker->process->flags);
    if (tracker->options.mode != HEAPTALLY_MODE_EXACT)
        return "that needs exact mode";
    if (flags & (FORMAT_ATTACHED | FORMAT_REPORTED_ONLY))
        return "that needs malloc to be tracked from the start";
    if (flags & FORMAT_WAS_PAUSED)
        return "tracking was paused, so some blocks are unknown";
    if (LOAD(controls.has_left_out_blocks))
        return "untracked code has allocated, so some blocks are unknown";
    if (LOAD(tracker->process->gaps))
        return "the profile is incomplete, so some blocks are unknown";
    return NULL;
}

/* A block without a stack has no heap account until it is found lost. 0 if there is no room. */
static uint32_t account_for(struct tracker *tracker, const struct span *block)
{
    struct format_account key = {.thread = block->thread};
    if (block->account)
        key = *tracker_account(tracker, block->account);
    if (block->account && key.kind == FORMAT_ACCOUNT_HEAP)
        return block->account;
    uint32_t account = accounts_find_stackless(tracker, key.thread, key.label);
    struct weight weight = weight_of_one(block->end - block->start);
    if (account)
        accounts_allocate(tracker, account, &weight);
    return account;
}

/* `records` gives each account's record among the lost. */
static bool record_block(struct tracker *tracker, struct table *records, const struct span *block)
{
    uint32_t account = account_for(tracker, block);
    if (!account || !table_reach(&tracker->store, records, account))
        return false;
    uint32_t *id = TABLE_AT(*records, uint32_t, account);
    if (!*id && !(*id = table_append(&tracker->store, &tracker->lost)))
        return false;
    struct format_lost *lost = TABLE_AT(tracker->lost, struct format_lost, *id);
    lost->bytes += (int64_t)(block->end - block->start);
    lost->blocks++;
    PUBLISH(lost->account, account);
    return true;
}

static bool record_lost(struct tracker *tracker, const struct graph *graph)
{
    struct table records;
    table_init(&records, TABLE_PRIVATE, sizeof(uint32_t), 4096);
    for (size_t i = 0; i < graph->blocks.count; i++) {
        const struct span *block = &graph->blocks.items[i];
        if (!graph_is_reached(block) && !record_block(tracker, &records, block))
            return false;
    }
    return true;
}

/* With the other threads stopped. Returns 0 or -errno. */
static int search(struct tracker *tracker, const struct exit_point *exit,
                  const struct stopped_thread *threads)
{
    struct pages pages;
    struct graph graph;
    pages_open(&pages);
    int result = graph_build(&graph, tracker, &pages) ? 0 : -ENOMEM;
    if (result == 0)
        result = roots_search(&graph, tracker, exit, threads);
    if (result == 0 && !record_lost(tracker, &graph))
        result = -ENOSPC;
    if (result == 0)
        SET_BITS(tracker->process->flags, FORMAT_LOST_SCANNED);
    graph_free(&graph);
    pages_close(&pages);
    return result;
}

static void stop_and_search(void)
{
    struct tracker *tracker = tracker_current();
    char buffer[256];
    struct text message = TEXT_IN(buffer);
    text_add(&message, NOT_SCANNED);
    const struct stopped_thread *threads = NULL;
    const char *problem = why_blocks_are_unknown(tracker);
    int result = 0;
    if (!problem && !gate_close(&tracker->moves, STOP_PATIENCE_NS))
        problem = "a thread stayed in the middle of realloc";
    if (!problem && !stop_other_threads(&threads, &message))
        problem = "";
    if (!problem && (result = search(tracker, &workspace->exit, threads)) < 0)
        problem = "the scan failed";
    stop_release_threads();
    gate_open(&tracker->moves);
    if (problem) {
        text_add(&message, problem);
        log_warning(message.data, -result);
    }
}

/* musl has none of these. */
#pragma weak getcontext
#pragma weak makecontext
#pragma weak swapcontext

static void scan_from(struct tracker *tracker, const struct exit_point *exit)
{
    if (!loader_get()->glibc) {
        log_warning(NOT_SCANNED "that needs a program that is linked dynamically with glibc", 0);
        return;
    }
    /* libc and the return from a signal handler make the first two calls, past the runtime's check.
     */
    if (!sandbox_permits_every_thread(SYS_rt_sigprocmask) ||
        !sandbox_permits_every_thread(SYS_rt_sigreturn) || !sandbox_permits_every_thread(SYS_brk)) {
        log_warning(NOT_SCANNED "the scan could not start", SANDBOX_REFUSED);
        return;
    }
    workspace = memory_map(&tracker->memory, sizeof *workspace, MEMORY_WIPED_ON_FORK);
    if (!workspace || getcontext(&workspace->scan_context) != 0) {
        log_warning(NOT_SCANNED "the scan could not start", ENOMEM);
        return;
    }
    workspace->exit = *exit;
    workspace->scan_context.uc_stack =
        (stack_t){.ss_sp = workspace->stack, .ss_size = sizeof workspace->stack};
    workspace->scan_context.uc_link = &workspace->host_context;
    makecontext(&workspace->scan_context, stop_and_search, 0);
    swapcontext(&workspace->host_context, &workspace->scan_context);
}

/* A second thread that exits would end the process, so it waits here, where it can be stopped. */
static void wait_for_scan(struct tracker *tracker)
{
    while (LOAD_ACQUIRE(tracker->scan_state) == SCAN_RUNNING)
        SYS_CALL(futex, &tracker->scan_state, FUTEX_WAIT_PRIVATE, SCAN_RUNNING, NULL);
}

static void scan_at_exit(struct tracker *tracker)
{
    EXIT_POINT_OF_CALLER(exit);
    if (!tracker->options.find_lost)
        return;
    uint64_t signal_mask = sys_block_signals();
    uint32_t expected = SCAN_NOT_BEGUN;
    if (REPLACE(tracker->scan_state, expected, SCAN_RUNNING)) {
        exit_point_refine(&exit, &CALLER(), libc_exit_address);
        scan_from(tracker, &exit);
        PUBLISH(tracker->scan_state, SCAN_ENDED);
        SYS_CALL(futex, &tracker->scan_state, FUTEX_WAKE_PRIVATE, INT_MAX);
    }
    sys_restore_signals(signal_mask);
    wait_for_scan(tracker);
}

void lost_install(const void *libc_exit)
{
    libc_exit_address = (uintptr_t)libc_exit;
    tracker_call_at_exit(scan_at_exit);
}
