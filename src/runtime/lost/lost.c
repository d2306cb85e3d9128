#include "runtime/lost/lost.h"

#include "runtime/loader/objects.h"
#include "runtime/lost/records.h"
#include "runtime/lost/roots.h"
#include "runtime/os/log.h"
#include "runtime/tracker/controls.h"
#include "runtime/tracker/lifecycle.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <ucontext.h>

enum { SCAN_NOT_BEGUN, SCAN_RUNNING, SCAN_ENDED };

/* The scan runs on a stack of its own. The host's stack may be small, or may lie in a block, where
 * the scan would take its own variables for the program's pointers. */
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

/* With the other threads stopped. Returns 0 or -errno. */
static int search(struct tracker *tracker, const struct exit_point *exit,
                  struct stopped_thread *threads)
{
    struct graph graph;
    int result = graph_build(&graph, tracker) ? 0 : -ENOMEM;
    if (result == 0)
        result = roots_search(&graph, tracker, exit, threads);
    if (result == 0)
        result = records_write(tracker, &graph);
    if (result == 0)
        SET_BITS(tracker->process->flags, FORMAT_LOST_SCANNED);
    graph_free(&graph);
    return result;
}

/* The profile keeps the reason too, for the commands that miss the scan later. */
static void give_up(struct tracker *tracker, const char *reason, int error_code)
{
    char buffer[256];
    struct text message = TEXT_IN(buffer);
    text_add(&message, "did not scan for lost blocks: ");
    text_add(&message, reason);
    log_warning(message.data, error_code);
    PUBLISH(tracker->process->why_not_scanned,
            table_append_text(&tracker->store, &tracker->text, reason, strlen(reason)));
}

static void stop_and_search(void)
{
    struct tracker *tracker = tracker_current();
    char buffer[192];
    struct text message = TEXT_IN(buffer);
    struct stopped_thread *threads = NULL;
    const char *problem = why_blocks_are_unknown(tracker);
    int result = 0;
    if (!problem && !gate_close(&tracker->moves, STOP_PATIENCE_NS))
        problem = "a thread stayed in the middle of realloc";
    if (!problem && !stop_other_threads(&threads, &message))
        problem = message.data;
    if (!problem && (result = search(tracker, &workspace->exit, threads)) < 0)
        problem = "the scan failed";
    stop_release_threads();
    gate_open(&tracker->moves);
    if (problem)
        give_up(tracker, problem, -result);
}

/* musl has none of these. */
#pragma weak getcontext
#pragma weak makecontext
#pragma weak swapcontext

static void scan_from(struct tracker *tracker, const struct exit_point *exit)
{
    if (!loader_get()->glibc) {
        give_up(tracker, "that needs a program that is linked dynamically with glibc", 0);
        return;
    }
    /* libc and the return from a signal handler make these calls, past the runtime's check. */
    if (!sandbox_permits_every_thread(SYS_rt_sigprocmask) ||
        !sandbox_permits_every_thread(SYS_rt_sigreturn)) {
        give_up(tracker, "the scan could not start", SANDBOX_REFUSED);
        return;
    }
    workspace = memory_map(&tracker->memory, sizeof *workspace, MEMORY_WIPED_ON_FORK);
    if (!workspace || getcontext(&workspace->scan_context) != 0) {
        give_up(tracker, "the scan could not start", ENOMEM);
        return;
    }
    workspace->exit = *exit;
    workspace->scan_context.uc_stack =
        (stack_t){.ss_sp = workspace->stack, .ss_size = sizeof workspace->stack};
    workspace->scan_context.uc_link = &workspace->host_context;
    makecontext(&workspace->scan_context, stop_and_search, 0);
    swapcontext(&workspace->host_context, &workspace->scan_context);
}

/* A second thread that exits would end the process during the scan. So it waits here, where the
 * scan can stop it like any other. */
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
