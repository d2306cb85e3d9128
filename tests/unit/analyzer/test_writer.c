#include "raw_file.h"

#include "analyzer/profile/columns/schema.h"
#include "analyzer/profile/write/writer.h"
#include "analyzer/symbols/resolve/symbolizer.h"
#include "analyzer/util/string_pool.h"

#include <errno.h>
#include <stdlib.h>
#include <zlib.h>

static struct profile *named_sample(enum format_mode mode)
{
    struct sample sample = sample_create(mode);
    struct profile *profile = read_or_fail(sample.file.descriptor);
    raw_close(&sample.file);
    struct symbolizer *symbolizer;
    struct error error;
    assert_int_equal(symbolizer_create(NULL, &symbolizer, &error), 0);
    assert_int_equal(symbolizer_name_frames(symbolizer, profile, 0, &error), 0);
    symbolizer_free(symbolizer);
    profile->locations[1] =
        (struct profile_location){string_pool_add(profile->strings, "a\n\xff"),
                                  string_pool_add(profile->strings, ""), 7, true};
    profile->process.exit_code = -1;
    profile->process.exit_signal = 9;
    return profile;
}

struct bytes {
    char *data;
    size_t count;
};

static struct bytes finish(const struct profile *profile)
{
    struct bytes file;
    struct error error;
    FILE *stream = open_memstream(&file.data, &file.count);
    assert_int_equal(profile_write_stream(profile, stream, &error), 0);
    assert_int_equal(fclose(stream), 0);
    return file;
}

static int store(struct bytes file)
{
    int descriptor = memfd_create("finished", MFD_CLOEXEC);
    assert_int_equal(write(descriptor, file.data, file.count), file.count);
    return descriptor;
}

static struct profile *load(struct bytes file)
{
    int descriptor = store(file);
    struct profile *profile = read_or_fail(descriptor);
    close(descriptor);
    return profile;
}

/* For types without pointers or padding. */
#define ASSERT_SAME_ROWS(rows, count)                                                              \
    do {                                                                                           \
        assert_int_equal(before->count, after->count);                                             \
        assert_memory_equal(before->rows, after->rows, before->count * sizeof *before->rows);      \
    } while (0)

#define ASSERT_SAME(field) assert_memory_equal(&before->field, &after->field, sizeof before->field)

static void a_finished_profile_holds_the_same(void **state)
{
    (void)state;
    for (enum format_mode mode = FORMAT_MODE_EXACT; mode <= FORMAT_MODE_SAMPLE; mode++) {
        struct profile *before = named_sample(mode);
        struct bytes file = finish(before);
        struct profile *after = load(file);
        assert_true(after->finished && after->has_names);
        ASSERT_SAME_ROWS(nodes, node_count);
        for (uint32_t id = 0; id < before->account_count; id++)
            before->accounts[id].runtime_id = 0;
        ASSERT_SAME_ROWS(accounts, account_count);
        ASSERT_SAME_ROWS(stack_maxima, stack_maximum_count);
        ASSERT_SAME_ROWS(history.points, history.point_count);
        ASSERT_SAME_ROWS(history.levels, history.level_count);
        if (mode == FORMAT_MODE_EXACT)
            assert_null(after->account_variances);
        else
            ASSERT_SAME_ROWS(account_variances, account_count);
        ASSERT_SAME(totals);
        ASSERT_SAME(process.run_id);
        ASSERT_SAME(process.exit_code);
        ASSERT_SAME(process.exit_signal);
        ASSERT_SAME(modules[1].build_id);
        ASSERT_SAME(frames[3].address);
        ASSERT_SAME(threads[2].figures);
        ASSERT_SAME(labels[1].figures);
        ASSERT_SAME(pools[1].figures);
        ASSERT_SAME(lost[1].blocks);
        assert_string_equal(after->process.arguments[0], "./app");
        assert_string_equal(after->locations[1].function, "a\n\xff");
        assert_string_equal(after->locations[1].file, "");
        assert_true(after->locations[1].inlined);
        assert_null(after->locations[2].function);
        assert_string_equal(after->warnings[0], before->warnings[0]);

        struct bytes again = finish(after);
        assert_int_equal(again.count, file.count);
        assert_memory_equal(again.data, file.data, file.count);
        free(again.data);
        free(file.data);
        profile_free(after);
        profile_free(before);
    }
}

static void replace_accounts(struct profile *profile, uint32_t count, unsigned most_bits)
{
    uint64_t seed = count;
    free(profile->accounts);
    profile->accounts = calloc(count, sizeof *profile->accounts);
    profile->account_count = count;
    for (uint32_t id = 1; id < count; id++) {
        uint64_t bound = (uint64_t)1 << random_below(&seed, most_bits + 1);
        profile->accounts[id] = (struct profile_account){
            .node = random_below(&seed, bound) % 2 ? 4 : 6,
            .thread = 1,
            .figures = {.live_bytes = (int64_t)random_below(&seed, bound),
                        .live_blocks = (int64_t)random_below(&seed, bound) / ONE * ONE}};
    }
}

