#include "raw_file.h"

#include "analyzer/profile/model/limits.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>

static void figures_follow_from_threads_and_accounts(void **state)
{
    (void)state;
    struct sample sample = sample_create(FORMAT_MODE_EXACT);
    struct profile *profile = read_or_fail(sample.file.descriptor);
    struct profile_figures totals = {700, 4 * ONE, 1000, 1000, 1400, 7 * ONE, ONE};
    assert_memory_equal(&profile->totals, &totals, sizeof totals);
    assert_int_equal(profile->process.run_id, 77);
    assert_int_equal(profile->process.argument_count, 2);
    assert_string_equal(profile->process.arguments[1], "-v");
    assert_null(profile->account_variances);

    assert_int_equal(profile->thread_count, 3);
    assert_string_equal(profile->threads[2].name, "sixteen letters!");
    assert_int_equal(profile->threads[1].figures.bytes_at_peak, 800);
    assert_int_equal(profile->threads[2].figures.max_bytes, 200);

    assert_int_equal(profile->account_count, 3);
    assert_int_equal(profile->accounts[1].figures.bytes_at_peak, 800);
    assert_int_equal(profile->accounts[2].figures.bytes_at_peak, 200);
    assert_int_equal(profile->accounts[2].thread, 2);
    assert_int_equal(profile->lost[1].account, 2);
    assert_int_equal(profile->lost[1].blocks, ONE);
    assert_int_equal(profile->stack_maximum_count, 2);
    assert_int_equal(profile->stack_maxima[1].max_bytes, 32768);

    struct profile_figures label = {700, 4 * ONE, 1000, 1050, 1400, 7 * ONE, ONE};
    assert_memory_equal(&profile->labels[1].figures, &label, sizeof label);
    assert_int_equal(profile->pool_count, 2);
    assert_string_equal(profile->pools[1].name, "arena");
    assert_int_equal(profile->pools[1].figures.live_blocks, 2 * ONE);
    profile_free(profile);
    raw_close(&sample.file);
}

static void history_is_sorted_and_ends_in_the_present(void **state)
{
    (void)state;
    struct sample sample = sample_create(FORMAT_MODE_EXACT);
    struct profile *profile = read_or_fail(sample.file.descriptor);
    const int64_t points[][5] = {{1000, 300, 4096, 300, ONE},
                                 {2000, 1000, 8192, 1100, 5 * ONE},
                                 {5000, 700, 0, 1400, 7 * ONE}};
    const int64_t live_bytes[] = {0, 32768, 16384};
    assert_int_equal(profile->history.point_count, 3);
    for (int i = 0; i < 3; i++) {
        const struct profile_point *point = &profile->history.points[i];
        assert_memory_equal(point, points[i], sizeof points[i]);
        assert_int_equal(point->level_count, i > 0);
        if (i)
            assert_int_equal(profile->history.levels[point->first_level].bytes, live_bytes[i]);
    }
    profile_free(profile);
    raw_close(&sample.file);
}

static void the_present_is_the_peak_when_it_is_higher(void **state)
{
    (void)state;
    struct sample sample = sample_create(FORMAT_MODE_EXACT);
    sample.threads[1].peak_bytes = sample.file.process->peak_bytes = 600;
    struct profile *profile = read_or_fail(sample.file.descriptor);
    assert_int_equal(profile->totals.max_bytes, 700);
    assert_int_equal(profile->accounts[1].figures.bytes_at_peak, 500);
    assert_int_equal(profile->process.peak_ns, 5000);
    profile_free(profile);

    sample.threads[1].peak_bytes = 900;
    profile = read_or_fail(sample.file.descriptor);
    assert_int_equal(profile->totals.max_bytes, 900);
    profile_free(profile);
    raw_close(&sample.file);
}

