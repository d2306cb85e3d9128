#include "analyzer/profile/write/writer.h"

#include "analyzer/profile/columns/column.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

/* Every `run` waits for this compression, and higher levels gain little on coded columns. For a
 * small chunk, even the tables of entropy codes cost more than they save. */
enum { COMPRESSION_LEVEL = 1, SMALL_CHUNK_LEVEL = -1, SMALL_CHUNK_BYTES = 4096 };

/* The file is built in memory, because its header gives its size and a pipe cannot seek. */
struct writer {
    ARRAY(uint8_t) file;
    ZSTD_CCtx *compressor;
    struct column_encoder encoder;
};

static bool append_chunk(struct writer *writer, struct format_chunk header)
{
    size_t unpacked_bytes = writer->encoder.bytes.count;
    size_t room = ZSTD_compressBound(unpacked_bytes);
    if (!ARRAY_RESERVE(&writer->file, writer->file.count + sizeof header + room))
        return false;
    uint8_t *chunk = writer->file.items + writer->file.count, *payload = chunk + sizeof header;
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel,
                           unpacked_bytes < SMALL_CHUNK_BYTES ? SMALL_CHUNK_LEVEL
                                                              : COMPRESSION_LEVEL);
    size_t packed_bytes = ZSTD_compress2(writer->compressor, payload, room,
                                         writer->encoder.bytes.items, unpacked_bytes);
    if (ZSTD_isError(packed_bytes))
        return false;
    size_t least_bytes = unpacked_bytes / FINISHED_MAX_RATIO + 1;
    size_t padding = packed_bytes < least_bytes ? least_bytes - packed_bytes : 0;
    memset(payload + packed_bytes, 0, padding);
    header.chunk_bytes = sizeof header + packed_bytes + padding;
    memcpy(chunk, &header, sizeof header);
    writer->file.count += header.chunk_bytes;
    return true;
}

static bool append_table(struct writer *writer, const struct schema_image *image,
                         const struct schema_table *table)
{
    uint32_t count = schema_count(image, table);
    for (uint32_t id = table->first_id; id < count; id += FINISHED_CHUNK_ROWS) {
        struct column_rows rows = {
            .first = schema_rows(image, table) + id * table->row_bytes,
            .row_bytes = table->row_bytes,
            .first_id = id,
            .count = count - id < FINISHED_CHUNK_ROWS ? count - id : FINISHED_CHUNK_ROWS,
        };
        writer->encoder.bytes.count = 0;
        for (uint32_t i = 0; i < table->column_count; i++)
            if (!column_encode(&writer->encoder, &table->columns[i], rows))
                return false;
        struct format_chunk header = {.type = table->type,
                                      .record_bytes = table->column_count,
                                      .first_index = id - table->first_id,
                                      .record_count = rows.count};
        if (!append_chunk(writer, header))
            return false;
    }
    return true;
}

/* Fills in the header, and appends the checksum of all headers. */
static bool seal(struct writer *writer, uint64_t run_id)
{
    struct format_chunk end = {.type = FINISHED_CHUNK_END, .chunk_bytes = sizeof end};
    size_t end_offset = writer->file.count;
    if (!ARRAY_EXTEND(&writer->file, sizeof end))
        return false;
    uint8_t *file = writer->file.items;
    struct format_header header = {.magic = FORMAT_MAGIC,
                                   .version = FORMAT_VERSION,
                                   .flags = FORMAT_FINISHED,
                                   .first_chunk_offset = sizeof header,
                                   .used_bytes = writer->file.count,
                                   .run_id = run_id};
    memcpy(file, &header, sizeof header);
    uLong checksum = crc32(0, file, sizeof header);
    struct format_chunk chunk;
    for (size_t offset = sizeof header; offset < end_offset; offset += chunk.chunk_bytes) {
        memcpy(&chunk, file + offset, sizeof chunk);
        checksum = crc32(checksum, file + offset, sizeof chunk);
    }
    end.first_index = (uint32_t)checksum;
    memcpy(file + end_offset, &end, sizeof end);
    return true;
}

static bool build_file(struct writer *writer, const struct profile *profile)
{
    if (!writer->compressor)
        return false;
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    struct schema_image image = {
        .profile = *profile,
        .process_rows = &image.profile,
        .process_count = 1,
        .variance_count = profile->account_variances ? profile->account_count : 0,
    };
    bool done = ARRAY_EXTEND(&writer->file, sizeof(struct format_header));
    for (const struct schema_table *table = schema_tables; done && table->type; table++)
        done = append_table(writer, &image, table);
    return done && seal(writer, profile->process.run_id);
}

/* Making a compressor asks the processor for its features, which a virtual machine answers
 * slowly. */
static _Atomic(ZSTD_CCtx *) kept_compressor;
static bool keeps_compressor;

void profile_expect_many_writes(void)
{
    keeps_compressor = true;
}

int profile_write_stream(const struct profile *profile, FILE *stream, struct error *error)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return error_no_memory(error);
    writer->compressor = atomic_exchange(&kept_compressor, NULL) ?: ZSTD_createCCtx();
    bool done = build_file(writer, profile);
    if (done)
        fwrite(writer->file.items, 1, writer->file.count, stream);
    ZSTD_freeCCtx(keeps_compressor && done ? atomic_exchange(&kept_compressor, writer->compressor)
                                           : writer->compressor);
    free(writer->encoder.bytes.items);
    free(writer->file.items);
    free(writer);
    return done ? 0 : error_no_memory(error);
}

int profile_stage(const struct profile *profile, const char *path, enum output_access access,
                  struct output *output, struct error *error)
{
    int result = output_open(output, path, access, error);
    if (!result && (result = profile_write_stream(profile, output->stream, error)))
        output_discard(output);
    return result;
}

int profile_write_as(const struct profile *profile, const char *path, enum output_access access,
                     struct error *error)
{
    struct output output;
    int result = profile_stage(profile, path, access, &output, error);
    return result ? result : output_commit(&output, error);
}

int profile_write(const struct profile *profile, const char *path, struct error *error)
{
    return profile_write_as(profile, path, OUTPUT_PRIVATE, error);
}
