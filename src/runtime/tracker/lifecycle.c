#include "runtime/tracker/lifecycle.h"

#include "runtime/loader/objects.h"
#include "runtime/output/discard.h"
#include "runtime/output/naming.h"
#include "runtime/output/output.h"
#include "runtime/tracker/history.h"
#include "runtime/tracker/peak.h"
#include "runtime/tracker/thread_records.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void (*exit_callback)(struct tracker *tracker);

/* The fork may have come from a signal handler, which will return into the middle of an event. That
 * event must find memory where the parent's file was, and no lock held by a thread of the parent.
 */
static void protect_interrupted_event(struct tracker *parent)
{
    if (this_thread.is_busy) {
        parent->threads.lock = parent->module_lock = (struct lock){0};
        store_replace_with_scratch(&parent->store);
    } else if (this_thread.record) {
        uintptr_t first = sys_page_of((uintptr_t)this_thread.record);
        for (uintptr_t page = first; page < (uintptr_t)(this_thread.record + 1);
             page += sys_page_bytes()) {
            SYS_CALL(mmap, page, sys_page_bytes(), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        }
    }
}

void tracker_after_fork_in_child(void)
{
    struct tracker *parent = tracker_latest();
    sandbox_remember_pid(SYS_CALL(gettid));
    /* An earlier handler may have allocated, and so started the child's tracker. */
    if (!parent || (parent == tracker_current() && parent->pid == SYS_CALL(getpid)))
        return;
    /* gVisor and emulators do not wipe the page. */
    *this_process = (struct process_local_state){.forked_pid = (uint32_t)SYS_CALL(getpid)};
    tracker_leave_fast_paths();
    output_leave_to_parent();
    store_leave_to_parent(&parent->store);
    protect_interrupted_event(parent);
    /* The parent is in another PID namespace. After an exec nothing would tell who it was, so this
     * child gets a profile even if it never allocates. */
    if (SYS_CALL(getppid) == 0 && !EXCHANGE(this_thread.is_busy, true)) {
        tracker_start_in_child();
        PUBLISH(this_thread.is_busy, false);
    }
}

/* NULL in the child of vfork, which shares its parent's memory. */
static struct tracker *own_tracker(void)
{
    struct tracker *tracker = tracker_current();
    return tracker && tracker->pid == SYS_CALL(getpid) ? tracker : NULL;
}

static void bring_up_to_date(struct tracker *tracker)
{
    struct thread *thread = this_thread.thread;
    if (!EXCHANGE(this_thread.is_busy, true)) {
        if (thread && thread->tracker == tracker) {
            threads_refresh_name(thread);
            peak_flush(thread);
        }
        PUBLISH(this_thread.is_busy, false);
    }
    history_tick(tracker);
}

void tracker_before_leaving(enum format_state state)
{
    struct tracker *tracker = own_tracker();
    if (!tracker)
        return;
    bring_up_to_date(tracker);
    store_trim(&tracker->store);
    PUBLISH(tracker->process->state, state);
}

void tracker_before_exec(const char *path, bool drops_runtime)
{
    struct tracker *tracker = own_tracker();
    if (tracker && !EXCHANGE(this_thread.is_busy, true)) {
        PUBLISH(tracker->process->exec_path,
                table_append_text(&tracker->store, &tracker->text, path, strlen(path)));
        PUBLISH(this_thread.is_busy, false);
    }
    if (tracker && drops_runtime)
        SET_BITS(tracker->process->gaps, FORMAT_GAP_EXEC);
    tracker_before_leaving(FORMAT_STATE_REPLACED);
    if (tracker && discard_is_due(tracker->process, tracker->options.discard_under))
        naming_leave_to_successor(&tracker->store);
}

void tracker_after_staying(void)
{
    struct tracker *tracker = own_tracker();
    if (!tracker)
        return;
    naming_take_back();
    PUBLISH(tracker->process->state, FORMAT_STATE_RUNNING);
    CLEAR_BITS(tracker->process->gaps, FORMAT_GAP_EXEC);
    store_restore_lead(&tracker->store);
}

void tracker_call_at_exit(void (*function)(struct tracker *tracker))
{
    exit_callback = function;
}

void tracker_note_exit(int exit_code)
{
    struct tracker *tracker = own_tracker();
    if (!tracker)
        return;
    if (exit_code >= 0) {
        STORE(tracker->process->exit_code, exit_code);
        SET_BITS(tracker->process->flags, FORMAT_HAS_EXIT_CODE);
    }
    if (exit_callback)
        exit_callback(tracker);
    tracker_before_leaving(FORMAT_STATE_EXITED);

    /* A check for lost blocks must not pass because the evidence was discarded. */
    bool may_have_lost =
        tracker->options.find_lost &&
        (!(tracker->process->flags & FORMAT_LOST_SCANNED) || tracker->lost.count > 1);
    if (!may_have_lost && discard_is_due(tracker->process, tracker->options.discard_under))
        discard_at_exit(&tracker->store);
    naming_check_at_exit(&tracker->store);
}

static void note_exit(int status, void *unused)
{
    (void)unused;
    tracker_note_exit(status & 0xff);
}

/* musl lacks on_exit, and a static program may have left it out. glibc passes the status to these
 * handlers too. */
#pragma weak on_exit
int __cxa_atexit(void (*handler)(void *argument, int status), void *argument, void *library);

static void note_exit_as_destructor(void *unused, int status)
{
    (void)unused;
    tracker_note_exit(loader_get()->has_musl ? -1 : status & 0xff);
}

static void note_quick_exit(void)
{
    tracker_note_exit(-1);
}

void tracker_install_handlers(void)
{
    static bool is_installed;
    if (EXCHANGE(is_installed, true))
        return;
    int host_errno = errno;
    this_thread.is_in_allocator =
        true; /* musl allocates for each handler, and those blocks are ours. */
    pthread_atfork(NULL, NULL, tracker_after_fork_in_child);
    if (on_exit)
        on_exit(note_exit, NULL);
    else
        __cxa_atexit(note_exit_as_destructor, NULL, NULL);
    at_quick_exit(note_quick_exit);
    this_thread.is_in_allocator = false;
    errno = host_errno;
}
