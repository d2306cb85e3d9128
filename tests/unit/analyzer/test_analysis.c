/* Random profiles, with answers that are worked out the slow way. */
#include "../unit.h"

#include "analyzer/analysis/queries/site_sums.h"
#include "analyzer/report/common/report.h"
#include "analyzer/util/string_pool.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { SEEDS = 60, FRAMES = 20, NODES = 120, THREADS = 4, LABELS = 3, ACCOUNTS = 200, LOST = 20 };

static void add_frames(struct profile *profile, uint64_t *seed)
{
    static const char *const functions[] = {"load", "parse", "main", "std::grow()", "strdup", NULL};
    profile->modules = calloc(profile->module_count = 2, sizeof *profile->modules);
    profile->modules[1].path = string_pool_add(profile->strings, "/bin/app");
    profile->frames = calloc(profile->frame_count = FRAMES, sizeof *profile->frames);
    profile->locations = calloc(2 * FRAMES, sizeof *profile->locations);
    profile->location_count = 1;
    for (uint32_t id = 1; id < FRAMES; id++) {
        uint32_t count = 1 + random_below(seed, 2);
        profile->frames[id] = (struct profile_frame){.address = id,
                                                     .module = 1,
                                                     .first_location = profile->location_count,
                                                     .location_count = count};
        while (count--) {
            const char *function = functions[random_below(seed, 6)];
            profile->locations[profile->location_count++] = (struct profile_location){
                .function = function ? string_pool_add(profile->strings, function) : NULL,
                .file = function ? string_pool_add(profile->strings, "/src/app.c") : NULL,
                .line = function ? 1 + random_below(seed, 3) : 0,
                .inlined = count > 0,
            };
        }
    }
    profile->nodes = calloc(profile->node_count = NODES, sizeof *profile->nodes);
    for (uint32_t id = FORMAT_FIRST_NODE; id < NODES; id++)
        profile->nodes[id] = (struct format_node){1 + random_below(seed, id - 1),
                                                  1 + random_below(seed, FRAMES - 1)};
}

static void add_owners(struct profile *profile)
{
    profile->threads = calloc(profile->thread_count = THREADS, sizeof *profile->threads);
    for (uint32_t id = 1; id < THREADS; id++)
        profile->threads[id] = (struct profile_thread){
            id, FORMAT_THREAD_RUNNING, .name = string_pool_format(profile->strings, "t%u", id)};
    profile->labels = calloc(profile->label_count = LABELS, sizeof *profile->labels);
    for (uint32_t id = 1; id < LABELS; id++)
        profile->labels[id].name = string_pool_format(profile->strings, "label %u", id);
    profile->pools = calloc(profile->pool_count = 2, sizeof *profile->pools);
    profile->pools[1] =
        (struct profile_pool){profile->labels[1].name, NODES - 1, {.live_bytes = 7}};
}

static void add_accounts(struct profile *profile, uint64_t *seed)
{
    profile->accounts = calloc(profile->account_count = ACCOUNTS, sizeof *profile->accounts);
    for (uint32_t id = 1; id < ACCOUNTS; id++) {
        int64_t live = (int64_t)random_below(seed, 3) * (int64_t)random_below(seed, 1000);
        int64_t blocks = (1 + (int64_t)random_below(seed, 9)) * FORMAT_ONE_BLOCK;
        struct profile_account *account = &profile->accounts[id];
        *account = (struct profile_account){
            .node = 1 + random_below(seed, NODES - 1),
            .thread = 1 + random_below(seed, THREADS - 1),
            .label = random_below(seed, LABELS),
            .kind = id > LOST && id % 10 == 0 ? FORMAT_ACCOUNT_MAPPED : FORMAT_ACCOUNT_HEAP,
            .figures = {live, FORMAT_ONE_BLOCK, live / 2, live, 2 * live + 1, blocks, blocks},
        };
        if (account->kind == FORMAT_ACCOUNT_MAPPED)
            continue;
        profile_add_figures(&profile->totals, &account->figures);
        profile_add_figures(&profile->threads[account->thread].figures, &account->figures);
        if (account->label)
            profile_add_figures(&profile->labels[account->label].figures, &account->figures);
    }
    profile->lost = calloc(profile->lost_count = LOST, sizeof *profile->lost);
    for (uint32_t id = 1; id < LOST; id++)
        profile->lost[id] =
            (struct profile_lost){.account = id, .bytes = 100, .blocks = FORMAT_ONE_BLOCK};
}