/* With 0 bits every row is the same, and the chunks need their padding. */
static void tables_of_any_length_and_regularity_come_back(void **state)
{
    (void)state;
    static const uint32_t counts[] = {FINISHED_CHUNK_ROWS, FINISHED_CHUNK_ROWS + 1,
                                      FINISHED_CHUNK_ROWS + 2, 30000};
    for (size_t i = 0; i < 2 * sizeof counts / sizeof *counts; i++) {
        struct profile *before = named_sample(FORMAT_MODE_EXACT);
        replace_accounts(before, counts[i / 2], i % 2 ? 46 : 0);
        struct bytes file = finish(before);
        struct profile *after = load(file);
        ASSERT_SAME_ROWS(accounts, account_count);
        free(file.data);
        profile_free(after);
        profile_free(before);
    }
}

static void no_flipped_bit_changes_a_figure(void **state)
{
    (void)state;
    struct profile *profile = named_sample(FORMAT_MODE_SAMPLE);
    struct bytes file = finish(profile);
    profile_free(profile);
    int descriptor = store(file);
    for (size_t at = 0; at < file.count; at++) {
        char flipped = (char)(file.data[at] ^ 1 << at % 7);
        assert_int_equal(pwrite(descriptor, &flipped, 1, (off_t)at), 1);
        struct error error;
        if (profile_read_descriptor(descriptor, "test", &profile, &error) == 0) {
            struct bytes again = finish(profile);
            assert_memory_equal(again.data, file.data, file.count);
            free(again.data);
            profile_free(profile);
        }
        assert_int_equal(pwrite(descriptor, file.data + at, 1, (off_t)at), 1);
    }
    close(descriptor);
    free(file.data);
}

/* Puts a chunk before the end, as a later or a hostile writer might. */
static struct bytes with_chunk(struct bytes file, struct format_chunk chunk, const char *payload)
{
    struct bytes changed = {malloc(file.count + chunk.chunk_bytes), file.count + chunk.chunk_bytes};
    char *next = mempcpy(changed.data, file.data, file.count - sizeof chunk);
    next = mempcpy(mempcpy(next, &chunk, sizeof chunk), payload, chunk.chunk_bytes - sizeof chunk);
    ((struct format_header *)changed.data)->used_bytes = changed.count;
    uLong checksum = crc32(0, (Bytef *)changed.data, sizeof(struct format_header));
    for (char *at = changed.data + sizeof(struct format_header); at < next;
         at += chunk.chunk_bytes) {
        memcpy(&chunk, at, sizeof chunk);
        checksum = crc32(checksum, (Bytef *)at, sizeof chunk);
    }
    struct format_chunk end = {
        .type = FINISHED_CHUNK_END, .chunk_bytes = sizeof end, .first_index = (uint32_t)checksum};
    memcpy(next, &end, sizeof end);
    return changed;
}

static void assert_chunk_refused(struct bytes file, struct format_chunk chunk, const char *payload,
                                 const char *phrase)
{
    struct bytes changed = with_chunk(file, chunk, payload);
    int descriptor = store(changed);
    assert_refused(descriptor, EBADMSG, phrase);
    close(descriptor);
    free(changed.data);
}

static void unknown_chunks_are_skipped_and_bombs_refused(void **state)
{
    (void)state;
    struct profile *profile = named_sample(FORMAT_MODE_EXACT);
    struct bytes file = finish(profile);
    profile_free(profile);
    /* A zstd frame that promises a terabyte, and holds one block of repeated bytes. */
    static const char bomb[] = "\x28\xb5\x2f\xfd\xc0\x58\0\0\0\0\0\1\0\0\x03\x00\x10x";
    struct format_chunk chunk = {.type = 9999, .chunk_bytes = sizeof chunk + sizeof bomb};
    struct bytes changed = with_chunk(file, chunk, bomb);
    profile = load(changed);
    assert_int_equal(profile->totals.live_bytes, 700);
    profile_free(profile);
    free(changed.data);

    chunk.type = FINISHED_CHUNK_WARNINGS;
    chunk.record_bytes = chunk.first_index = chunk.record_count = 1;
    assert_chunk_refused(file, chunk, bomb, "unpacks to more than the limit");
    chunk.record_count = FINISHED_CHUNK_ROWS;
    assert_chunk_refused(file, chunk, bomb, "claims rows");
    free(file.data);
}

static void a_peek_reads_the_process(void **state)
{
    (void)state;
    struct profile *profile = named_sample(FORMAT_MODE_COUNT);
    struct bytes file = finish(profile);
    int descriptor = store(file);
    struct profile_peek peek;
    struct error error;
    assert_int_equal(profile_peek_descriptor(descriptor, "test", &peek, &error), 0);
    assert_true(peek.finished && !peek.locked && peek.mode == FORMAT_MODE_COUNT);
    assert_true(peek.run_id == 77 && peek.pid == 4242 && peek.peak_bytes == 1000);
    assert_string_equal(peek.program, "app");
    close(descriptor);
    free(file.data);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finished_profile_holds_the_same),
        cmocka_unit_test(tables_of_any_length_and_regularity_come_back),
        cmocka_unit_test(no_flipped_bit_changes_a_figure),
        cmocka_unit_test(unknown_chunks_are_skipped_and_bombs_refused),
        cmocka_unit_test(a_peek_reads_the_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