static void counts_that_outgrow_fixed_point_leave_the_rest_readable(void **state)
{
    (void)state;
    struct sample sample = sample_create(FORMAT_MODE_COUNT);
    sample.threads[1].allocated_blocks = sample.sums[3].allocated_blocks = INT64_MIN + 6 * ONE;
    sample.threads[1].freed_blocks = INT64_MIN + ONE;
    struct profile *profile = read_or_fail(sample.file.descriptor);
    assert_int_equal(profile->process.gaps, FORMAT_GAP_DROPPED);
    assert_int_equal(profile->totals.live_blocks, 4 * ONE);
    assert_true(profile->accounts[1].figures.allocated_blocks > LIMIT_FIGURE / 2);
    profile_free(profile);
    raw_close(&sample.file);
}

static void only_estimates_have_variances(void **state)
{
    (void)state;
    const struct format_variances none = {0}, at_peak = {.bytes_at_peak = 3};
    const struct format_variances summed = {11, 2, 13, 44, 55, 6};
    struct sample sample = sample_create(FORMAT_MODE_COUNT);
    struct profile *profile = read_or_fail(sample.file.descriptor);
    assert_memory_equal(&profile->total_variances, &none, sizeof none);
    assert_memory_equal(&profile->labels[1].variances, &none, sizeof none);
    assert_memory_equal(&profile->threads[1].variances, &at_peak, sizeof at_peak);
    assert_true(profile->account_variances[2].allocated_bytes == 40);
    profile_free(profile);

    sample.file.process->mode = FORMAT_MODE_SAMPLE;
    profile = read_or_fail(sample.file.descriptor);
    assert_memory_equal(&profile->total_variances, &summed, sizeof summed);
    assert_memory_equal(&profile->labels[1].variances, &summed, sizeof summed);
    profile_free(profile);
    raw_close(&sample.file);
}

static struct profile_peek peek_at(int descriptor)
{
    struct profile_peek peek;
    struct error error;
    assert_int_equal(profile_peek_descriptor(descriptor, "test", &peek, &error), 0);
    return peek;
}

static void the_lock_tells_running_from_killed(void **state)
{
    (void)state;
    struct sample sample = sample_create(FORMAT_MODE_EXACT);
    int descriptor = sample.file.descriptor;
    sample.file.process->state = FORMAT_STATE_RUNNING;
    assert_int_equal(peek_at(descriptor).state, FORMAT_STATE_KILLED);
    assert_string_equal(peek_at(descriptor).program, "app");

    /* As another reader does while it probes. */
    assert_int_equal(flock(descriptor, LOCK_SH), 0);
    assert_int_equal(peek_at(descriptor).state, FORMAT_STATE_KILLED);

    /* Reading through the writer's own descriptor must not cost it the lock. */
    assert_int_equal(flock(descriptor, LOCK_EX), 0);
    struct profile *profile = read_or_fail(descriptor);
    assert_int_equal(profile->process.state, FORMAT_STATE_RUNNING);
    assert_int_equal(profile->totals.live_bytes, 700);
    assert_true(peek_at(descriptor).locked);
    profile_free(profile);
    raw_close(&sample.file);
}

static void later_additions_are_skipped(void **state)
{
    (void)state;
    struct sample sample = sample_create(FORMAT_MODE_EXACT);
    memset(raw_add_chunk(&sample.file, 63, 5, 0, 10), 0xff, 50);
    struct longer_node {
        struct format_node node;
        uint64_t addition;
    } *nodes = raw_add_chunk(&sample.file, FORMAT_CHUNK_NODES, sizeof *nodes, 8, 2);
    nodes[0] = (struct longer_node){{6, 1}, UINT64_MAX};
    nodes[1] = (struct longer_node){{8, 3}, UINT64_MAX};
    struct profile *profile = read_or_fail(sample.file.descriptor);
    assert_int_equal(profile->node_count, 10);
    assert_int_equal(profile->nodes[9].parent, 8);
    profile_free(profile);
    raw_close(&sample.file);
}