static struct profile *random_profile(uint64_t seed)
{
    struct profile *profile = profile_create();
    profile->has_names = true;
    profile->process = (struct profile_process){
        .program = string_pool_add(profile->strings, "app"),
        .mode = FORMAT_MODE_EXACT,
        .state = FORMAT_STATE_EXITED,
        .flags = FORMAT_LOST_SCANNED | FORMAT_TRACKS_MAPPINGS | FORMAT_HAS_SHAPES,
    };
    add_frames(profile, &seed);
    add_owners(profile);
    add_accounts(profile, &seed);
    return profile;
}

static struct analysis *analyse(const struct profile *first, const struct profile *second,
                                struct analysis_options options)
{
    struct analysis *analysis;
    struct error error;
    const struct profile *profiles[] = {first, second};
    assert_int_equal(analysis_create(profiles, second ? 2 : 1, &options, &analysis, &error), 0);
    return analysis;
}

static struct rows rows_of(const struct analysis *analysis, enum view_id view,
                           enum grouping_id grouping, size_t limit)
{
    struct rows rows;
    struct error error;
    struct rows_query query = {.view = view, .grouping = grouping, .limit = limit};
    assert_int_equal(rows_select(analysis, &query, &rows, &error), 0);
    return rows;
}

static bool has_site_in(const struct profile *profile, uint32_t node, const char *function)
{
    for (; node >= FORMAT_FIRST_NODE; node = profile->nodes[node].parent) {
        const struct profile_frame *frame = &profile->frames[profile->nodes[node].frame];
        for (uint32_t i = 0; i < frame->location_count; i++) {
            const char *name = profile->locations[frame->first_location + i].function;
            if (!name || *name != 's')
                return name && strcmp(name, function) == 0;
        }
    }
    return false;
}

/* In the live, lost or mapped view. function may be NULL, for all. */
static int64_t slow_sum(const struct profile *profile, enum view_id view, const char *function)
{
    int64_t sum = 0;
    for (uint32_t id = 1; id < ACCOUNTS; id++) {
        const struct profile_account *account = &profile->accounts[id];
        if ((account->kind == FORMAT_ACCOUNT_MAPPED) == (view == VIEW_MAPPED) &&
            (!function || has_site_in(profile, account->node, function)))
            sum += view != VIEW_LOST ? account->figures.live_bytes : id < LOST ? 100 : 0;
    }
    return sum;
}

static int64_t value_of_function(const struct analysis *analysis, enum view_id view,
                                 const char *function)
{
    struct rows rows = rows_of(analysis, view, GROUPING_FUNCTION, 0);
    int64_t value = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const char *name = analysis->locations[rows.items[i].subject].function;
        if (name && strcmp(name, function) == 0)
            value = rows.items[i].figures.value[views[view].measure];
    }
    rows_free(&rows);
    return value;
}

static void assert_rows_add_up(const struct analysis *analysis, enum view_id view,
                               enum grouping_id grouping, int64_t expected)
{
    enum measure measure = views[view].measure;
    struct rows all = rows_of(analysis, view, grouping, 0);
    struct rows top = rows_of(analysis, view, grouping, 3);
    int64_t sum = 0, top_sum = 0;
    for (size_t i = 0; i < all.count; i++) {
        int64_t value = all.items[i].figures.value[measure];
        sum += value;
        assert_true(!i || llabs(value) <= llabs(all.items[i - 1].figures.value[measure]));
        if (i < top.count) {
            assert_int_equal(top.items[i].subject, all.items[i].subject);
            top_sum += value;
        }
    }
    assert_int_equal(sum, expected);
    assert_int_equal(top_sum + top.omitted_value, expected);
    assert_int_equal(top.count + top.omitted_count, all.count);
    rows_free(&all);
    rows_free(&top);
}

/* The analysis stands for `sign` times the first profile, plus the second if there is one. */
static void assert_answers(struct analysis *analysis, const struct profile *first, int sign,
                           const struct profile *second)
{
    static const enum view_id checked[] = {VIEW_LIVE, VIEW_LOST, VIEW_MAPPED};
    for (size_t i = 0; i < sizeof checked / sizeof *checked; i++) {
        enum view_id view = checked[i];
        int64_t all =
            sign * slow_sum(first, view, NULL) + (second ? slow_sum(second, view, NULL) : 0);
        assert_int_equal(analysis->totals.value[views[view].measure], all);
        for (enum grouping_id grouping = 0; grouping < GROUPING_COUNT; grouping++)
            assert_rows_add_up(analysis, view, grouping, all);
        assert_int_equal(value_of_function(analysis, view, "parse"),
                         sign * slow_sum(first, view, "parse") +
                             (second ? slow_sum(second, view, "parse") : 0));
    }
    analysis_destroy(analysis);
}

