#include "analyzer/profile/read/finished.h"

#include "analyzer/profile/columns/column.h"
#include "analyzer/profile/model/limits.h"
#include "analyzer/profile/read/old_history.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

struct load {
    struct source *source;
    struct schema_image image;
    ZSTD_DCtx *decompressor;
    ARRAY(uint8_t) packed;
    ARRAY(uint8_t) unpacked;
    struct column_decoder decoder;
};

/* A table never has fewer columns than when it was first released. One that is not listed here may
 * have any number but 0. */
static uint32_t least_columns(enum finished_chunk_type type)
{
    static const uint8_t released[] = {
        [FINISHED_CHUNK_PROCESS] = 33,  [FINISHED_CHUNK_MODULES] = 11,
        [FINISHED_CHUNK_FRAMES] = 4,    [FINISHED_CHUNK_LOCATIONS] = 4,
        [FINISHED_CHUNK_NODES] = 2,     [FINISHED_CHUNK_THREADS] = 17,
        [FINISHED_CHUNK_LABELS] = 14,   [FINISHED_CHUNK_POOLS] = 9,
        [FINISHED_CHUNK_ACCOUNTS] = 11, [FINISHED_CHUNK_VARIANCES] = 6,
        [FINISHED_CHUNK_MAXIMA] = 3,    [FINISHED_CHUNK_LOST] = 3,
        [FINISHED_CHUNK_POINTS] = 5,    [FINISHED_CHUNK_SERIES] = 2,
    };
    return type < sizeof released && released[type] ? released[type] : 1;
}

static uint64_t payload_bytes(const struct source_chunk *chunk)
{
    return chunk->header.chunk_bytes - sizeof chunk->header;
}

static int damaged_chunk(struct load *load, const struct source_chunk *chunk, const char *cause)
{
    return source_damaged(load->source, "the chunk at byte %" PRIu64 " %s", chunk->offset, cause);
}

static int check_headers(struct source *source)
{
    uLong checksum = crc32(0, (const Bytef *)&source->header, sizeof source->header);
    const struct source_chunk *last = &source->chunks.items[source->chunks.count - 1];
    for (const struct source_chunk *chunk = source->chunks.items; chunk < last; chunk++)
        checksum = crc32(checksum, (const Bytef *)&chunk->header, sizeof chunk->header);
    struct format_chunk end = {
        .type = FINISHED_CHUNK_END, .chunk_bytes = sizeof end, .first_index = (uint32_t)checksum};
    if (memcmp(&last->header, &end, sizeof end) != 0)
        return source_damaged(source, "its headers do not match their checksum");
    return 0;
}

static int unpack(struct load *load, const struct source_chunk *chunk)
{
    struct source *source = load->source;
    uint64_t bytes = payload_bytes(chunk);
    int result = source_check_limit(source, bytes, LIMIT_UNPACKED_CHUNK_BYTES, "bytes in a chunk");
    if (result)
        return result;
    if (!ARRAY_RESERVE(&load->packed, bytes))
        return error_no_memory(source->error);
    uint8_t *packed = load->packed.items;
    if ((result = source_read(source, chunk->offset + sizeof chunk->header, packed, bytes)))
        return result;

    size_t frame_bytes = ZSTD_findFrameCompressedSize(packed, bytes);
    if (ZSTD_isError(frame_bytes))
        return damaged_chunk(load, chunk, "is not compressed data");
    uint64_t unpacked_bytes = ZSTD_getFrameContentSize(packed, frame_bytes);
    if (unpacked_bytes > bytes * FINISHED_MAX_RATIO || unpacked_bytes > LIMIT_UNPACKED_CHUNK_BYTES)
        return damaged_chunk(load, chunk, "unpacks to more than the limit");
    if (!ARRAY_RESERVE(&load->unpacked, unpacked_bytes + 1))
        return error_no_memory(source->error);
    if (ZSTD_decompressDCtx(load->decompressor, load->unpacked.items, unpacked_bytes, packed,
                            frame_bytes) != unpacked_bytes)
        return damaged_chunk(load, chunk, "does not match its checksum");
    load->decoder.next = load->unpacked.items;
    load->decoder.end = load->unpacked.items + unpacked_bytes;
    return 0;
}

/* A column that was added after the file was written stays zeroed, or gets empty strings. */
static int fill_missing_column(struct load *load, const struct schema_column *column,
                               struct column_rows rows)
{
    if (column->coding != FINISHED_STRING)
        return 0;
    const char *empty = string_pool_add(load->decoder.strings, "");
    for (uint32_t i = 0; i < rows.count; i++)
        memcpy(rows.first + i * rows.row_bytes + column->offset, &empty, sizeof empty);
    return empty ? 0 : -ENOMEM;
}

