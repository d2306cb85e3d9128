#include "analyzer/report/common/notes.h"

#include "analyzer/report/common/python.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/common/several.h"
#include "analyzer/report/common/unseen.h"
#include "analyzer/report/common/wording.h"

#include <string.h>
#include <time.h>

enum { MOST_NAME_WARNINGS = 5, FEW_THREADS = 16 };

#define SHORT_HISTORY_NS 1000000000U

const char *notes_mode_name(enum format_mode mode)
{
    return mode == FORMAT_MODE_EXACT ? "exact" : mode == FORMAT_MODE_COUNT ? "count" : "sample";
}

const char *notes_state_name(enum format_state state)
{
    switch (state) {
    case FORMAT_STATE_RUNNING:
        return "running";
    case FORMAT_STATE_EXITED:
        return "exited";
    case FORMAT_STATE_REPLACED:
        return "replaced";
    default:
        return "killed";
    }
}

/* Nobody saw the process die, so the time and the signal are unknown. */
static void add_last_sighting(struct text *text, const struct profile_process *process)
{
    char clock[32] = "an unknown time";
    struct tm local;
    time_t seconds = (time_t)((process->start_unix_ns + process->duration_ns) / 1000000000U);
    if (localtime_r(&seconds, &local))
        strftime(clock, sizeof clock, "%F %T", &local);
    text_add_format(text, "was killed; last seen at %s", clock);
    if (process->resident.last_bytes)
        text_add_format(text, " with %s resident",
                        quantity_bytes(process->resident.last_bytes).text);
}

void notes_add_ending(struct text *text, const struct profile_process *process)
{
    if (process->state == FORMAT_STATE_KILLED && !process->exit_signal &&
        !(process->flags & FORMAT_DETACHED)) {
        add_last_sighting(text, process);
        return;
    }
    const char *signal_name = process->exit_signal ? sigabbrev_np(process->exit_signal) : NULL;
    if (process->flags & FORMAT_DETACHED)
        text_add(text, "was tracked for");
    else if (process->state == FORMAT_STATE_RUNNING)
        text_add(text, "was running after");
    else if (process->state == FORMAT_STATE_REPLACED)
        text_add(text, "called exec after");
    else if (signal_name)
        text_add_format(text, "was killed by SIG%s after", signal_name);
    else if (process->exit_signal)
        text_add_format(text, "was killed by signal %d after", process->exit_signal);
    else if (process->flags & FORMAT_HAS_EXIT_CODE)
        text_add_format(text, "exited with status %d after", process->exit_code);
    else
        text_add(text, "exited after");
    text_add_format(text, " %s", quantity_duration(process->duration_ns).text);
}

struct text notes_add(struct notes *notes, enum note_level level, const char *format, ...)
{
    notes->count += notes->count < NOTES_MAX;
    struct note *note = &notes->items[notes->count - 1];
    note->level = level;
    struct text text = TEXT_IN(note->text);
    va_list arguments;
    va_start(arguments, format);
    text_add_format_list(&text, format, arguments);
    va_end(arguments);
    return text;
}

void notes_add_gaps(struct text *text, const struct profile_process *process)
{
    static const struct {
        enum format_gap gap;
        const char *reason;
    } reasons[] = {
        {FORMAT_GAP_FILE, "its file could not grow"},
        {FORMAT_GAP_MEMORY, "the tracker ran out of memory"},
        {FORMAT_GAP_DROPPED, "some events could not be recorded"},
        {FORMAT_GAP_SECCOMP, "its seccomp filter forbids a system call that heaptally needed"},
    };
    text_add_format(text, "the profile of %s (pid %u) is incomplete", process->program,
                    process->pid);
    const char *separator = ": ";
    for (size_t i = 0; i < sizeof reasons / sizeof *reasons; i++) {
        if (!(process->gaps & reasons[i].gap))
            continue;
        text_add_format(text, "%s%s", separator, reasons[i].reason);
        if (reasons[i].gap == FORMAT_GAP_FILE && process->gap_errno)
            text_add_format(text, " (%s)", strerrordesc_np(process->gap_errno) ?: "unknown error");
        separator = ", and ";
    }
}

bool notes_knows_every_block(const struct profile_process *process)
{
    const uint32_t partial = FORMAT_FORKED | FORMAT_ATTACHED | FORMAT_REPORTED_ONLY |
                             FORMAT_WAS_PAUSED | FORMAT_WAS_RESET | FORMAT_EXPECTS_UNKNOWN_FREES;
    return process->mode != FORMAT_MODE_SAMPLE && !(process->flags & partial) && !process->gaps;
}

/* Each field is true, or has its largest value, if that holds for any of the profiles. */
enum { NOTES_SHAPE_VIEWS = 1U << VIEW_SIZES | 1U << VIEW_REALLOCS };