#define ASSERT_REFUSED_WITH(field, value, code, phrase)                                            \
    do {                                                                                           \
        __typeof__(field) saved = (field);                                                         \
        (field) = (value);                                                                         \
        assert_refused(sample.file.descriptor, code, phrase);                                      \
        (field) = saved;                                                                           \
    } while (0)

static void damaged_layouts_are_refused(void **state)
{
    (void)state;
    struct sample sample = sample_create(FORMAT_MODE_EXACT);
    struct format_header *header = sample.file.header;
    struct format_chunk *nodes = raw_chunk_of(sample.nodes);
    ASSERT_REFUSED_WITH(header->magic[0], 'X', EINVAL, "not a heaptally profile");
    ASSERT_REFUSED_WITH(header->version, 2, ENOTSUP, "newer heaptally");
    ASSERT_REFUSED_WITH(header->flags, FORMAT_FINISHED, EBADMSG, "checksum");
    ASSERT_REFUSED_WITH(header->used_bytes, RAW_FILE_BYTES + 1, EBADMSG, "cut short");
    ASSERT_REFUSED_WITH(header->used_bytes, sizeof *header, EBADMSG, "wrong size");
    ASSERT_REFUSED_WITH(header->first_chunk_offset, 8, EBADMSG, "within its header");
    ASSERT_REFUSED_WITH(nodes->chunk_bytes, 0, EBADMSG, "wrong type or size");
    ASSERT_REFUSED_WITH(nodes->chunk_bytes, UINT64_MAX, EBADMSG, "wrong type or size");
    ASSERT_REFUSED_WITH(nodes->record_bytes, 4, EBADMSG, "do not fit");
    ASSERT_REFUSED_WITH(nodes->record_count, 9, EBADMSG, "do not fit");
    ASSERT_REFUSED_WITH(nodes->first_index, LIMIT_NODES / 2, EBADMSG, "do not fit");
    ASSERT_REFUSED_WITH(nodes->record_count, UINT32_MAX, EFBIG, "the limit is");
    ASSERT_REFUSED_WITH(raw_chunk_of(sample.pools)->type, FORMAT_CHUNK_SUMS, EBADMSG, "two chunks");
    ASSERT_REFUSED_WITH(raw_chunk_of(sample.sums)->type, 63, EBADMSG, "no sums");
    raw_close(&sample.file);
}

static void damaged_records_are_refused(void **state)
{
    (void)state;
    struct sample sample = sample_create(FORMAT_MODE_SAMPLE);
    ASSERT_REFUSED_WITH(sample.file.process->state, 9, EBADMSG, "mode or state");
    ASSERT_REFUSED_WITH(sample.file.process->peak_bytes, -1, EBADMSG, "impossible figures");
    ASSERT_REFUSED_WITH(sample.file.process->program, 5000, EBADMSG, "outside its text");
    ASSERT_REFUSED_WITH(sample.file.process->command_bytes, UINT32_MAX, EBADMSG, "outside");
    ASSERT_REFUSED_WITH(sample.modules[1].build_id_bytes, 33, EBADMSG, "a module");
    ASSERT_REFUSED_WITH(sample.frames[1].module, 2, EBADMSG, "a frame");
    ASSERT_REFUSED_WITH(sample.nodes[4].parent, 6, EBADMSG, "do not form a tree");
    ASSERT_REFUSED_WITH(sample.nodes[6].parent, 5, EBADMSG, "does not exist");
    ASSERT_REFUSED_WITH(sample.nodes[6].frame, 4, EBADMSG, "does not exist");
    ASSERT_REFUSED_WITH(sample.accounts[3].node, 7, EBADMSG, "an account");
    ASSERT_REFUSED_WITH(sample.accounts[3].thread, 4, EBADMSG, "unknown thread");
    ASSERT_REFUSED_WITH(sample.accounts[3].label, 2, EBADMSG, "unknown thread or label");
    ASSERT_REFUSED_WITH(sample.sums[3].live_bytes, INT64_MIN, EBADMSG, "impossible");
    ASSERT_REFUSED_WITH(sample.sums[3].allocated_bytes, LIMIT_FIGURE, EBADMSG, "an account");
    ASSERT_REFUSED_WITH(sample.variances[3].live_bytes, NAN, EBADMSG, "impossible");
    ASSERT_REFUSED_WITH(sample.threads[1].allocated_bytes, -1, EBADMSG, "a thread");
    ASSERT_REFUSED_WITH(sample.pools[2].live_blocks, INT64_MAX / 2, EBADMSG, "a pool");
    ASSERT_REFUSED_WITH(sample.lost[1].account, 7, EBADMSG, "no account");
    ASSERT_REFUSED_WITH(sample.series[2].node, 500, EBADMSG, "a series");
    raw_close(&sample.file);
}

