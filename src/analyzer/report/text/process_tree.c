#include "analyzer/report/text/process_tree.h"

#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/util/map.h"
#include "analyzer/util/string_pool.h"

#include <stdlib.h>

enum { PROGRAM_COLUMNS = 32 };

/* One process, or several of one program under one parent. Branch 0 is the root. */
struct branch {
    const struct profile *highest; /* The process with the highest peak. */
    size_t process_count, killed_count, incomplete_count;
    size_t parent;               /* Its index is lower. */
    int64_t highest_below_bytes; /* Its own peak included. */
    bool is_shown;
};

struct start {
    const struct profile *profile;
    uint64_t time_ns;
    bool is_listed;
};

struct tree {
    struct branch *branches;
    size_t count;
    bool joins_siblings;
    struct map branch_of_program;
    /* These hold a branch plus 1, by PID and namespace, and by PID and identity. */
    struct map branch_of_pid, branch_before_exec;
    struct string_pool *programs;
};

size_t summary_subject(const struct summary_profile *profiles, size_t count)
{
    size_t subject = 0;
    for (size_t i = 1; i < count; i++)
        if (profiles[i].profile->totals.max_bytes > profiles[subject].profile->totals.max_bytes)
            subject = i;
    return subject;
}

/* The wall clock may be set at any time, so it orders only processes of different boots. */
static bool share_a_clock(const struct summary_profile *profiles, size_t count)
{
    const struct profile_process *first = &profiles[0].profile->process;
    for (size_t i = 0; i < count; i++) {
        const struct profile_process *process = &profiles[i].profile->process;
        bool is_same_boot =
            (first->run_id && process->run_id == first->run_id) ||
            (first->boot_identity && process->boot_identity == first->boot_identity);
        if (!is_same_boot || !process->start_monotonic_ns)
            return false;
    }
    return true;
}

static int compare_starts(const void *left_pointer, const void *right_pointer)
{
    uint64_t left = ((const struct start *)left_pointer)->time_ns;
    uint64_t right = ((const struct start *)right_pointer)->time_ns;
    return (left > right) - (left < right);
}

/* A copy of a shell or of make, which lived from a fork to an exec. */
static bool is_launcher(const struct profile_process *process)
{
    return process->state == FORMAT_STATE_REPLACED && (process->flags & FORMAT_FORKED);
}

/* After an exec, a program hangs under the one that it replaced. */
static size_t parent_branch(const struct tree *tree, const struct profile_process *process)
{
    uint64_t found = map_get(&tree->branch_before_exec, process->pid, process->process_identity);
    if (!found)
        found = map_get(&tree->branch_of_pid, process->parent_pid, process->parent_namespace);
    return found ? found - 1 : 0;
}

/* Makes the branch the parent of the process's children and of its next program. It is also noted
 * under 0, for those of them that cannot look up their namespace and identity. */
static bool note_as_parent(struct tree *tree, const struct profile_process *process, size_t id)
{
    return map_put(&tree->branch_of_pid, process->pid, process->pid_namespace, id + 1) &&
           map_put(&tree->branch_of_pid, process->pid, 0, id + 1) &&
           (process->state != FORMAT_STATE_REPLACED ||
            (map_put(&tree->branch_before_exec, process->pid, process->process_identity, id + 1) &&
             map_put(&tree->branch_before_exec, process->pid, 0, id + 1)));
}

/* 0 if there is no memory. */
static size_t branch_for(struct tree *tree, const struct profile_process *process)
{
    size_t parent = parent_branch(tree, process);
    const char *program = string_pool_add(tree->programs, process->program);
    uint64_t *id = program ? map_slot(&tree->branch_of_program, parent, (uintptr_t)program) : NULL;
    if (id && (!*id || !tree->joins_siblings)) {
        *id = tree->count++;
        tree->branches[*id].parent = parent;
    }
    return id ? *id : 0;
}

static bool add_process(struct tree *tree, const struct profile *profile)
{
    const struct profile_process *process = &profile->process;
    size_t id = branch_for(tree, process);
    if (!id)
        return false;
    struct branch *branch = &tree->branches[id];
    if (!branch->process_count++ || profile->totals.max_bytes > branch->highest->totals.max_bytes)
        branch->highest = profile;
    branch->killed_count += process->state == FORMAT_STATE_KILLED;
    branch->incomplete_count += process->gaps != 0;
    for (; id; id = tree->branches[id].parent)
        tree->branches[id].highest_below_bytes =
            larger(tree->branches[id].highest_below_bytes, profile->totals.max_bytes);
    return note_as_parent(tree, process, (size_t)(branch - tree->branches));
}

