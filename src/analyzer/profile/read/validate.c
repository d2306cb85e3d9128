#include "analyzer/profile/read/validate.h"

#include "analyzer/profile/model/limits.h"

#include <stdlib.h>

/* Running sums of a table's figures. `bits` collects every value and every sum, so it is above the
 * limit if any of them was, or was negative. */
struct figure_check {
    uint64_t sums[7];
    uint64_t bits;
};

static inline void check_figure(struct figure_check *check, int index, int64_t figure)
{
    check->sums[index] += (uint64_t)figure;
    check->bits |= (uint64_t)figure | check->sums[index];
}

static inline void check_figures(struct figure_check *check, const struct profile_figures *figures)
{
    check_figure(check, 0, figures->live_bytes);
    check_figure(check, 1, figures->live_blocks);
    check_figure(check, 2, figures->bytes_at_peak);
    check_figure(check, 3, figures->max_bytes);
    check_figure(check, 4, figures->allocated_bytes);
    check_figure(check, 5, figures->allocated_blocks);
    check_figure(check, 6, figures->temporary_blocks);
}

static bool is_possible(uint64_t figure)
{
    return figure <= LIMIT_FIGURE;
}

static bool variances_are_possible(const struct format_variances *variances)
{
    const double values[] = {variances->live_bytes,       variances->live_blocks,
                             variances->bytes_at_peak,    variances->allocated_bytes,
                             variances->allocated_blocks, variances->temporary_blocks};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        if (!(values[i] >= 0 && values[i] <= (double)LIMIT_FIGURE * (double)LIMIT_FIGURE))
            return false;
    return true;
}

int validate_process(struct source *source, const struct profile *profile)
{
    const struct profile_process *process = &profile->process;
    if (process->mode < FORMAT_MODE_EXACT || process->mode > FORMAT_MODE_SAMPLE ||
        process->state < FORMAT_STATE_RUNNING || process->state > FORMAT_STATE_KILLED)
        return source_damaged(source, "its process has an unknown mode or state");
    struct figure_check check = {.bits = process->duration_ns | process->peak_ns |
                                         process->start_unix_ns >> 1 | process->own_bytes |
                                         process->unknown_frees};
    const struct format_resident *resident = &process->resident;
    check.bits |=
        resident->last_ns |
        (uint64_t)(resident->peak_bytes | resident->last_bytes | resident->excluded_bytes |
                   resident->heap_span_bytes | resident->allocator_bytes |
                   resident->elsewhere_bytes | resident->anonymous_peak_bytes |
                   resident->unseen_bytes | resident->stack_bytes);
    check_figures(&check, &profile->totals);
    if (!is_possible(check.bits) || !variances_are_possible(&profile->total_variances))
        return source_damaged(source, "its process has impossible figures");
    return 0;
}

/* Each of the next functions gives the name of what is wrong, or NULL. */

static const char *check_frames(const struct profile *profile)
{
    for (uint32_t id = 1; id < profile->module_count; id++)
        if (profile->modules[id].build_id_bytes > FORMAT_BUILD_ID_BYTES)
            return "a module";
    for (uint32_t id = 1; id < profile->frame_count; id++) {
        const struct profile_frame *frame = &profile->frames[id];
        uint64_t end = (uint64_t)frame->first_location + frame->location_count;
        bool locations_suit = profile->has_names || frame->language == FORMAT_PYTHON
                                  ? frame->first_location && frame->location_count &&
                                        frame->location_count <= LIMIT_LOCATIONS_OF_FRAME &&
                                        end <= profile->location_count
                                  : end == 0;
        if (frame->module >= profile->module_count || !locations_suit ||
            (unsigned)frame->language >= FORMAT_LANGUAGE_COUNT)
            return "a frame";
    }
    return NULL;
}

static bool is_stack(const struct profile *profile, uint32_t node)
{
    return node < FORMAT_FIRST_NODE || (node < profile->node_count && profile->nodes[node].frame);
}

