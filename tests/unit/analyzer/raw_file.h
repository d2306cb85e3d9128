/* Builds unfinished profile files as the runtime lays them out. */
#pragma once

#include "../unit.h"

#include "analyzer/profile/read/reader.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RAW_FILE_BYTES = 16 << 20, RAW_TEXT_BYTES = 1024, ONE = FORMAT_ONE_BLOCK };

/* A mapped file with a sparse lead, so a test can change it in place between reads. */
struct raw_file {
    int descriptor;
    struct format_header *header;
    struct format_process *process;
    struct format_chunk *text;
};

static inline struct format_chunk *raw_chunk_of(void *records)
{
    return (struct format_chunk *)records - 1;
}

/* Returns the chunk's first record. */
static inline void *raw_add_chunk(struct raw_file *file, uint32_t type, uint32_t record_bytes,
                                  uint32_t first_index, uint32_t count)
{
    struct format_chunk *chunk = (void *)((char *)file->header + file->header->used_bytes);
    *chunk = (struct format_chunk){
        .type = type,
        .record_bytes = record_bytes,
        .chunk_bytes = sizeof *chunk + ((uint64_t)record_bytes * count + 63) / 64 * 64,
        .first_index = first_index,
        .record_count = count,
    };
    __atomic_store_n(&file->header->used_bytes, file->header->used_bytes + chunk->chunk_bytes,
                     __ATOMIC_RELEASE);
    return chunk + 1;
}