/* Ranks branches by the highest peak in their subtree, so no branch is shown without its parent. */
static size_t choose_branches(struct tree *tree, size_t most)
{
    size_t shown_processes = 0;
    for (size_t shown = 0; shown < most && shown + 1 < tree->count; shown++) {
        struct branch *best = NULL;
        for (struct branch *branch = tree->branches + 1; branch < tree->branches + tree->count;
             branch++)
            if (!branch->is_shown &&
                (!best || branch->highest_below_bytes > best->highest_below_bytes))
                best = branch;
        if (best) {
            best->is_shown = true;
            shown_processes += best->process_count;
        }
    }
    return shown_processes;
}

static void write_branch(const struct layout *layout, const struct branch *branch,
                         const char *lines)
{
    const struct profile_process *process = &branch->highest->process;
    char program[NAME_BYTES], detail[NAME_BYTES];
    struct text program_text = TEXT_IN(program), detail_text = TEXT_IN(detail);
    name_add_fitted(&program_text, process->program, PROGRAM_COLUMNS);
    if (branch->process_count > 1)
        text_add_format(&detail_text, "highest of %zu", branch->process_count);
    else
        text_add_format(&detail_text, "pid %u", process->pid);
    if (branch->killed_count)
        text_add_format(&detail_text, ", %zu killed", branch->killed_count);
    if (branch->incomplete_count)
        text_add_format(&detail_text, ", %zu incomplete", branch->incomplete_count);
    if (process->state == FORMAT_STATE_RUNNING)
        text_add(&detail_text, ", still running");
    const char *mark = process->mode == FORMAT_MODE_SAMPLE ? MARK_ESTIMATE : "";
    fprintf(layout->stream, "%s%12s%s  %s%s  %s%s%s\n", layout->bold,
            quantity_marked(mark, quantity_bytes(branch->highest->totals.max_bytes)).text,
            layout->plain, lines, program, layout->faint, detail, layout->plain);
}

/* The first shown child of `parent` after `after`, or 0. */
static size_t next_child(const struct tree *tree, size_t parent, size_t after)
{
    for (size_t id = after + 1; id < tree->count; id++)
        if (tree->branches[id].is_shown && tree->branches[id].parent == parent)
            return id;
    return 0;
}

/* The depth is at most the number of lines. */
static void write_children(const struct layout *layout, const struct tree *tree, size_t parent,
                           struct text *lines)
{
    size_t length = lines->length;
    for (size_t id = next_child(tree, parent, 0), next; id; id = next) {
        next = next_child(tree, parent, id);
        text_add(lines, !parent ? "" : next ? "├ " : "└ ");
        write_branch(layout, &tree->branches[id], lines->data);
        text_cut(lines, length);
        text_add(lines, !parent ? "" : next ? "│ " : "  ");
        write_children(layout, tree, id, lines);
        text_cut(lines, length);
    }
}

static void write_tree(const struct layout *layout, struct tree *tree, size_t process_count,
                       size_t most_lines)
{
    bool fits = tree->count - 1 <= most_lines;
    size_t shown = choose_branches(tree, fits ? most_lines : most_lines - 1);
    char buffer[NAME_BYTES];
    struct text lines = TEXT_IN(buffer);
    write_children(layout, tree, 0, &lines);
    if (shown < process_count)
        fprintf(layout->stream, "%14s%sand %zu more%s\n", "", layout->faint, process_count - shown,
                layout->plain);
}

bool process_tree_write(const struct layout *layout, const struct summary_profile *profiles,
                        size_t count, size_t most_lines)
{
    struct start *sorted = calloc(count, sizeof *sorted);
    struct tree tree = {
        .branches = calloc(count + 1, sizeof *tree.branches),
        .count = 1,
        .programs = string_pool_create(),
    };
    bool ok = sorted && tree.branches && tree.programs;
    size_t process_count = 0;
    size_t subject = summary_subject(profiles, count);
    bool is_monotonic = share_a_clock(profiles, count);
    for (size_t i = 0; ok && i < count; i++) {
        const struct profile_process *process = &profiles[i].profile->process;
        sorted[i] =
            (struct start){profiles[i].profile,
                           is_monotonic ? process->start_monotonic_ns : process->start_unix_ns,
                           i == subject || !is_launcher(process)};
        process_count += sorted[i].is_listed;
    }
    if (ok)
        qsort(sorted, count, sizeof *sorted, compare_starts);
    tree.joins_siblings = process_count > most_lines;
    for (size_t i = 0; ok && i < count; i++) {
        const struct profile_process *process = &sorted[i].profile->process;
        ok = sorted[i].is_listed ? add_process(&tree, sorted[i].profile)
                                 : note_as_parent(&tree, process, parent_branch(&tree, process));
    }
    if (ok)
        write_tree(layout, &tree, process_count, most_lines);
    map_free(&tree.branch_of_pid);
    map_free(&tree.branch_before_exec);
    map_free(&tree.branch_of_program);
    string_pool_free(tree.programs);
    free(tree.branches);
    free(sorted);
    return ok;
}