struct facts {
    const struct profile_process *first_incomplete;
    uint32_t incomplete_count;
    uint32_t flags;
    uint64_t unknown_frees, interval_bytes, min_size_bytes;
    bool has_many_threads, has_inlined_frees, was_killed, is_short;
    bool has_old_history, has_unknown_end;
};

static struct facts facts_of(const struct analysis *analysis)
{
    struct facts facts = {0};
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        const struct profile_process *process = &analysis->sources[i].profile->process;
        if (process->gaps & ~UNSEEN_GAPS && !facts.incomplete_count++)
            facts.first_incomplete = process;
        facts.flags |= process->flags;
        const struct profile *profile = analysis->sources[i].profile;
        for (uint32_t id = 1; id < profile->module_count; id++)
            facts.has_inlined_frees |=
                format_patch_outcome_in(profile->modules[id].flags) == FORMAT_PATCH_FREES_INLINED;
        facts.has_many_threads |= analysis->sources[i].profile->thread_count > FEW_THREADS;
        facts.was_killed |= process->state == FORMAT_STATE_KILLED;
        facts.has_unknown_end |= process->state == FORMAT_STATE_KILLED && !process->exit_signal &&
                                 process->flags & FORMAT_HAS_LIVES;
        facts.has_old_history |=
            !(process->flags & FORMAT_HAS_LIVES) && profile->history.point_count > 1;
        facts.is_short |= process->duration_ns < SHORT_HISTORY_NS;
        if (notes_knows_every_block(process))
            facts.unknown_frees += process->unknown_frees;
        if (process->mode != FORMAT_MODE_EXACT && process->interval_bytes > facts.interval_bytes)
            facts.interval_bytes = process->interval_bytes;
        if (process->min_size_bytes > facts.min_size_bytes)
            facts.min_size_bytes = process->min_size_bytes;
    }
    return facts;
}

/* Of several profiles, each kind of warning is given for one, with the number of the others. */
static void add_unseen_warnings(const struct analysis *analysis, struct notes *notes)
{
    const struct profile *with_gap = NULL, *with_most = NULL, *with_children = NULL;
    uint32_t gap_count = 0, unseen_count = 0;
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        const struct profile *profile = analysis->sources[i].profile;
        const struct profile_process *process = &profile->process;
        if (process->gaps & UNSEEN_GAPS && !gap_count++)
            with_gap = profile;
        if (profile_has_much_unseen(process) &&
            (!unseen_count++ ||
             process->resident.unseen_bytes > with_most->process.resident.unseen_bytes))
            with_most = profile;
        if (process->untracked_children)
            with_children = profile;
    }
    if (with_gap) {
        struct text text = notes_add(notes, NOTE_WARNING, "%s", "");
        unseen_add_gap(&text, with_gap);
        if (gap_count > 1)
            text_add_format(&text, "; %u more are incomplete too", gap_count - 1);
    }
    if (with_most) {
        struct text text = notes_add(notes, NOTE_WARNING, "%s", "");
        unseen_add_amount(&text, with_most);
        if (unseen_count > 1)
            text_add_format(&text, "; %u more have much unseen memory too", unseen_count - 1);
    }
    if (with_children)
        notes_add(notes, NOTE_WARNING, "%s (pid %u) had children that were not tracked: %s",
                  with_children->process.program, with_children->process.pid,
                  with_children->process.untracked_children);
}

static void add_python_warning(const struct analysis *analysis, struct notes *notes)
{
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        if (python_has_problem(analysis->sources[i].profile)) {
            struct text text = notes_add(notes, NOTE_WARNING, "%s", "");
            return python_add_problem(&text, analysis->sources[i].profile);
        }
    }
}

static void add_warnings(const struct analysis *analysis, const struct facts *facts,
                         unsigned view_mask, struct notes *notes)
{
    if (facts->first_incomplete) {
        struct text text = notes_add(notes, NOTE_WARNING, "%s", "");
        notes_add_gaps(&text, facts->first_incomplete);
        if (facts->incomplete_count > 1)
            text_add_format(&text, "; so are %u more", facts->incomplete_count - 1);
    }
    add_python_warning(analysis, notes);
    add_unseen_warnings(analysis, notes);
    if (facts->unknown_frees)
        notes_add(notes, NOTE_WARNING,
                  "%s of an address that was not allocated: a double free, or a block from "
                  "another allocator",
                  quantity_counted((int64_t)facts->unknown_frees, "free").text);
    if (facts->flags & FORMAT_SHAPES_OVERFLOWED && analysis->has_shapes &&
        view_mask & NOTES_SHAPE_VIEWS)
        notes_add(notes, NOTE_WARNING,
                  "the table of sizes is full: in some stacks, blocks count at a mean size and "
                  "reallocs are missing; "
                  "--max-frames or --min-size leaves fewer stacks");
    for (uint32_t i = 0; i < analysis->warning_count && i < MOST_NAME_WARNINGS; i++)
        notes_add(notes, NOTE_WARNING, "%s", analysis->warnings[i]);
    if (analysis->warning_count > MOST_NAME_WARNINGS)
        notes_add(notes, NOTE_WARNING, "%u more binaries lack names",
                  analysis->warning_count - MOST_NAME_WARNINGS);
}

