#include "analyzer/profile/read/table.h"

#include "analyzer/profile/model/limits.h"
#include "shared/format/shapes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Small enough that copied records are still in the cache when they are checked. */
enum { LOAD_STEP_BYTES = 128 << 10 };

/* A first word changes once or twice as its record is published, so this is ample. */
enum { MOST_COPIES = 6 };

static const struct table_kind {
    const char *name;
    uint32_t record_bytes;
    uint32_t limit;
} kinds[] = {
    [FORMAT_CHUNK_PROCESS] = {"processes", sizeof(struct format_process), 1},
    [FORMAT_CHUNK_TEXT] = {"bytes of text", 1, LIMIT_TEXT_BYTES},
    [FORMAT_CHUNK_MODULES] = {"modules", sizeof(struct format_module), LIMIT_MODULES},
    [FORMAT_CHUNK_FRAMES] = {"frames", sizeof(struct format_frame), LIMIT_FRAMES},
    [FORMAT_CHUNK_NODES] = {"stack nodes", sizeof(struct format_node), LIMIT_NODES},
    [FORMAT_CHUNK_THREADS] = {"threads", sizeof(struct format_thread), LIMIT_THREADS},
    [FORMAT_CHUNK_LABELS] = {"labels", sizeof(struct format_label), LIMIT_LABELS},
    [FORMAT_CHUNK_ACCOUNTS] = {"accounts", sizeof(struct format_account), LIMIT_ACCOUNTS},
    [FORMAT_CHUNK_SUMS] = {"sums", sizeof(struct format_sums), LIMIT_ACCOUNTS},
    [FORMAT_CHUNK_VARIANCES] = {"variances", sizeof(struct format_variances), LIMIT_ACCOUNTS},
    [FORMAT_CHUNK_TOTALS] = {"totals", sizeof(struct format_total), LIMIT_ACCOUNTS},
    [FORMAT_CHUNK_SERIES] = {"series", sizeof(struct format_series), LIMIT_SERIES},
    [FORMAT_CHUNK_POINTS] = {"points", sizeof(struct format_point), LIMIT_POINTS},
    [FORMAT_CHUNK_READINGS] = {"readings", sizeof(struct format_reading), LIMIT_READINGS},
    [FORMAT_CHUNK_LEVELS] = {"levels", sizeof(struct format_level), LIMIT_LEVELS},
    [FORMAT_CHUNK_LIVES] = {"lives", sizeof(struct format_life), LIMIT_LIVES},
    [FORMAT_CHUNK_POOLS] = {"pools", sizeof(struct format_pool), LIMIT_POOLS},
    [FORMAT_CHUNK_RELEASES] = {"releases", sizeof(struct format_releases), LIMIT_ACCOUNTS},
    [FORMAT_CHUNK_BASELINES] = {"baselines", sizeof(struct format_baseline), LIMIT_ACCOUNTS},
    [FORMAT_CHUNK_COUNTERS] = {"counters", sizeof(struct format_counter), LIMIT_COUNTERS},
    [FORMAT_CHUNK_COUNTER_BASELINES] = {"baselines of counters",
                                        sizeof(struct format_counter_baseline), LIMIT_COUNTERS},
    [FORMAT_CHUNK_LOST] = {"lost accounts", sizeof(struct format_lost), LIMIT_ACCOUNTS},
};

/* A record is never shorter than it was when its table was first released. A table that is not
 * listed here may have records of any whole number of words. */
static const uint16_t released_record_bytes[sizeof kinds / sizeof *kinds] = {
    [FORMAT_CHUNK_PROCESS] = 256, [FORMAT_CHUNK_MODULES] = 80,  [FORMAT_CHUNK_FRAMES] = 16,
    [FORMAT_CHUNK_NODES] = 8,     [FORMAT_CHUNK_THREADS] = 192, [FORMAT_CHUNK_LABELS] = 8,
    [FORMAT_CHUNK_ACCOUNTS] = 16, [FORMAT_CHUNK_SUMS] = 64,     [FORMAT_CHUNK_VARIANCES] = 48,
    [FORMAT_CHUNK_TOTALS] = 64,   [FORMAT_CHUNK_SERIES] = 16,   [FORMAT_CHUNK_POINTS] = 1064,
    [FORMAT_CHUNK_POOLS] = 64,    [FORMAT_CHUNK_LOST] = 24,     [FORMAT_CHUNK_RELEASES] = 32,
};

