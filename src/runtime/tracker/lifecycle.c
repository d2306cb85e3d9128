#include "runtime/tracker/lifecycle.h"

#include "runtime/os/log.h"
#include "runtime/tracker/controls.h"
#include "runtime/tracker/history.h"
#include "runtime/tracker/host.h"
#include "runtime/tracker/mappings.h"
#include "runtime/tracker/output.h"
#include "runtime/tracker/peak.h"
#include "runtime/tracker/sparse.h"
#include "runtime/tracker/threads.h"
#include "shared/base/options.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { COMMAND_BYTES = 16 << 10 };

/* What a child of fork needs in order to start its own tracker. */
static struct {
    bool was_started;
    bool follows_children;
    heaptally_options options;
    uint32_t flags;
    int detours; /* Under the start lock. */
    void (*on_path_change)(enum tracker_path path);
    void (*on_exit)(struct tracker *tracker);
    struct tracker *latest; /* In a child, the parent's until it has its own. */
    struct memory memory;
} program;

static void set_path(enum tracker_path path)
{
    if (program.on_path_change)
        program.on_path_change(path);
}

static void init_tables(struct tracker *tracker)
{
#define FILE_TABLE(name, type, record, first_capacity)                                             \
    table_init(&tracker->name, FORMAT_CHUNK_##type, sizeof(record), first_capacity)
    FILE_TABLE(text, TEXT, char, 2048);
    FILE_TABLE(modules, MODULES, struct format_module, 32);
    FILE_TABLE(frames, FRAMES, struct format_frame, 512);
    FILE_TABLE(nodes, NODES, struct format_node, 2048);
    FILE_TABLE(labels, LABELS, struct format_label, 256);
    FILE_TABLE(accounts, ACCOUNTS, struct format_account, 512);
    FILE_TABLE(sums, SUMS, struct format_sums, 512);
    FILE_TABLE(releases, RELEASES, struct format_releases, 512);
    FILE_TABLE(variances, VARIANCES, struct format_variances, 512);
    FILE_TABLE(totals, TOTALS, struct format_total, 32);
    FILE_TABLE(pools, POOLS, struct format_pool, 32);
    FILE_TABLE(lost, LOST, struct format_lost, 128);
#undef FILE_TABLE
    tracker->nodes.count = FORMAT_FIRST_NODE;
    table_init(&tracker->branches, TABLE_PRIVATE, sizeof(struct branch), 4096);
    table_init(&tracker->frame_of_site, TABLE_PRIVATE, sizeof(uint32_t), 4096);
    table_init(&tracker->module_of_number, TABLE_PRIVATE, sizeof(uint32_t), 512);
    for (uint32_t root = 0; root < FORMAT_FIRST_NODE; root++)
        tracker->roots[root].value = root;
    threads_init(&tracker->threads);
    history_init(&tracker->history);
}

/* Runs again for each kind of output that is tried. */
static void describe_process(struct tracker *tracker)
{
    static char command[COMMAND_BYTES];
    const heaptally_options *options = &tracker->options;
    struct store *store = &tracker->store;
    struct format_process *process = tracker->process = store->process;
    init_tables(tracker);
    store->header->run_id = host.run_id;
    *process = (struct format_process){
        .pid = tracker->pid,
        .parent_pid = (uint32_t)SYS_CALL(getppid),
        .mode = options->mode,
        .state = FORMAT_STATE_RUNNING,
        .flags = program.flags | (LOAD(controls.is_paused) ? FORMAT_WAS_PAUSED : 0),
        .max_frames = options->max_frames,
        .start_unix_ns = sys_clock_ns(CLOCK_REALTIME),
        .start_monotonic_ns = sys_clock_ns(CLOCK_MONOTONIC),
        .interval_bytes = options->interval,
        .always_above_bytes = options->always_above,
        .min_size_bytes = options->min_size,
        .block_table_address = (uintptr_t)tracker->blocks,
        .process_identity = host_process_identity(),
    };
    process->program = table_append_text(store, &tracker->text, host.program, strlen(host.program));
    size_t command_bytes = host_command(command, sizeof command);
    /* A server that has set its title has filled the rest with NULs. */
    while (program.flags & FORMAT_ATTACHED && command_bytes > 1 && !command[command_bytes - 2])
        command_bytes--;
    process->command = table_append_text(store, &tracker->text, command, command_bytes - 1);
    process->command_bytes = process->command ? (uint32_t)command_bytes : 0;
}

static struct tracker *new_tracker(void)
{
    /* A child's scan for lost blocks needs to know which blocks it inherited. */
    bool keeps_blocks = program.options.find_lost && program.options.mode == HEAPTALLY_MODE_EXACT;
    enum memory_inheritance table = keeps_blocks ? MEMORY_COPIED_ON_FORK : MEMORY_WIPED_ON_FORK;
    struct memory memory = {0};
    struct tracker *tracker = memory_map(&memory, sizeof *tracker, MEMORY_COPIED_ON_FORK);
    struct block_table *blocks = memory_map(&memory, sizeof *blocks, table);
    if (!tracker || !blocks) {
        memory_release(memory);
        return NULL;
    }
    tracker->memory = memory;
    tracker->lasting = (struct arena){&tracker->memory, MEMORY_COPIED_ON_FORK, 64, NULL};
    tracker->word_pages = (struct arena){&tracker->memory, table, 4096, NULL};
    tracker->sparse_blocks = (struct arena){&tracker->memory, table, 16, NULL};
    tracker->parent = program.latest;
    tracker->blocks = blocks;
    blocks->layout = BLOCK_TABLE_LAYOUT;
    tracker->pid = (uint32_t)SYS_CALL(getpid);
    tracker->options = program.options;
    tracker->sums_are_private = program.options.mode == HEAPTALLY_MODE_EXACT &&
                                program.options.realloc == HEAPTALLY_REALLOC_CALLER;
    if (!program.options.seed)
        tracker->options.seed = sys_random();
    else if (program.flags & FORMAT_FORKED)
        tracker->options.seed += (uint64_t)tracker->pid << 32;
    return tracker;
}

static int give_up(int result)
{
    log_warning("cannot start, so this process is not tracked", -result);
    set_path(TRACKER_OFF);
    return result;
}

static void make_current(struct tracker *tracker)
{
    mappings_start(tracker);
    history_measure_own_bytes(tracker);
    program.latest = tracker;
    PUBLISH(this_process->tracker, tracker);
}

static void choose_path(const struct tracker *tracker)
{
    static const enum tracker_path paths[] = {[HEAPTALLY_MODE_EXACT] = TRACKER_GENERAL,
                                              [HEAPTALLY_MODE_COUNT] = TRACKER_COUNT,
                                              [HEAPTALLY_MODE_SAMPLE] = TRACKER_SAMPLE};
    set_path(LOAD(program.detours) ? TRACKER_GENERAL : paths[tracker->options.mode]);
}

void tracker_detour(int change)
{
    struct process_local_state *state = LOAD_ACQUIRE(this_process);
    bool is_locked = lock_acquire(&state->start_lock);
    FETCH_ADD(program.detours, change);
    const struct tracker *tracker = tracker_current();
    if (tracker)
        choose_path(tracker);
    if (is_locked)
        lock_release(&state->start_lock);
}

/* Under the start lock. */
static int start_here(void)
{
    struct tracker *tracker = new_tracker();
    int result =
        tracker ? output_open(tracker, program.flags & FORMAT_FORKED, describe_process) : -ENOMEM;
    if (result < 0)
        return give_up(result);
    make_current(tracker);
    choose_path(tracker);
    return 0;
}

static void choose_options(const struct tracker_start *start)
{
    heaptally_options *options = &program.options;
    if (start->options)
        *options = *start->options;
    else
        host_read_options(options);
    options_fill_defaults(options);
    output_choose(options->output ? options->output : start->wants_file ? "./" : NULL);
    options->output = NULL;
    program.follows_children = !options->no_children;
    program.flags =
        start->flags | (options->realloc == HEAPTALLY_REALLOC_ORIGIN ? FORMAT_REALLOC_ORIGIN : 0);
}

int tracker_start(const struct tracker_start *start)
{
    if (EXCHANGE(program.was_started, true))
        return -EALREADY;
    program.on_path_change = start->on_path_change;
    host_inspect();
    host_read_launch();
    choose_options(start);
    if (!program.follows_children && host.run_id && (uint64_t)SYS_CALL(getpid) != host.run_pid) {
        set_path(TRACKER_OFF);
        return -ECHILD;
    }
    struct process_local_state *state =
        memory_map(&program.memory, sizeof *state, MEMORY_WIPED_ON_FORK);
    int result = state ? threads_prepare(threads_note_exit) : -ENOMEM;
    if (result < 0)
        return give_up(result);

    state->start_was_tried = true;
    lock_acquire(&state->start_lock);
    PUBLISH(this_process, state);
    result = start_here();
    lock_release(&state->start_lock);
    return result;
}

static int prepare_for_attaching(void (*on_thread_exit)(void *state))
{
    static struct process_local_state *state;
    if (!state)
        state = memory_map(&program.memory, sizeof *state, MEMORY_WIPED_ON_FORK);
    int result = state ? threads_prepare(on_thread_exit) : -ENOMEM;
    if (result == 0)
        PUBLISH(this_process, state);
    program.was_started = result == 0;
    return result;
}

int tracker_attach(const heaptally_options *options, int fd, void (*on_thread_exit)(void *state))
{
    int result = program.was_started ? 0 : prepare_for_attaching(on_thread_exit);
    if (result < 0)
        return result;
    tracker_detach();
    host_inspect();
    choose_options(&(struct tracker_start){.options = options, .flags = FORMAT_ATTACHED});
    program.follows_children = false;
    memset(sparse_filter, 0, sizeof sparse_filter);
    struct tracker *tracker = new_tracker();
    if (!tracker)
        return -ENOMEM;
    result = output_open_given(tracker, fd, describe_process);
    if (result == 0)
        make_current(tracker);
    else
        memory_release(tracker->memory);
    return result;
}

void tracker_detach(void)
{
    struct tracker *tracker = EXCHANGE(program.latest, NULL);
    if (!tracker)
        return;
    /* A child of fork has a copy of its parent's tracker, but not the file. */
    if (tracker == tracker_current()) {
        threads_refresh_all_names(tracker);
        history_tick(tracker);
        if (LOAD(tracker->process->state) == FORMAT_STATE_RUNNING)
            SET_BITS(tracker->process->flags, FORMAT_DETACHED);
        PUBLISH(this_process->tracker, NULL);
        store_discard(&tracker->store);
    }
    memory_release(tracker->memory);
}

struct tracker *tracker_start_in_child(void)
{
    struct process_local_state *state = LOAD_ACQUIRE(this_process);
    if (!LOAD(program.latest) || LOAD_ACQUIRE(state->start_was_tried) ||
        (state->forked_pid && state->forked_pid != SYS_CALL(getpid)) ||
        !lock_acquire(&state->start_lock))
        return tracker_current();
    if (!state->start_was_tried && program.follows_children) {
        output_leave_to_parent();
        if (program.options.mode != HEAPTALLY_MODE_EXACT)
            memset(sparse_filter, 0, sizeof sparse_filter);
        program.flags |= FORMAT_FORKED;
        start_here();
    } else if (!state->start_was_tried) {
        set_path(TRACKER_OFF);
    }
    PUBLISH(state->start_was_tried, true);
    lock_release(&state->start_lock);
    return tracker_current();
}

/* The fork may have come from a signal handler, which will return into the middle of an event. That
 * event must find memory where the parent's file was, and no lock that a lost thread holds. */
static void cushion_interrupted_event(struct tracker *parent)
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
    struct tracker *parent = program.latest;
    /* An earlier handler may have allocated, and so started the child's tracker. */
    if (!parent || (parent == tracker_current() && parent->pid == SYS_CALL(getpid)))
        return;
    /* An emulator may not wipe the page. */
    *this_process = (struct process_local_state){.forked_pid = (uint32_t)SYS_CALL(getpid)};
    tracker_leave_fast_paths();
    output_leave_to_parent();
    cushion_interrupted_event(parent);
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
    if (!sys_expects_sandbox())
        store_trim(&tracker->store);
    PUBLISH(tracker->process->state, state);
}

void tracker_after_staying(void)
{
    struct tracker *tracker = own_tracker();
    if (!tracker)
        return;
    PUBLISH(tracker->process->state, FORMAT_STATE_RUNNING);
    if (!sys_expects_sandbox())
        store_restore_lead(&tracker->store);
}

void tracker_call_at_exit(void (*function)(struct tracker *tracker))
{
    program.on_exit = function;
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
    if (program.on_exit)
        program.on_exit(tracker);
    tracker_before_leaving(FORMAT_STATE_EXITED);
    if (!sys_expects_sandbox())
        output_check_at_exit(tracker);
}

static void note_exit(int status, void *unused)
{
    (void)unused;
    tracker_note_exit(status & 0xff);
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
    pthread_atfork(NULL, NULL, tracker_after_fork_in_child);
    on_exit(note_exit, NULL);
    at_quick_exit(note_quick_exit);
    errno = host_errno;
}