static int decode_chunk(struct load *load, const struct schema_table *table,
                        const struct source_chunk *chunk)
{
    uint32_t id = table->first_id + chunk->header.first_index;
    struct column_rows rows = {.first = schema_rows(&load->image, table) + id * table->row_bytes,
                               .row_bytes = table->row_bytes,
                               .first_id = id,
                               .count = chunk->header.record_count};
    int result = unpack(load, chunk);
    if (result)
        return result;
    array_prefault(rows.first, rows.count * rows.row_bytes);
    for (uint32_t i = 0; !result && i < table->column_count; i++)
        result = i < chunk->header.record_bytes
                     ? column_decode(&load->decoder, &table->columns[i], rows)
                     : fill_missing_column(load, &table->columns[i], rows);
    if (result == -ENOMEM)
        return error_no_memory(load->source->error);
    return result ? damaged_chunk(load, chunk, "has a column that cannot be decoded") : 0;
}

/* Counts a table's rows from its headers, and checks that the file is large enough to hold them. */
static int count_rows(struct load *load, const struct schema_table *table, uint32_t *count)
{
    struct source *source = load->source;
    uint64_t rows = 0;
    for (size_t i = 0; i < source->chunks.count; i++) {
        const struct source_chunk *chunk = &source->chunks.items[i];
        const struct format_chunk *header = &chunk->header;
        if (header->type != table->type)
            continue;
        uint64_t cells = (uint64_t)header->record_count * header->record_bytes;
        if (header->first_index != rows || header->record_count > FINISHED_CHUNK_ROWS ||
            header->record_bytes < least_columns(table->type) ||
            cells > payload_bytes(chunk) * FINISHED_MAX_RATIO)
            return damaged_chunk(load, chunk, "claims rows that it cannot hold");
        rows += header->record_count;
    }
    *count = (uint32_t)(table->first_id + rows);
    return source_check_limit(source, table->first_id + rows, table->limit, table->name);
}

static int read_table(struct load *load, const struct schema_table *table)
{
    struct source *source = load->source;
    uint32_t count = 0;
    int result = count_rows(load, table, &count);
    if (result)
        return result;
    if (table->type == FINISHED_CHUNK_PROCESS) {
        if (source->chunks.items[0].header.type != table->type || count != 1)
            return source_damaged(source, "it does not start with its process");
    } else {
        void *rows = array_allocate((size_t)count + 1, table->row_bytes);
        if (!rows)
            return error_no_memory(source->error);
        schema_set_rows(&load->image, table, rows, count);
    }
    for (size_t i = 0; !result && i < source->chunks.count; i++)
        if (source->chunks.items[i].header.type == table->type)
            result = decode_chunk(load, table, &source->chunks.items[i]);
    return result;
}

static int adopt_series(struct load *load)
{
    struct schema_image *image = &load->image;
    if (image->series_value_count != image->series_count * image->profile.history.point_count)
        return source_damaged(load->source, "its history lacks values");
    if (image->profile.process.flags & FORMAT_HAS_LIVES || image->profile.history.level_count)
        return 0;
    return old_history_adopt(load->source, &image->profile, image->series, image->series_count,
                             image->series_values);
}

static int check_variances(struct load *load)
{
    struct profile *profile = &load->image.profile;
    if (profile->process.mode == FORMAT_MODE_EXACT) {
        free(profile->account_variances);
        profile->account_variances = NULL;
    } else if (load->image.variance_count != profile->account_count) {
        return source_damaged(load->source, "its accounts lack variances");
    }
    return 0;
}

static int read_process(struct load *load)
{
    int result = source_list_chunks(load->source, 1);
    return result ? result : read_table(load, &schema_tables[0]);
}

static int read_all(struct load *load)
{
    int result = source_list_chunks(load->source, SIZE_MAX);
    if (!result)
        result = check_headers(load->source);
    for (const struct schema_table *table = schema_tables; !result && table->type; table++)
        result = read_table(load, table);
    if (!result)
        result = adopt_series(load);
    return result ? result : check_variances(load);
}

static int load_with(int (*read)(struct load *), struct source *source, struct profile *profile)
{
    struct load *load = calloc(1, sizeof *load);
    if (!load)
        return error_no_memory(source->error);
    load->source = source;
    load->image = (struct schema_image){.profile = *profile, .process_rows = &load->image.profile};
    load->decoder.strings = profile->strings;
    load->decompressor = ZSTD_createDCtx();
    int result = load->decompressor ? read(load) : error_no_memory(source->error);

    *profile = load->image.profile;
    profile->process.run_id = source->header.run_id;
    profile->finished = true;
    ZSTD_freeDCtx(load->decompressor);
    free(load->image.series);
    free(load->image.series_values);
    free(load->packed.items);
    free(load->unpacked.items);
    free(load);
    return result;
}

int finished_read(struct source *source, struct profile *profile)
{
    return load_with(read_all, source, profile);
}

int finished_read_process(struct source *source, struct profile *profile)
{
    return load_with(read_process, source, profile);
}
