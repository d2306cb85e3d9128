#include "runtime/api/image.h"

#include "runtime/api/scratch.h"
#include "runtime/tracker/resident.h"
#include "runtime/tracker/threads.h"

#include <errno.h>
#include <string.h>
#include <time.h>

void *image_add(struct image *image, enum format_chunk_type type, uint32_t record_bytes,
                uint32_t count)
{
    /* Text gets a NUL after its end, and padding to a whole word. */
    void *records = scratch_allocate((size_t)count * record_bytes + sizeof(uint64_t));
    if (records)
        image->tables[type] = (struct image_table){records, count, record_bytes};
    return records;
}

/* Copies whole words in ascending order, so that a publishing field is read before its record. */
static void copy_words(void *to, const void *from, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        ((uint64_t *)to)[i] = LOAD_ACQUIRE(((const uint64_t *)from)[i]);
}

static bool copy_table(struct image *image, const struct table *table)
{
    /* Records that are not published yet are zero. Some tables are used without being counted. */
    uint32_t count = LOAD_ACQUIRE(table->usable);
    if (!count)
        return true;
    size_t bytes = table->record_bytes;
    char *records = image_add(image, table->type, table->record_bytes, count);
    for (uint32_t id = 0; records && id < count; id++) {
        if (bytes == 1)
            records[id] = LOAD_ACQUIRE(*TABLE_AT(*table, const char, id));
        else
            copy_words(records + id * bytes, table_at(table, id, bytes), bytes);
    }
    return records;
}

static bool copy_tables(struct image *image, const struct table *const *tables)
{
    while (*tables && copy_table(image, *tables))
        tables++;
    return !*tables;
}

void image_copy_process(struct image *image, struct tracker *tracker)
{
    struct format_process *process = &image->process;
    if (LOAD(tracker->process->flags) & FORMAT_REPORTED_ONLY)
        threads_refresh_all_names(tracker);
    resident_measure_own_bytes(tracker);
    copy_words(process, tracker->process, sizeof *process);
    process->flags |= FORMAT_SNAPSHOT;
    process->block_table_address = 0;
    process->last_seen_ns = sys_clock_ns(CLOCK_MONOTONIC) - process->start_monotonic_ns + 1;
}

/* A reading whose time has changed since was rewritten while it or its levels were copied. */
static void drop_torn_readings(struct image *image, const struct history *history)
{
    struct format_reading *readings = image->tables[FORMAT_CHUNK_READINGS].records;
    for (uint32_t id = 1; id < IMAGE_COUNT(image, READINGS); id++) {
        const struct format_reading *original =
            TABLE_AT(history->readings, struct format_reading, id);
        if (readings[id].time_ns != LOAD_ACQUIRE(original->time_ns))
            readings[id].time_ns = 0;
    }
}

bool image_copy_figures(struct image *image, const struct tracker *tracker)
{
    const struct history *history = &tracker->history;
    const struct table *tables[] = {
        &history->readings,        &history->levels,          &tracker->lives.records,
        &tracker->totals,          &tracker->pools,           &tracker->shapes.baselines,
        &tracker->baselines,       &tracker->releases,        &tracker->sums,
        &tracker->variances,       &tracker->shapes.counters, &tracker->accounts,
        &tracker->threads.records, &tracker->labels,          NULL};
    bool is_whole = copy_tables(image, tables);
    drop_torn_readings(image, history);
    /* Accounts that were added after the sums were copied have none. */
    if (IMAGE_COUNT(image, ACCOUNTS) > IMAGE_COUNT(image, SUMS))
        IMAGE_COUNT(image, ACCOUNTS) = IMAGE_COUNT(image, SUMS);
    return is_whole;
}

bool image_copy_stacks(struct image *image, const struct tracker *tracker)
{
    const struct table *tables[] = {&tracker->nodes, &tracker->frames, &tracker->modules,
                                    &tracker->text, NULL};
    return copy_tables(image, tables);
}

int image_write_bytes(int fd, const void *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        long written = SYS_CALL(write, fd, (const char *)bytes + done, count - done);
        if (written <= 0 && written != -EINTR)
            return written ? (int)written : -EIO;
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

static uint64_t chunk_bytes(struct image_table table)
{
    uint64_t record_bytes = ((uint64_t)table.count * table.record_bytes + 7) & ~7ULL;
    return table.count ? sizeof(struct format_chunk) + record_bytes : 0;
}

static int write_chunk(int fd, uint32_t type, struct image_table table)
{
    struct format_chunk chunk = {.type = type,
                                 .record_bytes = table.record_bytes,
                                 .chunk_bytes = chunk_bytes(table),
                                 .record_count = table.count};
    int result = image_write_bytes(fd, &chunk, sizeof chunk);
    return result ? result : image_write_bytes(fd, table.records, chunk.chunk_bytes - sizeof chunk);
}

int image_write(const struct image *image, int fd)
{
    struct image_table tables[FORMAT_CHUNK_LAST_UNFINISHED + 1];
    memcpy(tables, image->tables, sizeof tables);
    tables[FORMAT_CHUNK_PROCESS] =
        (struct image_table){(void *)&image->process, 1, sizeof image->process};
    struct format_header header = {.version = FORMAT_VERSION,
                                   .first_chunk_offset = sizeof header,
                                   .used_bytes = sizeof header};
    memcpy(header.magic, FORMAT_MAGIC, sizeof header.magic);
    for (uint32_t type = 0; type <= FORMAT_CHUNK_LAST_UNFINISHED; type++)
        header.used_bytes += chunk_bytes(tables[type]);

    int result = image_write_bytes(fd, &header, sizeof header);
    for (uint32_t type = 0; result == 0 && type <= FORMAT_CHUNK_LAST_UNFINISHED; type++)
        result = tables[type].count ? write_chunk(fd, type, tables[type]) : 0;
    return result;
}

void image_free(struct image *image)
{
    for (uint32_t type = 0; type <= FORMAT_CHUNK_LAST_UNFINISHED; type++)
        scratch_free(image->tables[type].records);
}