static void assert_site_sums_match_rows(const struct profile *profile)
{
    static const enum view_id checked[] = {VIEW_LIVE, VIEW_LOST, VIEW_MAPPED};
    struct analysis *analysis = analyse(profile, NULL, (struct analysis_options){0});
    struct site_sums sums;
    struct error error;
    assert_int_equal(site_sums_create(profile, &(struct analysis_options){0}, &sums, &error), 0);
    for (size_t i = 0; i < sizeof checked / sizeof *checked; i++) {
        enum measure measure = views[checked[i]].measure;
        struct rows expected = rows_of(analysis, checked[i], GROUPING_SITE, 3), rows;
        struct rows_query query = {.view = checked[i], .limit = 3};
        assert_int_equal(site_sums_rank(&sums, &query, &rows, &error), 0);
        assert_int_equal(sums.analysis->totals.value[measure], slow_sum(profile, checked[i], NULL));
        assert_int_equal(rows.total_value, expected.total_value);
        assert_int_equal(rows.omitted_value, expected.omitted_value);
        assert_int_equal(rows.omitted_count, expected.omitted_count);
        for (size_t row = 0; row < expected.count; row++) {
            assert_int_equal(rows.items[row].figures.value[measure],
                             expected.items[row].figures.value[measure]);
            assert_int_equal(analysis->locations[rows.items[row].subject].site,
                             analysis->locations[expected.items[row].subject].site);
        }
        rows_free(&rows);
        rows_free(&expected);
    }
    site_sums_free(&sums);
    analysis_destroy(analysis);
}

static void every_table_agrees_with_the_accounts(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile *old = random_profile(seed), *new = random_profile(seed + SEEDS);
        assert_answers(analyse(old, NULL, (struct analysis_options){0}), old, 1, NULL);
        assert_site_sums_match_rows(old);
        assert_answers(analyse(old, new, (struct analysis_options){0}), old, 1, new);
        assert_answers(analyse(old, new, (struct analysis_options){.diff = true}), old, -1, new);
        profile_free(old);
        profile_free(new);
    }
}

static void moved_code_does_not_differ(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile *old = random_profile(seed), *new = random_profile(seed);
        /* Frames without names match only within one build. */
        for (uint32_t id = 1; id < new->location_count; id++) {
            if (!old->locations[id].function) {
                old->locations[id].function = old->process.program;
                new->locations[id].function = new->process.program;
            }
            new->locations[id].line += new->locations[id].line ? seed : 0;
        }
        new->modules[1].file_bytes++;
        struct analysis *diff = analyse(old, new, (struct analysis_options){.diff = true});
        for (enum view_id view = 0; view < VIEW_COUNT; view++) {
            struct rows rows = rows_of(diff, view, GROUPING_STACK, 0);
            assert_int_equal(rows.count, 0);
            rows_free(&rows);
        }
        analysis_destroy(diff);
        profile_free(old);
        profile_free(new);
    }
}

static void assert_written(const struct analysis *analysis, const struct report_options *options)
{
    for (const struct report_format *format = report_formats; format->name; format++) {
        struct error error;
        char *output;
        size_t bytes;
        FILE *stream = open_memstream(&output, &bytes);
        assert_int_equal(report_write(stream, format, analysis, options, &error), 0);
        fclose(stream);
        if (format->write == report_write_json) {
            json_t *parsed = json_loads(output, JSON_REJECT_DUPLICATES, NULL);
            assert_non_null(json_object_get(parsed, "groups"));
            json_decref(parsed);
        }
        free(output);
    }
}

static void every_view_and_grouping_can_be_written(void **state)
{
    (void)state;
    struct profile *old = random_profile(1), *new = random_profile(2);
    struct analysis *analyses[] = {
        analyse(old, NULL, (struct analysis_options){0}),
        analyse(old, new, (struct analysis_options){.thread = "t1"}),
        analyse(old, new, (struct analysis_options){.diff = true}),
    };
    for (size_t i = 0; i < 3; i++) {
        for (int pair = 0; pair < VIEW_COUNT * GROUPING_COUNT; pair++)
            assert_written(analyses[i], &(struct report_options){
                                            .view = pair % VIEW_COUNT,
                                            .grouping = pair / VIEW_COUNT,
                                            .view_given = true,
                                            .grouping_given = true,
                                            .row_limit = 5,
                                            .style = {pair % 2, pair},
                                        });
        analysis_destroy(analyses[i]);
    }
    profile_free(old);
    profile_free(new);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_table_agrees_with_the_accounts),
        cmocka_unit_test(moved_code_does_not_differ),
        cmocka_unit_test(every_view_and_grouping_can_be_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