static const char *check_owners(const struct profile *profile)
{
    struct figure_check threads = {0}, labels = {0}, pools = {0};
    for (uint32_t id = 1; id < profile->thread_count; id++) {
        const struct profile_thread *thread = &profile->threads[id];
        check_figures(&threads, &thread->figures);
        if (thread->state < FORMAT_THREAD_RUNNING || thread->state > FORMAT_THREAD_FOLDED ||
            !is_possible(threads.bits) || !is_possible(thread->folded_threads) ||
            !variances_are_possible(&thread->variances))
            return "a thread";
    }
    for (uint32_t id = 1; id < profile->label_count; id++) {
        check_figures(&labels, &profile->labels[id].figures);
        if (!is_possible(labels.bits) || !variances_are_possible(&profile->labels[id].variances))
            return "a label";
    }
    for (uint32_t id = 1; id < profile->pool_count; id++) {
        check_figures(&pools, &profile->pools[id].figures);
        if (!is_possible(pools.bits) || !is_stack(profile, profile->pools[id].node))
            return "a pool";
    }
    return NULL;
}

static bool is_stack_kind(enum format_account_kind kind)
{
    return kind == FORMAT_ACCOUNT_HEAP || kind == FORMAT_ACCOUNT_MAPPED;
}

static const char *check_accounts(const struct profile *profile)
{
    struct figure_check check = {0};
    for (uint32_t id = 1; id < profile->account_count; id++) {
        const struct profile_account *account = &profile->accounts[id];
        check_figures(&check, &account->figures);
        if (!is_stack(profile, account->node) || !is_stack_kind(account->kind) ||
            !account->thread || account->thread >= profile->thread_count ||
            account->label >= profile->label_count)
            return "an account";
        if (profile->account_variances && !variances_are_possible(&profile->account_variances[id]))
            return "a variance";
    }
    return is_possible(check.bits) ? NULL : "an account";
}

static const char *check_maxima_and_lost(const struct profile *profile)
{
    struct figure_check check = {0};
    for (uint32_t id = 1; id < profile->stack_maximum_count; id++) {
        const struct profile_stack_maximum *maximum = &profile->stack_maxima[id];
        check_figure(&check, 0, maximum->max_bytes);
        if (!is_stack(profile, maximum->node) || !is_stack_kind(maximum->kind) ||
            !is_possible(check.bits))
            return "a stack's maximum";
    }
    for (uint32_t id = 1; id < profile->lost_count; id++) {
        const struct profile_lost *lost = &profile->lost[id];
        check_figure(&check, 1, lost->bytes);
        check_figure(&check, 2, lost->blocks);
        if (lost->account >= profile->account_count ||
            lost->root_account >= profile->account_count || !is_possible(check.bits))
            return "a record of lost blocks";
    }
    return NULL;
}

static const char *check_counters(const struct profile *profile)
{
    struct figure_check check = {0};
    for (uint32_t id = 1; id < profile->counter_count; id++) {
        const struct profile_counter *counter = &profile->counters[id];
        int index = counter->kind < FORMAT_COUNTER_SIZES ? 2 * (counter->kind > 0) : 4;
        check_figure(&check, index, counter->count);
        check_figure(&check, index + 1, counter->bytes);
        if (!counter->account || counter->account >= profile->account_count ||
            counter->account < counter[-1].account || counter->kind >= FORMAT_COUNTER_KINDS ||
            !is_possible(check.bits) ||
            !variances_are_possible(&(struct format_variances){.live_blocks = counter->variance}))
            return "a counter of sizes";
    }
    return NULL;
}

static const char *check_holders(const struct profile *profile)
{
    struct figure_check check = {0};
    for (uint32_t id = 1; id < profile->holder_count; id++) {
        const struct profile_holder *holder = &profile->holders[id];
        check_figure(&check, 0, holder->bytes);
        check_figure(&check, 1, holder->blocks);
        if (holder->parent >= id || !holder->kind || holder->kind >= HOLDER_KIND_COUNT ||
            holder->blocks > LIMIT_FIGURE / FORMAT_ONE_BLOCK || !is_possible(check.bits))
            return "a holder";
        unsigned depth = 0;
        for (uint32_t outer = holder->parent; outer; outer = profile->holders[outer].parent)
            if (++depth > LIMIT_HOLDER_DEPTH)
                return "a holder";
    }
    for (uint32_t id = 1; id < profile->holding_count; id++) {
        const struct profile_holding *holding = &profile->holdings[id];
        check_figure(&check, 2, holding->bytes);
        check_figure(&check, 3, holding->blocks);
        if (!holding->holder || holding->holder >= profile->holder_count ||
            holding->account >= profile->account_count || !is_possible(check.bits))
            return "a holder's blocks";
    }
    return NULL;
}

