/* The page's copy of the history, from which it draws the timeline and estimates any window. The
 * profile's limits bound all of it but the present, which is sampled here if it is large. */
#include "analyzer/profile/time/history.h"
#include "analyzer/report/html/page.h"

#include <math.h>
#include <stdlib.h>

/* Of one reading, for the accounts that the page does not know yet. */
enum { MOST_NEW_LEVELS = 4096 };

struct history_writer {
    struct page *page;
    const struct profile *profile;
    uint32_t *numbers;        /* By the profile's account: the page's number for it, or 0. */
    ARRAY(uint32_t) accounts; /* By that number. Number 0 stands for the process. */
};

/* NULL for a merge or a diff, whose clocks have nothing in common. */
static const struct profile *profile_with_history(const struct analysis *analysis)
{
    const struct profile *profile = analysis->sources[0].profile;
    return analysis->source_count == 1 && profile->history.point_count ? profile : NULL;
}

/* By account, its stack, or 0 if the filters leave it out. */
static uint32_t *stacks_of_accounts(struct page *page)
{
    const struct analysis *analysis = page->analysis;
    uint32_t *stacks =
        page_allocate(page, analysis->sources[0].profile->account_count, sizeof *stacks);
    for (uint32_t stack = 1; stacks && stack < analysis->stack_count; stack++)
        for (uint32_t id = analysis->stacks[stack].first_share; id; id = analysis->shares[id].next)
            stacks[analysis->shares[id].account] = stack;
    return stacks;
}

void page_weigh_history(struct page *page)
{
    const struct profile *profile = profile_with_history(page->analysis);
    if (!profile || !(profile->process.flags & FORMAT_WAS_RESET) || page->analysis->window)
        return;
    const struct profile_history *history = &profile->history;
    uint32_t *stacks = stacks_of_accounts(page);
    const float least_weight = 1e-6F;
    for (uint32_t i = 0; stacks && i < history->level_count + history->life_count; i++) {
        uint32_t stack =
            stacks[i < history->level_count ? history->levels[i].account
                                            : history->lives[i - history->level_count].account];
        if (stack)
            page->weights[stack] = fmaxf(page->weights[stack], least_weight);
    }
    free(stacks);
}

static uint32_t number_of(struct history_writer *writer, uint32_t account)
{
    if (!writer->numbers[account]) {
        writer->numbers[account] = writer->accounts.count;
        writer->page->out_of_memory |= !ARRAY_APPEND(&writer->accounts, account);
    }
    return writer->numbers[account];
}

static void write_lives(struct history_writer *writer)
{
    enum { WEIGHT_DECIMALS = 7 };
    struct json_stream *json = writer->page->json;
    const struct profile_history *history = &writer->profile->history;
    json_stream_open(json, "lives", '[');
    for (uint32_t i = 0; i < history->life_count; i++) {
        const struct profile_life *life = &history->lives[i];
        json_stream_open(json, NULL, '[');
        json_stream_integer(json, NULL, number_of(writer, life->account));
        json_stream_integer(json, NULL, (int64_t)life->birth_ns);
        json_stream_integer(json, NULL, (int64_t)life->lifetime_ns);
        json_stream_integer(json, NULL, life->bytes);
        page_write_decimal(writer->page, 1 / life->sample_chance, WEIGHT_DECIMALS);
        page_write_decimal(writer->page, 1 / life->keep_chance, WEIGHT_DECIMALS);
        json_stream_close(json, ']');
    }
    json_stream_close(json, ']');
}

/* A new account that holds less than this is written with a chance in proportion to its bytes. */
static double thinning_step(const struct history_writer *writer, const struct profile_point *point)
{
    double bytes = 0;
    uint32_t count = 0;
    for (uint32_t i = 0; i < history_level_count(writer->profile, point); i++) {
        struct history_amount amount;
        if (!writer->numbers[history_level(writer->profile, point, i, &amount)]) {
            bytes += amount.bytes;
            count += amount.bytes > 0;
        }
    }
    return count > MOST_NEW_LEVELS ? ceil(bytes / MOST_NEW_LEVELS) : 0;
}

static double weighted_error(double value, double variance, double weight)
{
    return standard_error(weight * (variance + (weight - 1) * value * value));
}

static void write_levels(struct history_writer *writer, const struct profile_point *point)
{
    struct page *page = writer->page;
    double step = thinning_step(writer, point), until_next = step / 2;
    json_stream_open(page->json, "levels", '[');
    for (uint32_t i = 0; i < history_level_count(writer->profile, point); i++) {
        struct history_amount amount;
        uint32_t account = history_level(writer->profile, point, i, &amount);
        if (!(amount.bytes > 0))
            continue;
        double weight = 1;
        if (!writer->numbers[account] && amount.bytes < step) {
            if ((until_next -= amount.bytes) > 0)
                continue;
            until_next += step;
            weight = step / amount.bytes;
        }
        int block_decimals = amount.blocks < 100 ? 2 : 0;
        json_stream_integer(page->json, NULL, number_of(writer, account));
        page_write_decimal(page, weight * amount.bytes, 0);
        page_write_decimal(page, weight * amount.blocks, block_decimals);
        page_write_decimal(page, weighted_error(amount.bytes, amount.bytes_variance, weight), 0);
        page_write_decimal(page, weighted_error(amount.blocks, amount.blocks_variance, weight), 1);
    }
    json_stream_close(page->json, ']');
}

