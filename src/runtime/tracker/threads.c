#include "runtime/tracker/threads.h"

#include "runtime/output/host.h"
#include "runtime/tracker/folding.h"
#include "runtime/tracker/history.h"
#include "runtime/tracker/lives.h"
#include "runtime/tracker/peak.h"
#include "runtime/tracker/sampler.h"
#include "runtime/tracker/stacks.h"

#include <errno.h>
#include <pthread.h>

enum {
    /* No thread is folded until the table holds this many records. */
    UNFOLDED_RECORDS = 128,
    CHECKED_PER_REGISTRATION = 4,
};

static pthread_key_t exit_key;

void threads_rename(struct tracker *tracker, uintptr_t handle, const char *name)
{
    if (!lock_acquire(&tracker->threads.lock))
        return;
    struct thread *thread = tracker->threads.present;
    while (thread && thread->handle != handle)
        thread = thread->next;
    if (thread && LOAD_ACQUIRE(thread->record->state) == FORMAT_THREAD_RUNNING)
        threads_set_name(thread->record, name);
    lock_release(&tracker->threads.lock);
}

void threads_note_exit(void *state)
{
    struct thread *thread = state;
    this_thread.is_busy = true;
    SIGNAL_FENCE();
    if (thread->tracker == tracker_current()) {
        threads_refresh_name(thread);
        thread->eager_events_left = UINT32_MAX;
        peak_replan(thread);
        PUBLISH(thread->record->state, FORMAT_THREAD_EXITED);
    }
    SIGNAL_FENCE();
    this_thread.is_busy = false;
}

int threads_prepare(void (*on_exit)(void *state))
{
    return -pthread_key_create(&exit_key, on_exit);
}

void threads_init(struct thread_list *threads)
{
    table_init(&threads->records, FORMAT_CHUNK_THREADS, sizeof(struct format_thread), 2);
    table_init(&threads->states, TABLE_PRIVATE, sizeof(struct thread *), 8);
}

/* Recycles a dead thread's cache, and passes the thread on to be folded. */
static void note_death(struct thread *thread)
{
    struct thread_list *threads = &thread->tracker->threads;
    /* A thread whose first event came after its destructors has not noted its exit. */
    EXCHANGE(thread->record->state, FORMAT_THREAD_EXITED);
    peak_flush(thread);
    thread->stacks->next_free = threads->free_caches;
    threads->free_caches = thread->stacks;
    thread->stacks = NULL;
    folding_note_death(thread);
}

/* Asks the kernel whether a few of the present threads still exist. */
static void find_dead_threads(struct tracker *tracker)
{
    struct thread_list *threads = &tracker->threads;
    for (int i = 0; i < CHECKED_PER_REGISTRATION && threads->present; i++) {
        struct thread **link = threads->present_cursor;
        link = link && *link ? link : &threads->present;
        struct thread *thread = *link;
        if (SYS_CALL(tgkill, tracker->pid, thread->record->tid, 0) == -ESRCH) {
            *link = thread->next;
            note_death(thread);
        } else {
            link = &thread->next;
        }
        threads->present_cursor = link;
    }
}

static struct thread *add_thread(struct tracker *tracker)
{
    struct thread_list *threads = &tracker->threads;
    uint32_t id = table_append(&tracker->store, &threads->records);
    if (!id || !table_reach(&tracker->store, &threads->states, id))
        return NULL;
    struct thread *thread = arena_allocate(&tracker->lasting, sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (struct thread){.tracker = tracker,
                              .process = tracker->process,
                              .record = tracker_thread(tracker, id),
                              .id = id};
    PUBLISH(*TABLE_AT(threads->states, struct thread *, id), thread);
    return thread;
}

static struct thread *take_thread(struct tracker *tracker)
{
    struct thread_list *threads = &tracker->threads;
    /* A child of vfork may be in another PID namespace, where every thread seems to have gone. */
    if (table_end(&threads->records) > UNFOLDED_RECORDS && SYS_CALL(getpid) == tracker->pid) {
        find_dead_threads(tracker);
        folding_continue(tracker);
    }
    if (!threads->free_caches)
        threads->free_caches = stacks_new_cache(tracker);
    if (!threads->free_caches) {
        store_note_gap(&tracker->store, FORMAT_GAP_MEMORY, ENOMEM);
        return NULL;
    }
    struct thread *thread = threads->unused ? threads->unused : add_thread(tracker);
    if (!thread)
        return NULL;
    threads->unused = thread->next;
    thread->next = threads->present;
    threads->present = thread;
    thread->stacks = threads->free_caches;
    threads->free_caches = thread->stacks->next_free;
    return thread;
}

static void bind_to_caller(struct thread *thread)
{
    struct tracker *tracker = thread->tracker;
    /* The child of vfork runs as its parent's thread, which is most often the first. */
    bool is_vfork_child = SYS_CALL(getpid) != tracker->pid;
    uint32_t tid = is_vfork_child ? tracker->pid : (uint32_t)SYS_CALL(gettid);
    thread->handle = (uintptr_t)pthread_self();
    thread->label = 0;
    thread->api_state_is_own = false;
    thread->next_tick_bytes = 0;
    STORE(thread->record->tid, tid);
    STORE(thread->record->start_ns, history_now(tracker));
    threads_refresh_name(thread);
    stacks_reset_cache(tracker, thread->stacks, host_is_first_thread(tid == tracker->pid));
    peak_init_thread(thread);
    PUBLISH(thread->record->state, FORMAT_THREAD_RUNNING);

    tracker_leave_fast_paths();
    this_thread.owner = block_entry_owner(BLOCK_OF_THREAD, thread->id);
    this_thread.record = thread->record;
    this_thread.last_block = 0;
    this_thread.thread = thread;
    this_thread.unwinder = thread->stacks->unwinder;
    SIGNAL_FENCE();
    this_thread.blocks = tracker->blocks;
    /* With --find-lost, a fork does not wipe the block table, and so the fast paths would miss
     * it. */
    if (tracker->sums_are_private && !tracker->options.find_lost)
        this_thread.exact_tracker = tracker;
    lives_init_thread(thread);
    sampler_init(thread,
                 tracker->options.seed * 0x9e3779b97f4a7c15 + tracker->threads.registered++);
}

/* pthread_setspecific allocates when many keys are in use. That block is left out of the profile.
 */
static void watch_for_exit(struct thread *thread)
{
    int host_errno = errno;
    this_thread.untracked++;
    sampler_rearm(thread);
    pthread_setspecific(exit_key, thread);
    this_thread.untracked--;
    sampler_rearm(thread);
    errno = host_errno;
}

struct thread *threads_register(struct tracker *tracker)
{
    struct thread *thread = NULL;
    if (lock_acquire(&tracker->threads.lock)) {
        thread = take_thread(tracker);
        if (thread)
            bind_to_caller(thread);
        lock_release(&tracker->threads.lock);
    }
    if (thread)
        watch_for_exit(thread);
    else
        store_note_gap(&tracker->store, FORMAT_GAP_DROPPED, 0);
    return thread;
}