static bool is_record_size(enum format_chunk_type type, uint32_t bytes)
{
    if (type == FORMAT_CHUNK_TEXT)
        return bytes == 1;
    return bytes && bytes >= released_record_bytes[type] && bytes <= LIMIT_RECORD_BYTES &&
           bytes % sizeof(uint64_t) == 0;
}

static uint64_t end_of(const struct source_chunk *chunk)
{
    return (uint64_t)chunk->header.first_index + chunk->header.record_count;
}

static int check_chunk(struct file_table *table, const struct source_chunk *chunk)
{
    const struct table_kind *kind = &kinds[table->type];
    const struct format_chunk *header = &chunk->header;
    int result = source_check_limit(table->source, end_of(chunk), kind->limit, kind->name);
    if (result)
        return result;
    uint64_t room = header->chunk_bytes - sizeof *header;
    /* The records before this chunk had room in the file too. */
    if (!is_record_size(table->type, header->record_bytes) ||
        (uint64_t)header->record_bytes * header->record_count > room ||
        (uint64_t)header->record_bytes * header->first_index > table->source->header.used_bytes)
        return source_damaged(table->source, "the %s at byte %" PRIu64 " do not fit their chunk",
                              kind->name, chunk->offset);
    return 0;
}

static int add_chunk(struct file_table *table, struct source_chunk chunk)
{
    struct source *source = table->source;
    int result = 0;
    if (source->locked)
        result = source_read(source, chunk.offset, &chunk.header, sizeof chunk.header);
    if (result || (result = check_chunk(table, &chunk)) || !chunk.header.record_count)
        return result;
    return ARRAY_APPEND(&table->chunks, chunk) ? 0 : error_no_memory(source->error);
}

static int compare_first_indices(const void *left, const void *right)
{
    uint32_t first = ((const struct source_chunk *)left)->header.first_index;
    uint32_t second = ((const struct source_chunk *)right)->header.first_index;
    return (first > second) - (first < second);
}

int table_open(struct file_table *table, struct source *source, enum format_chunk_type type)
{
    *table = (struct file_table){.source = source, .type = type, .count = 1};
    int result = source_list_chunks(source, SIZE_MAX);
    for (size_t i = 0; !result && i < source->chunks.count; i++)
        if (source->chunks.items[i].header.type == type)
            result = add_chunk(table, source->chunks.items[i]);
    if (result || !table->chunks.count)
        return result;
    struct source_chunk *chunks = table->chunks.items;
    qsort(chunks, table->chunks.count, sizeof *chunks, compare_first_indices);
    for (size_t i = 1; i < table->chunks.count; i++)
        if (chunks[i].header.first_index < end_of(&chunks[i - 1]))
            return source_damaged(source, "two chunks hold the same %s", kinds[type].name);
    table->count = (uint32_t)end_of(&chunks[table->chunks.count - 1]);
    return 0;
}

void table_close(struct file_table *table)
{
    free(table->chunks.items);
}

/* The first chunk that ends after the ID, or NULL. */
static const struct source_chunk *find_chunk(const struct file_table *table, uint32_t id)
{
    size_t low = 0, high = table->chunks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (end_of(&table->chunks.items[middle]) > id)
            high = middle;
        else
            low = middle + 1;
    }
    return low < table->chunks.count ? &table->chunks.items[low] : NULL;
}

static int copy_from_chunk(struct file_table *table, const struct source_chunk *chunk,
                           uint32_t first, uint32_t count, char *records)
{
    size_t wanted_bytes = kinds[table->type].record_bytes;
    uint64_t stride = chunk->header.record_bytes;
    uint64_t offset =
        chunk->offset + sizeof chunk->header + (first - chunk->header.first_index) * stride;
    if (stride == wanted_bytes)
        return source_read(table->source, offset, records, count * wanted_bytes);
    /* Another release wrote the file. Its records are cut to our size, or padded with zeroes. */
    size_t common_bytes = stride < wanted_bytes ? stride : wanted_bytes;
    memset(records, 0, count * wanted_bytes);
    int result = 0;
    for (uint32_t i = 0; !result && i < count; i++)
        result = source_read(table->source, offset + i * stride, records + i * wanted_bytes,
                             common_bytes);
    return result;
}

int table_copy(struct file_table *table, uint32_t first, uint32_t count, void *records)
{
    size_t record_bytes = kinds[table->type].record_bytes;
    uint64_t end = (uint64_t)first + count;
    int result = 0;
    for (uint64_t id = first, stop; !result && id < end; id = stop) {
        const struct source_chunk *chunk = find_chunk(table, (uint32_t)id);
        bool held = chunk && chunk->header.first_index <= id;
        stop = held ? end_of(chunk) : chunk ? chunk->header.first_index : end;
        stop = stop < end ? stop : end;
        char *to = (char *)records + (id - first) * record_bytes;
        if (held)
            result = copy_from_chunk(table, chunk, (uint32_t)id, (uint32_t)(stop - id), to);
        else
            memset(to, 0, (stop - id) * record_bytes);
    }
    return result;
}

