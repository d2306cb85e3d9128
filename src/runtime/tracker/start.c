#include "runtime/tracker/start.h"

#include "runtime/os/log.h"
#include "runtime/output/host.h"
#include "runtime/output/launches.h"
#include "runtime/output/output.h"
#include "runtime/tracker/controls.h"
#include "runtime/tracker/history.h"
#include "runtime/tracker/lives.h"
#include "runtime/tracker/mapping_list.h"
#include "runtime/tracker/modules.h"
#include "runtime/tracker/resident.h"
#include "runtime/tracker/shapes.h"
#include "runtime/tracker/sparse.h"
#include "runtime/tracker/threads.h"
#include "shared/base/options.h"

#include <errno.h>
#include <string.h>
#include <time.h>

enum { COMMAND_BYTES = 16 << 10 };

/* What a child of fork needs in order to start its own tracker. */
static struct {
    bool was_started;
    bool follows_children;
    heaptally_options options;
    uint32_t flags, tracker_count;
    int general_path_reasons; /* Under the start lock. */
    void (*on_path_change)(enum tracker_path path);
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
    FILE_TABLE(text, TEXT, char, 512);
    FILE_TABLE(modules, MODULES, struct format_module, 4);
    FILE_TABLE(frames, FRAMES, struct format_frame, 16);
    FILE_TABLE(nodes, NODES, struct format_node, 32);
    FILE_TABLE(labels, LABELS, struct format_label, 16);
    FILE_TABLE(accounts, ACCOUNTS, struct format_account, 8);
    FILE_TABLE(sums, SUMS, struct format_sums, 8);
    FILE_TABLE(releases, RELEASES, struct format_releases, 8);
    FILE_TABLE(baselines, BASELINES, struct format_baseline, 8);
    FILE_TABLE(variances, VARIANCES, struct format_variances, 8);
    FILE_TABLE(totals, TOTALS, struct format_total, 4);
    FILE_TABLE(pools, POOLS, struct format_pool, 4);
    FILE_TABLE(lost, LOST, struct format_lost, 16);
#undef FILE_TABLE
    tracker->usable_accounts = 0;
    tracker->nodes.count = FORMAT_FIRST_NODE;
    table_init(&tracker->branches, TABLE_PRIVATE, sizeof(struct branch), 32);
    table_init(&tracker->module_of_number, TABLE_PRIVATE, sizeof(uint32_t), 16);
    table_init(&tracker->total_of_account, TABLE_PRIVATE, sizeof(uint32_t), 16);
    for (uint32_t root = 0; root < FORMAT_FIRST_NODE; root++)
        tracker->roots[root].value = root;
    shapes_init(&tracker->shapes);
    threads_init(&tracker->threads);
    history_init(&tracker->history);
    lives_init(&tracker->lives);
}

/* Runs again for each kind of output that is tried. */
static void describe_process(void *context)
{
    static char command[COMMAND_BYTES];
    struct tracker *tracker = context;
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
        .flags = program.flags | FORMAT_HAS_SHAPES | FORMAT_HAS_LIVES |
                 (controls_are_paused() ? FORMAT_WAS_PAUSED : 0),
        .max_frames = options->max_frames,
        .start_unix_ns = sys_clock_ns(CLOCK_REALTIME),
        .start_monotonic_ns = sys_clock_ns(CLOCK_MONOTONIC),
        .interval_bytes = options->interval,
        .always_above_bytes = options->always_above,
        .min_size_bytes = options->min_size,
        .block_table_address = (uintptr_t)tracker->blocks,
    };
    host_identify(process);
    process->program = table_append_text(store, &tracker->text, host.program, strlen(host.program));
    size_t command_bytes = host_command(command, sizeof command);
    /* A server that has set its title has filled the rest with NULs. */
    while (program.flags & FORMAT_ATTACHED && command_bytes > 1 && !command[command_bytes - 2])
        command_bytes--;
    process->command = table_append_text(store, &tracker->text, command, command_bytes - 1);
    process->command_bytes = process->command ? (uint32_t)command_bytes : 0;
}

/* Opens the profile on `fd`, or on a file of its own if `fd` is negative. */
static int open_output(struct tracker *tracker, int fd)
{
    struct output_request request = {.store = &tracker->store,
                                     .memory = &tracker->memory,
                                     .pid = tracker->pid,
                                     .is_forked = program.flags & FORMAT_FORKED,
                                     .describe = describe_process,
                                     .context = tracker};
    return fd < 0 ? output_open(&request) : output_open_given(&request, fd);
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
    tracker->serial = ++program.tracker_count;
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
    modules_start(tracker);
    resident_start(tracker);
    program.latest = tracker;
    PUBLISH(this_process->tracker, tracker);
}

static void choose_path(const struct tracker *tracker)
{
    static const enum tracker_path paths[] = {[HEAPTALLY_MODE_EXACT] = TRACKER_GENERAL,
                                              [HEAPTALLY_MODE_COUNT] = TRACKER_COUNT,
                                              [HEAPTALLY_MODE_SAMPLE] = TRACKER_SAMPLE};
    set_path(LOAD(program.general_path_reasons) ? TRACKER_GENERAL : paths[tracker->options.mode]);
}

void tracker_require_general_path(int change)
{
    struct process_local_state *state = LOAD_ACQUIRE(this_process);
    bool is_locked = lock_acquire(&state->start_lock);
    FETCH_ADD(program.general_path_reasons, change);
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
    int result = tracker ? open_output(tracker, -1) : -ENOMEM;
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
    program.flags = start->flags |
                    (options->realloc == HEAPTALLY_REALLOC_ORIGIN ? FORMAT_REALLOC_ORIGIN : 0) |
                    (options->find_lost ? FORMAT_FINDS_LOST : 0) |
                    (options->discard_under ? FORMAT_DISCARDS_CHILDREN : 0);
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
    launches_open();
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
    if (result == 0)
        launches_note_start();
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
    sparse_clear_filter();
    struct tracker *tracker = new_tracker();
    if (!tracker)
        return -ENOMEM;
    result = open_output(tracker, fd);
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
        if (program.options.mode == HEAPTALLY_MODE_SAMPLE)
            sparse_clear_filter();
        program.flags |= FORMAT_FORKED;
        start_here();
    } else if (!state->start_was_tried) {
        set_path(TRACKER_OFF);
    }
    PUBLISH(state->start_was_tried, true);
    lock_release(&state->start_lock);
    return tracker_current();
}

struct tracker *tracker_latest(void)
{
    return program.latest;
}