static void add_recording_remarks(const struct analysis *analysis, const struct facts *facts,
                                  struct notes *notes)
{
    static const struct {
        enum format_process_flag flag;
        const char *remark;
    } remarks[] = {
        {FORMAT_FORKED, "Counts start at the fork: blocks from the parent are not included."},
        {FORMAT_ATTACHED, "Counts start at the attach: earlier blocks are not included."},
        {FORMAT_WAS_PAUSED, "Tracking was paused for a time: blocks from then are not included."},
        {FORMAT_WAS_RESET, "The program reset the counts: they cover the time since."},
        {FORMAT_REPORTED_ONLY, "Only the blocks that the program reported are included."},
    };
    /* A reset leaves the history alone. */
    uint32_t flags = facts->flags & ~(uint32_t)(analysis->window ? FORMAT_WAS_RESET : 0);
    for (size_t i = 0; i < sizeof remarks / sizeof *remarks; i++)
        if (flags & remarks[i].flag)
            notes_add(notes, NOTE_REMARK, "%s", remarks[i].remark);
    if (facts->has_inlined_frees)
        notes_add(notes, NOTE_REMARK, "The allocator %s.",
                  profile_patch_obstacle(FORMAT_PATCH_FREES_INLINED));
    if (facts->was_killed && !analysis->window)
        notes_add(notes, NOTE_REMARK, "Live figures are those of the moment of the kill.");
    if (facts->min_size_bytes) {
        const int64_t *values = analysis->stackless.value;
        const char *mark = analysis->stacks_estimated ? MARK_ESTIMATE : "";
        struct text text =
            notes_add(notes, NOTE_REMARK, "Blocks under %s have no stack (--min-size)",
                      quantity_bytes((int64_t)facts->min_size_bytes).text);
        if (values[MEASURE_ALLOCATED_BYTES])
            text_add_format(&text, ": %s%s live, %s%s allocated", mark,
                            quantity_bytes(values[MEASURE_LIVE_BYTES]).text, mark,
                            quantity_bytes(values[MEASURE_ALLOCATED_BYTES]).text);
        text_add(&text, ".");
    }
}

static void add_python_remark(const struct analysis *analysis, unsigned view_mask,
                              struct notes *notes)
{
    if (!(view_mask & (1U << VIEW_PEAK | 1U << VIEW_LIVE | 1U << VIEW_GROWTH)))
        return;
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        const char *remark = python_reuse_remark(analysis->sources[i].profile);
        if (remark) {
            notes_add(notes, NOTE_REMARK, "%s", remark);
            return;
        }
    }
}

static void add_figure_remarks(const struct analysis *analysis, const struct facts *facts,
                               unsigned view_mask, struct notes *notes)
{
    bool shows_maxima = view_mask & (1U << VIEW_PEAK | 1U << VIEW_MAX);
    if (analysis->window)
        notes_add(notes, NOTE_REMARK,
                  "Figures for a time are estimates (" MARK_ESTIMATE
                  ") from the history; ± is one standard error.");
    else if (analysis->stacks_estimated && view_mask != 1U << VIEW_MAPPED)
        notes_add(notes, NOTE_REMARK,
                  "%s are estimates (" MARK_ESTIMATE
                  ") from a sample every %s; ± is one standard error.%s",
                  analysis->totals_estimated ? "All figures" : "Totals are exact. Stacks",
                  quantity_bytes((int64_t)facts->interval_bytes).text,
                  shows_maxima || analysis->totals_estimated ? " Sampled maxima lean high." : "");
    if (facts->has_unknown_end && (analysis->window || view_mask == 1U << VIEW_GROWTH))
        notes_add(notes, NOTE_REMARK,
                  "Nobody saw the kill, so the history ends when the process was last seen. It may "
                  "have been idle after that.");
    if (analysis_adds_peaks(analysis))
        notes_add(notes, NOTE_REMARK,
                  "Peaks and maxima of several processes are added up, so they are upper bounds "
                  "(" MARK_UPPER_BOUND ").");
    else if (view_mask & 1U << VIEW_MAX)
        notes_add(notes, NOTE_REMARK,
                  "Maxima need not coincide, so a sum of them is an upper bound (" MARK_UPPER_BOUND
                  ").");
    if (view_mask == 1U << VIEW_MAX && facts->has_many_threads && !analysis->stacks_estimated)
        notes_add(notes, NOTE_REMARK,
                  "A stack's maximum that lasted only for moments may be too low, by up to %s for "
                  "each thread that shared the stack.",
                  quantity_bytes(3 * (int64_t)FORMAT_TOTAL_STEP_BYTES).text);
    if (view_mask == 1U << VIEW_PEAK && facts->flags & FORMAT_SHAPES_OVERFLOWED &&
        analysis->has_shapes)
        notes_add(notes, NOTE_REMARK,
                  "With so many stacks, the counts of blocks are approximate for some. Bytes are "
                  "not affected.");
    add_python_remark(analysis, view_mask, notes);
    if (view_mask == 1U << VIEW_GROWTH && facts->has_old_history)
        notes_add(notes, NOTE_REMARK,
                  "An earlier version recorded this profile, so its history has only the leading "
                  "stacks, and no moments or windows.");
    if (view_mask == 1U << VIEW_GROWTH && facts->is_short && !analysis->window)
        notes_add(notes, NOTE_REMARK, "A run of under a second says little about growth.");
}