#define RAW_TABLE(file, type, record, count)                                                       \
    raw_add_chunk(file, FORMAT_CHUNK_##type, sizeof(struct format_##record), 0, count)

static inline uint32_t raw_add_text(struct raw_file *file, const char *string)
{
    uint32_t id = file->text->record_count;
    memcpy((char *)(file->text + 1) + id, string, strlen(string) + 1);
    file->text->record_count += strlen(string) + 1;
    return id;
}

static inline struct raw_file raw_create(enum format_mode mode)
{
    struct raw_file file = {.descriptor = memfd_create("test", MFD_CLOEXEC)};
    assert_int_equal(ftruncate(file.descriptor, RAW_FILE_BYTES), 0);
    file.header =
        mmap(NULL, RAW_FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor, 0);
    assert_ptr_not_equal(file.header, MAP_FAILED);
    *file.header = (struct format_header){.magic = FORMAT_MAGIC,
                                          .version = FORMAT_VERSION,
                                          .first_chunk_offset = sizeof *file.header,
                                          .used_bytes = sizeof *file.header,
                                          .run_id = 77};
    file.process = RAW_TABLE(&file, PROCESS, process, 1);
    file.text = raw_chunk_of(raw_add_chunk(&file, FORMAT_CHUNK_TEXT, 1, 0, RAW_TEXT_BYTES));
    file.text->record_count = 1;
    *file.process = (struct format_process){.pid = 4242,
                                            .parent_pid = 1,
                                            .mode = mode,
                                            .state = FORMAT_STATE_EXITED,
                                            .command_bytes = sizeof "./app" + sizeof "-v",
                                            .last_seen_ns = 5000};
    file.process->program = raw_add_text(&file, "app");
    file.process->command = raw_add_text(&file, "./app");
    raw_add_text(&file, "-v");
    return file;
}

static inline void raw_close(struct raw_file *file)
{
    munmap(file->header, RAW_FILE_BYTES);
    close(file->descriptor);
}

static inline struct profile *read_or_fail(int descriptor)
{
    struct profile *profile;
    struct error error;
    if (profile_read_descriptor(descriptor, "test.tally", &profile, &error))
        fail_msg("%s", error.message);
    return profile;
}

static inline void assert_refused(int descriptor, int code, const char *phrase)
{
    struct profile *profile;
    struct error error = {""};
    int result = profile_read_descriptor(descriptor, "test.tally", &profile, &error);
    if (result != -code || !strstr(error.message, phrase) || !strstr(error.message, "test.tally"))
        fail_msg("expected \"%s\", got %d: %s", phrase, result, error.message);
    assert_null(profile);
}

/* A file that uses every table. Two threads, whose record 2 is unused, hold 700 bytes in two
 * stacks, after a peak of 1000. */
struct sample {
    struct raw_file file;
    struct format_module *modules;
    struct format_frame *frames;
    struct format_node *nodes;
    struct format_thread *threads;
    struct format_label *labels;
    struct format_account *accounts;
    struct format_sums *sums;
    struct format_variances *variances;
    struct format_total *totals;
    struct format_series *series;
    struct format_point *points;
    struct format_pool *pools;
    struct format_lost *lost;
};

static inline void sample_add_stacks(struct sample *sample)
{
    struct raw_file *file = &sample->file;
    sample->modules = RAW_TABLE(file, MODULES, module, 2);
    sample->modules[1] = (struct format_module){.path = raw_add_text(file, "/nowhere/app"),
                                                .build_id_bytes = 3,
                                                .build_id = {1, 2, 3},
                                                .load_bias = 0x7000};
    sample->frames = RAW_TABLE(file, FRAMES, frame, 4);
    sample->frames[1] = (struct format_frame){.address = 0x1100, .module = 1};
    sample->frames[3] = (struct format_frame){.address = 0x1200, .module = 1};
    sample->nodes = RAW_TABLE(file, NODES, node, 8);
    sample->nodes[4] = (struct format_node){FORMAT_ROOT_COMPLETE, 1};
    sample->nodes[6] = (struct format_node){4, 3};
}

static inline void sample_add_accounts(struct sample *sample)
{
    struct raw_file *file = &sample->file;
    file->process->peak_bytes = 1000;
    file->process->peak_number = 9;
    sample->threads = RAW_TABLE(file, THREADS, thread, 4);
    sample->threads[1] = (struct format_thread){.state = FORMAT_THREAD_RUNNING,
                                                .tid = 4242,
                                                .name = "main",
                                                .kept_bytes = 900,
                                                .freed_blocks = 1 * ONE,
                                                .allocated_bytes = 1200,
                                                .allocated_blocks = 6 * ONE,
                                                .temporary_blocks = 1 * ONE,
                                                .peak_bytes = 900,
                                                .remote_freed_bytes = 400,
                                                .remote_freed_blocks = 2 * ONE};
    sample->threads[3] = (struct format_thread){.state = FORMAT_THREAD_EXITED,
                                                .tid = 4243,
                                                .name = "sixteen letters!",
                                                .kept_bytes = 200,
                                                .allocated_bytes = 200,
                                                .allocated_blocks = 1 * ONE};
    sample->labels = RAW_TABLE(file, LABELS, label, 2);
    sample->labels[1].name = raw_add_text(file, "cache");

    sample->accounts = RAW_TABLE(file, ACCOUNTS, account, 7);
    sample->sums = RAW_TABLE(file, SUMS, sums, 7);
    sample->accounts[1] = (struct format_account){4, 2, 0, FORMAT_ACCOUNT_HEAP}; /* Empty. */
    sample->accounts[2] = (struct format_account){0, 1, 1, FORMAT_ACCOUNT_LABEL};
    sample->accounts[3] = (struct format_account){6, 1, 1, FORMAT_ACCOUNT_HEAP};
    sample->sums[2] = sample->sums[3] =
        (struct format_sums){500, 3 * ONE, 900, 800, 9, 1200, 6 * ONE, 1 * ONE};
    sample->accounts[5] = (struct format_account){0, 3, 1, FORMAT_ACCOUNT_LABEL};
    sample->accounts[6] = (struct format_account){4, 3, 1, FORMAT_ACCOUNT_HEAP};
    sample->sums[5] = sample->sums[6] = (struct format_sums){200, ONE, 200, 11, 8, 200, ONE, 0};
    sample->variances = RAW_TABLE(file, VARIANCES, variances, 7);
    sample->variances[2] = sample->variances[3] = (struct format_variances){1, 2, 3, 4, 5, 6};
    sample->variances[5] = sample->variances[6] =
        (struct format_variances){10, -1e-9, 30, 40, 50, 60};
}

static inline void sample_add_the_rest(struct sample *sample)
{
    struct raw_file *file = &sample->file;
    sample->totals = RAW_TABLE(file, TOTALS, total, 3);
    sample->totals[1] = (struct format_total){
        .subject = 6, .kind = FORMAT_ACCOUNT_HEAP, .live_bytes = 16384, .max_bytes = 32768};
    sample->totals[2] =
        (struct format_total){.subject = 1, .kind = FORMAT_ACCOUNT_LABEL, .max_bytes = 1050};
    sample->series = RAW_TABLE(file, SERIES, series, 3);
    sample->series[2] = (struct format_series){.node = 6, .since_ns = 1500};
    sample->points = RAW_TABLE(file, POINTS, point, 4);
    sample->points[1] = (struct format_point){2000, 1000, 8192, 1100, 5 * ONE, {[2] = 2}};
    sample->points[3] = (struct format_point){1000, 300, 4096, 300, ONE, {[2] = 99}};
    sample->pools = RAW_TABLE(file, POOLS, pool, 3);
    sample->pools[2] = (struct format_pool){
        .name = raw_add_text(file, "arena"), .node = 4, .live_bytes = 64, .live_blocks = 2};
    sample->lost = RAW_TABLE(file, LOST, lost, 2);
    sample->lost[1] = (struct format_lost){.account = 6, .bytes = 200, .blocks = 1};
}

static inline struct sample sample_create(enum format_mode mode)
{
    struct sample sample = {.file = raw_create(mode)};
    sample_add_stacks(&sample);
    sample_add_accounts(&sample);
    sample_add_the_rest(&sample);
    return sample;
}