/* Every type that has a publishing field has it in its first word. */
static uint64_t first_word(const char *record)
{
    uint64_t word;
    memcpy(&word, record, sizeof word);
    return word;
}

static int check_unpublished(const struct file_table *table, uint64_t count)
{
    uint32_t limit = LIMIT_UNPUBLISHED_BYTES / kinds[table->type].record_bytes;
    if (count <= limit)
        return 0;
    return source_damaged(table->source,
                          "it claims %" PRIu64 " unused records, and the limit is %" PRIu32, count,
                          limit);
}

int table_check_holes(const struct file_table *table)
{
    if ((uint64_t)table->count * kinds[table->type].record_bytes <= LIMIT_UNPUBLISHED_BYTES)
        return 0;
    uint64_t stored = 0;
    for (size_t i = 0; i < table->chunks.count; i++) {
        const struct source_chunk *chunk = &table->chunks.items[i];
        uint64_t start = chunk->offset + sizeof chunk->header, stride = chunk->header.record_bytes;
        stored +=
            source_stored_bytes(table->source, start, start + stride * chunk->header.record_count) /
            stride;
    }
    return check_unpublished(table, table->count - stored);
}

/* A record that is published during a copy may come out with its publishing field but without the
 * rest. So the records are copied again, and each counts once it has the same first word twice. */
static int copy_again(struct file_table *table, uint32_t first, uint32_t count, char *records)
{
    size_t record_bytes = kinds[table->type].record_bytes;
    uint64_t *words = array_allocate(count, sizeof *words);
    if (!words)
        return error_no_memory(table->source->error);
    for (uint32_t i = 0; i < count; i++)
        words[i] = first_word(records + i * record_bytes);
    int result = table_copy(table, first, count, records);
    for (uint32_t i = 0; i < count; i++) {
        char *record = records + i * record_bytes;
        for (int copies = 2; !result && words[i] != first_word(record) && copies < MOST_COPIES;
             copies++) {
            words[i] = first_word(record);
            result = table_copy(table, first + i, 1, record);
        }
    }
    free(words);
    return result;
}

int table_copy_published(struct file_table *table, uint32_t first, uint32_t count, void *records)
{
    size_t record_bytes = kinds[table->type].record_bytes;
    int result = table_copy(table, first, count, records);
    if (!result && table->source->locked && record_bytes > sizeof(uint64_t))
        result = copy_again(table, first, count, records);
    if (result || table->type == FORMAT_CHUNK_TEXT)
        return result;
    for (uint32_t i = 0; i < count; i++)
        table->unpublished += !first_word((char *)records + i * record_bytes);
    return check_unpublished(table, table->unpublished);
}

static int load_records(struct file_table *table, struct table_copy *copy)
{
    size_t record_bytes = kinds[table->type].record_bytes;
    /* Spare records stand for the roots of the stacks, and end the last string of the text. */
    char *records = array_allocate((size_t)table->count + FORMAT_FIRST_NODE, record_bytes);
    if (!records)
        return error_no_memory(table->source->error);
    *copy = (struct table_copy){records, table->count};
    uint32_t step = LOAD_STEP_BYTES / record_bytes;
    int result = 0;
    for (uint32_t id = 0; !result && id < table->count; id += step) {
        uint32_t count = table->count - id < step ? table->count - id : step;
        array_prefault(records + id * record_bytes, count * record_bytes);
        result = table_copy_published(table, id, count, records + id * record_bytes);
    }
    memset(records, 0, record_bytes);
    /* An account may still refer to a thread's record that has become unused. */
    bool may_trim = table->type != FORMAT_CHUNK_TEXT && table->type != FORMAT_CHUNK_THREADS;
    while (!result && may_trim && copy->count > 1 &&
           !first_word(records + (copy->count - 1) * record_bytes))
        copy->count--;
    return result;
}

int table_load(struct source *source, enum format_chunk_type type, struct table_copy *copy)
{
    struct file_table table;
    int result = table_open(&table, source, type);
    if (!result)
        result = table_check_holes(&table);
    if (!result)
        result = load_records(&table, copy);
    table_close(&table);
    return result;
}