static void add_name_remarks(const struct analysis *analysis, struct notes *notes)
{
    char buffer[NOTE_BYTES];
    struct text text = TEXT_IN(buffer);
    if (wording_add_debug_advice(&text, analysis))
        notes_add(notes, NOTE_REMARK, "%s", buffer);
    text_cut(&text, 0);
    if (wording_add_edited_sites(&text, analysis))
        notes_add(notes, NOTE_REMARK, "%s", buffer);
}

static void add_scan_remarks(const struct profile_process *process, struct notes *notes)
{
    if (!process->pause_ns)
        return;
    if (process->scan_ns < process->duration_ns)
        notes_add(notes, NOTE_REMARK,
                  "The scan for holders%s was taken after %s, and the process ran on.",
                  process->flags & FORMAT_FINDS_LOST ? "" : " and lost blocks",
                  quantity_duration(process->scan_ns).text);
    if (process->unread_thread_count)
        notes_add(
            notes, NOTE_REMARK,
            "%s in the middle of a transfer, so the registers could not be read; a block that "
            "only they hold would be listed as lost.",
            process->unread_thread_count == 1 ? "A thread was" : "Some threads were");
    if (process->why_not_copied)
        notes_add(notes, NOTE_REMARK, "The process stood still for the whole scan, %s, because %s.",
                  quantity_duration(process->pause_ns).text, process->why_not_copied);
    if (!profile_knows_every_block(process))
        notes_add(
            notes, NOTE_REMARK,
            "Some blocks were never tracked, as after an attach or a fork. They count as 0 B but "
            "pass pointers on, and a block is not called lost if any word among them points to "
            "it. Their bounds are guessed, so a holder beyond one of them may be wrong.");
    if (process->mode != FORMAT_MODE_EXACT)
        notes_add(
            notes, NOTE_REMARK,
            "Retained and lost sizes are exact. Only sampled blocks have a stack, so a row shows "
            "the site of most of its samples, and figures under --focus are estimates.");
}

static void add_process_remarks(const struct analysis *analysis, const struct facts *facts,
                                unsigned view_mask, struct notes *notes)
{
    const char *remarks[] = {
        analysis->sources[0].profile->process.children_remark,
        several_remark_on_live(analysis, view_mask),
        facts->flags & FORMAT_DISCARDS_CHILDREN && analysis_adds_peaks(analysis)
            ? "Small children left no profile (--discard-under), and are not included."
            : NULL,
    };
    for (size_t i = 0; i < sizeof remarks / sizeof *remarks; i++)
        if (remarks[i])
            notes_add(notes, NOTE_REMARK, "%s", remarks[i]);
}

void notes_collect(const struct analysis *analysis, unsigned view_mask, struct notes *notes)
{
    struct facts facts = facts_of(analysis);
    notes->count = 0;
    char buffer[NOTE_BYTES];
    struct text text = TEXT_IN(buffer);
    if (view_mask & 1U << VIEW_LOST && several_add_missing_scans(&text, analysis))
        notes_add(notes, NOTE_WARNING, "%s", buffer);
    add_warnings(analysis, &facts, view_mask, notes);
    add_process_remarks(analysis, &facts, view_mask, notes);
    add_recording_remarks(analysis, &facts, notes);
    add_figure_remarks(analysis, &facts, view_mask, notes);
    add_name_remarks(analysis, notes);
    if (view_mask & 1U << VIEW_LOST)
        add_scan_remarks(&analysis->sources[analysis->source_count - 1].profile->process, notes);
}