static bool shares_levels(const struct profile_point *one, const struct profile_point *other)
{
    return one->is_present == other->is_present && one->first_level == other->first_level &&
           one->level_count == other->level_count && one->step_bytes == other->step_bytes;
}

static void write_points(struct history_writer *writer)
{
    struct json_stream *json = writer->page->json;
    const struct profile_history *history = &writer->profile->history;
    json_stream_open(json, "points", '[');
    for (uint32_t i = 0; i < history->point_count; i++) {
        const struct profile_point *point = &history->points[i];
        json_stream_open(json, NULL, '{');
        json_stream_integer(json, "timeNs", (int64_t)point->time_ns);
        json_stream_integer(json, "readingNs", (int64_t)point->reading_ns);
        json_stream_integer(json, "liveBytes", point->live_bytes);
        json_stream_integer(json, "residentBytes", point->resident_bytes);
        json_stream_integer(json, "lowestBytes", point->lowest_bytes);
        json_stream_integer(json, "highestBytes", point->highest_bytes);
        json_stream_integer(json, "highestNs", (int64_t)point->highest_ns);
        json_stream_integer(json, "stepBytes", point->step_bytes);
        if (point->is_present)
            json_stream_bool(json, "isPresent", true);
        if (!i || !shares_levels(point, point - 1))
            write_levels(writer, point);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static int64_t row_or_none(uint32_t row)
{
    return row == PAGE_NO_ROW ? -1 : (int64_t)row;
}

static void write_account(const struct history_writer *writer, uint32_t id, uint32_t stack)
{
    const struct page *page = writer->page;
    const struct analysis_source *source = &page->analysis->sources[0];
    const struct profile_account *account = &writer->profile->accounts[id];
    json_stream_open(page->json, NULL, '[');
    if (stack) {
        json_stream_integer(page->json, NULL, source->threads[account->thread]);
        json_stream_integer(page->json, NULL, source->labels[account->label]);
        json_stream_integer(page->json, NULL, row_or_none(page->site_of_stack[stack]));
        json_stream_integer(page->json, NULL, row_or_none(page->row_of_stack[stack]));
        json_stream_integer(page->json, NULL, row_or_none(page->caller_of_stack[stack]));
        for (size_t i = 0; i < page->tree_count; i++)
            json_stream_integer(page->json, NULL, page->call_of_stack[i][stack]);
    }
    json_stream_close(page->json, ']');
}

static void write_accounts(struct history_writer *writer)
{
    uint32_t *stacks = stacks_of_accounts(writer->page);
    json_stream_open(writer->page->json, "accounts", '[');
    for (size_t i = 0; stacks && i < writer->accounts.count; i++)
        write_account(writer, writer->accounts.items[i], stacks[writer->accounts.items[i]]);
    json_stream_close(writer->page->json, ']');
    free(stacks);
}

static void write_sums(const struct history_writer *writer)
{
    const struct profile *profile = writer->profile;
    json_stream_open(writer->page->json, "sums", '[');
    for (size_t i = 0; i < writer->accounts.count; i++) {
        const struct profile_account *account = &profile->accounts[writer->accounts.items[i]];
        const struct profile_figures *figures = i ? &account->figures : &profile->totals;
        int64_t fields[] = {account->node >= FORMAT_FIRST_NODE ? profile->nodes[account->node].frame
                                                               : 0,
                            figures->max_bytes, figures->allocated_bytes,
                            figures->allocated_blocks / FORMAT_ONE_BLOCK};
        json_stream_integers(writer->page->json, NULL, fields, sizeof fields / sizeof *fields);
    }
    json_stream_close(writer->page->json, ']');
}

void page_write_history(struct page *page)
{
    const struct profile *profile = profile_with_history(page->analysis);
    if (!profile)
        return;
    struct history_writer writer = {
        page, profile, .numbers = page_allocate(page, profile->account_count, sizeof(uint32_t))};
    page->out_of_memory |= !ARRAY_PUSH(&writer.accounts);
    if (!page->out_of_memory) {
        struct json_stream *json = page->json;
        json_stream_open(json, "history", '{');
        json_stream_integer(json, "peakNs", (int64_t)profile->process.peak_ns);
        json_stream_bool(json, "hasLives", profile->process.flags & FORMAT_HAS_LIVES);
        json_stream_bool(json, "isSampled", profile->process.mode == FORMAT_MODE_SAMPLE);
        json_stream_bool(json, "hasExactSums",
                         profile->process.mode == FORMAT_MODE_EXACT &&
                             !(profile->process.flags & FORMAT_WAS_RESET));
        json_stream_bool(json, "wasReset", profile->process.flags & FORMAT_WAS_RESET);
        if (profile->window.kind) {
            bool is_moment = profile->window.kind == WINDOW_MOMENT;
            int64_t ends[] = {
                (int64_t)(is_moment ? profile->window.to_ns : profile->window.from_ns),
                (int64_t)profile->window.to_ns};
            json_stream_integers(json, "fixedWindow", ends, 2);
        }
        write_lives(&writer);
        write_points(&writer);
        write_accounts(&writer);
        write_sums(&writer);
        json_stream_close(json, '}');
    }
    free(writer.numbers);
    free(writer.accounts.items);
}