static void stacks_may_be_as_deep_as_the_limit(void **state)
{
    (void)state;
    struct sample sample = sample_create(FORMAT_MODE_EXACT);
    struct format_node *nodes =
        raw_add_chunk(&sample.file, FORMAT_CHUNK_NODES, sizeof *nodes, 8, FORMAT_MAX_FRAMES);
    for (uint32_t i = 0; i < FORMAT_MAX_FRAMES; i++)
        nodes[i] = (struct format_node){i ? 7 + i : FORMAT_ROOT_TRUNCATED, 1};
    profile_free(read_or_fail(sample.file.descriptor));
    ASSERT_REFUSED_WITH(nodes[0].parent, 4, EFBIG, "frames in one stack");
    raw_close(&sample.file);
}

static void a_file_cut_anywhere_is_refused(void **state)
{
    (void)state;
    struct sample sample = sample_create(FORMAT_MODE_EXACT);
    for (off_t bytes = (off_t)sample.file.header->used_bytes - 1; bytes > 0; bytes -= 7) {
        assert_int_equal(ftruncate(sample.file.descriptor, bytes), 0);
        assert_refused(sample.file.descriptor, EBADMSG, "cut short");
    }
    assert_int_equal(ftruncate(sample.file.descriptor, 0), 0);
    assert_refused(sample.file.descriptor, ENODATA, "is empty");
    raw_close(&sample.file);
}

enum { GROWTH_ROUNDS = 3000 };

#define PUBLISH(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

/* Each round adds a frame, a node and an account, all in chunks of their own. */
static void *grow(void *context)
{
    struct sample *sample = context;
    struct raw_file *file = &sample->file;
    for (uint32_t i = 0; i < GROWTH_ROUNDS; i++) {
        struct format_frame *frame = raw_add_chunk(file, FORMAT_CHUNK_FRAMES, 16, 4 + i, 1);
        PUBLISH(frame->address, 0x2000 + i);
        uint64_t *node = raw_add_chunk(file, FORMAT_CHUNK_NODES, 8, 8 + i, 1);
        PUBLISH(*node, (uint64_t)(4 + i) << 32 | FORMAT_ROOT_COMPLETE);
        struct format_sums *sums = raw_add_chunk(file, FORMAT_CHUNK_SUMS, 64, 7 + i, 1);
        uint64_t *account = raw_add_chunk(file, FORMAT_CHUNK_ACCOUNTS, 16, 7 + i, 1);
        PUBLISH(*account, (uint64_t)1 << 32 | (8 + i));
        PUBLISH(sums->live_bytes, 1);
        usleep(10);
    }
    return NULL;
}

static void a_growing_file_is_always_whole(void **state)
{
    (void)state;
    struct sample sample = sample_create(FORMAT_MODE_EXACT);
    assert_int_equal(flock(sample.file.descriptor, LOCK_EX), 0);
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, grow, &sample), 0);
    for (uint32_t accounts = 0; accounts < 3 + GROWTH_ROUNDS;) {
        struct profile *profile = read_or_fail(sample.file.descriptor);
        assert_true(profile->account_count >= accounts);
        accounts = profile->account_count;
        profile_free(profile);
    }
    pthread_join(writer, NULL);
    raw_close(&sample.file);
}