static bool is_heap_account(const struct profile *profile, uint32_t id)
{
    return id && id < profile->account_count && profile->accounts[id].kind == FORMAT_ACCOUNT_HEAP;
}

static bool is_chance(double chance)
{
    return chance >= 0x1p-100 && chance <= 1;
}

static const char *check_history(const struct profile *profile)
{
    const struct profile_history *history = &profile->history;
    for (uint32_t i = 0; i < history->point_count; i++) {
        const struct profile_point *point = &history->points[i];
        int64_t bits = point->live_bytes | point->resident_bytes | point->allocated_bytes |
                       point->allocated_blocks | point->live_blocks | point->lowest_bytes |
                       point->highest_bytes | point->step_bytes;
        if (!is_possible((uint64_t)bits | point->time_ns | point->highest_ns | point->reading_ns) ||
            (i && point->time_ns < point[-1].time_ns) ||
            point->level_count > LIMIT_LEVELS_OF_POINT ||
            (uint64_t)point->first_level + point->level_count > history->level_count ||
            (point->is_present && i + 2 < history->point_count))
            return "a point of the history";
    }
    for (uint32_t i = 0; i < history->level_count; i++) {
        const struct profile_level *level = &history->levels[i];
        if (!is_heap_account(profile, level->account) || level->bytes <= 0 ||
            !is_possible((uint64_t)(level->bytes | level->blocks)) ||
            !variances_are_possible(&(struct format_variances){.live_bytes = level->variance}))
            return "a level of the history";
    }
    for (uint32_t i = 0; i < history->life_count; i++) {
        const struct profile_life *life = &history->lives[i];
        if (!is_heap_account(profile, life->account) ||
            !is_possible((uint64_t)life->bytes | life->birth_ns | life->lifetime_ns) ||
            !is_chance(life->sample_chance) || !is_chance(life->keep_chance))
            return "a life in the history";
    }
    return profile->process.flags & FORMAT_HAS_LIVES && !history->point_count ? "the history"
                                                                              : NULL;
}

/* `levels` gets each node's depth plus one, or 0 if the node was never published. */
static int check_nodes(struct source *source, const struct profile *profile, uint16_t *levels)
{
    levels[FORMAT_ROOT_COMPLETE] = levels[FORMAT_ROOT_TRUNCATED] = levels[FORMAT_ROOT_BROKEN] = 1;
    for (uint32_t id = FORMAT_FIRST_NODE; id < profile->node_count; id++) {
        struct format_node node = profile->nodes[id];
        if (!node.parent && !node.frame)
            continue;
        if (node.parent >= id)
            return source_damaged(source, "its stacks do not form a tree");
        uint16_t depth = levels[node.parent];
        if (!depth || !node.frame || node.frame >= profile->frame_count)
            return source_damaged(source, "a stack refers to a frame that does not exist");
        if (depth > FORMAT_MAX_FRAMES)
            return source_check_limit(source, depth, FORMAT_MAX_FRAMES, "frames in one stack");
        levels[id] = depth + 1;
    }
    return 0;
}

int validate_profile(struct source *source, const struct profile *profile)
{
    static const char *(*const checks[])(const struct profile *) = {
        check_frames,   check_owners,  check_accounts, check_maxima_and_lost,
        check_counters, check_holders, check_history};
    uint16_t *levels = array_allocate(profile->node_count, sizeof *levels);
    if (!levels)
        return error_no_memory(source->error);
    int result = check_nodes(source, profile, levels);
    free(levels);
    for (size_t i = 0; !result && i < sizeof checks / sizeof *checks; i++) {
        const char *wrong = checks[i](profile);
        if (wrong)
            result = source_damaged(source, "%s has an impossible figure or reference", wrong);
    }
    return result ? result : validate_process(source, profile);
}