enum { RACING_READS = 3000 };

struct race {
    struct sample sample;
    bool is_over;
};

/* The two values differ in every byte that a figure may use. */
static const int64_t flipped_bytes[] = {0x00ffffffffffffff, 0x0100000000000000};

static void *flip_a_figure(void *context)
{
    struct race *race = context;
    for (unsigned i = 0; !__atomic_load_n(&race->is_over, __ATOMIC_ACQUIRE); i++)
        PUBLISH(race->sample.sums[3].allocated_bytes, flipped_bytes[i % 2]);
    return NULL;
}

static void a_changing_figure_is_read_whole(void **state)
{
    (void)state;
    struct race race = {sample_create(FORMAT_MODE_EXACT), false};
    race.sample.sums[3].allocated_bytes = flipped_bytes[0];
    assert_int_equal(flock(race.sample.file.descriptor, LOCK_EX), 0);
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, flip_a_figure, &race), 0);
    for (int i = 0; i < RACING_READS; i++) {
        struct profile *profile = read_or_fail(race.sample.file.descriptor);
        assert_in_range(profile->accounts[1].figures.allocated_bytes, flipped_bytes[0],
                        flipped_bytes[1]);
        profile_free(profile);
    }
    PUBLISH(race.is_over, true);
    pthread_join(writer, NULL);
    raw_close(&race.sample.file);
}

static void *cut_and_restore(void *context)
{
    struct race *race = context;
    struct raw_file *file = &race->sample.file;
    size_t bytes = file->header->used_bytes;
    void *whole = memcpy(malloc(bytes), file->header, bytes);
    for (unsigned seed = 1; !__atomic_load_n(&race->is_over, __ATOMIC_ACQUIRE); usleep(30)) {
        assert_int_equal(ftruncate(file->descriptor, rand_r(&seed) % 2 * (rand_r(&seed) % bytes)),
                         0);
        usleep(1);
        assert_int_equal(pwrite(file->descriptor, whole, bytes, 0), bytes);
    }
    free(whole);
    return NULL;
}

static void a_file_cut_under_its_reader_is_refused_or_read(void **state)
{
    (void)state;
    struct race race = {sample_create(FORMAT_MODE_EXACT), false};
    assert_int_equal(flock(race.sample.file.descriptor, LOCK_EX), 0);
    pthread_t cutter;
    assert_int_equal(pthread_create(&cutter, NULL, cut_and_restore, &race), 0);
    for (int read = 0, refused = 0; read < 20 || refused < RACING_READS / 10;) {
        struct profile *profile;
        struct error error;
        int result = profile_read_descriptor(race.sample.file.descriptor, "", &profile, &error);
        assert_true(result == 0 || result == -EBADMSG || result == -ENODATA);
        read += result == 0;
        refused += result != 0;
        profile_free(profile);
    }
    PUBLISH(race.is_over, true);
    pthread_join(cutter, NULL);
    raw_close(&race.sample.file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_follow_from_threads_and_accounts),
        cmocka_unit_test(history_is_sorted_and_ends_in_the_present),
        cmocka_unit_test(the_present_is_the_peak_when_it_is_higher),
        cmocka_unit_test(counts_that_outgrow_fixed_point_leave_the_rest_readable),
        cmocka_unit_test(only_estimates_have_variances),
        cmocka_unit_test(the_lock_tells_running_from_killed),
        cmocka_unit_test(later_additions_are_skipped),
        cmocka_unit_test(damaged_layouts_are_refused),
        cmocka_unit_test(damaged_records_are_refused),
        cmocka_unit_test(stacks_may_be_as_deep_as_the_limit),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(a_growing_file_is_always_whole),
        cmocka_unit_test(a_changing_figure_is_read_whole),
        cmocka_unit_test(a_file_cut_under_its_reader_is_refused_or_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
