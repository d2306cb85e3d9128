/* Any file is refused with a sentence, or gives a profile that can be walked, finished, read
 * again and asked for a window. */
#include "analyzer/profile/read/reader.h"
#include "analyzer/profile/time/window.h"
#include "analyzer/profile/write/writer.h"
#include "shared/format/finished.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

enum { MOST_CHUNKS = 64, WINDOW_BYTES = 512 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most_bytes);

static struct profile *read_bytes(const void *data, size_t size, bool locked)
{
    int descriptor = memfd_create("input", 0);
    assert(write(descriptor, data, size) == (ssize_t)size);
    if (locked)
        flock(descriptor, LOCK_EX);
    struct profile_peek peek;
    struct profile *profile;
    struct error error = {""};
    int peeked = profile_peek_descriptor(descriptor, "input", &peek, &error);
    int result = profile_read_descriptor(descriptor, "input", &profile, &error);
    assert(result ? !profile && error.message[0] : peeked == 0);
    close(descriptor);
    return profile;
}

/* Follows every reference, as the analysis does without checking. */
static size_t walk(const struct profile *profile)
{
    size_t bytes = strlen(profile->process.program);
    for (uint32_t id = 1; id < profile->account_count; id++) {
        const struct profile_account *account = &profile->accounts[id];
        bytes += strlen(profile->threads[account->thread].name);
        bytes += account->label ? strlen(profile->labels[account->label].name) : 0;
        for (uint32_t node = account->node; node >= FORMAT_FIRST_NODE;
             node = profile->nodes[node].parent) {
            const struct profile_frame *frame = &profile->frames[profile->nodes[node].frame];
            bytes += frame->module ? strlen(profile->modules[frame->module].path) : 0;
            for (uint32_t i = 0; i < frame->location_count; i++)
                bytes += profile->locations[frame->first_location + i].inlined;
        }
    }
    return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct profile *profile = read_bytes(data, size, crc32(0, data, size) % 4 == 0);
    if (!profile)
        return 0;
    char *finished;
    size_t finished_bytes;
    struct error error;
    FILE *stream = open_memstream(&finished, &finished_bytes);
    assert(profile_write_stream(profile, stream, &error) == 0);
    fclose(stream);
    struct profile *again = read_bytes(finished, finished_bytes, false);
    assert(again && walk(again) == walk(profile));
    assert(memcmp(&again->totals, &profile->totals, sizeof profile->totals) == 0);
    window_apply(&again, 1, &(struct window_request){.last = "0.1ms", .prefix = ""}, &error);
    window_apply(&profile, 1, &(struct window_request){.at = "-0.1ms", .prefix = ""}, &error);
    profile_free(again);
    profile_free(profile);
    free(finished);
    return 0;
}

/* Blind changes would hit the checksums of a finished file, and the padding of an unfinished one.
 * So most changes go to one chunk's contents, and the checksums are then mended. */

static size_t list_chunks(const uint8_t *data, size_t size, size_t offsets[MOST_CHUNKS + 1])
{
    size_t count = 0;
    struct format_chunk chunk;
    offsets[0] = sizeof(struct format_header);
    while (count < MOST_CHUNKS && offsets[count] + sizeof chunk <= size) {
        memcpy(&chunk, data + offsets[count], sizeof chunk);
        if (chunk.chunk_bytes < sizeof chunk || chunk.chunk_bytes > size - offsets[count])
            break;
        offsets[count + 1] = offsets[count] + chunk.chunk_bytes;
        count++;
    }
    return count;
}

static void mend_checksum(uint8_t *data, size_t size)
{
    size_t offsets[MOST_CHUNKS + 1], count = list_chunks(data, size, offsets);
    uint64_t used_bytes = size;
    memcpy(data + offsetof(struct format_header, used_bytes), &used_bytes, sizeof used_bytes);
    uint32_t checksum = crc32(0, data, sizeof(struct format_header));
    for (size_t i = 0; i + 1 < count; i++)
        checksum = crc32(checksum, data + offsets[i], sizeof(struct format_chunk));
    if (count)
        memcpy(data + offsets[count - 1] + offsetof(struct format_chunk, first_index), &checksum,
               sizeof checksum);
}

/* Returns the file's new size. */
static size_t change_columns(uint8_t *data, size_t size, size_t most_bytes, size_t start,
                             size_t end)
{
    static uint8_t columns[1 << 14], packed[ZSTD_COMPRESSBOUND(sizeof columns)];
    uint8_t *payload = data + start + sizeof(struct format_chunk);
    size_t old_bytes = (size_t)(data + end - payload);
    size_t bytes = ZSTD_decompress(columns, sizeof columns, payload, old_bytes);
    if (ZSTD_isError(bytes) || !bytes)
        return size;
    bytes = LLVMFuzzerMutate(columns, bytes, sizeof columns);
    size_t new_bytes = ZSTD_compress(packed, sizeof packed, columns, bytes, 1);
    if (size - old_bytes + new_bytes > most_bytes)
        return size;
    memmove(payload + new_bytes, data + end, size - end);
    memcpy(payload, packed, new_bytes);
    uint64_t chunk_bytes = sizeof(struct format_chunk) + new_bytes;
    memcpy(data + start + offsetof(struct format_chunk, chunk_bytes), &chunk_bytes,
           sizeof chunk_bytes);
    return size - old_bytes + new_bytes;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most_bytes, unsigned seed)
{
    size_t offsets[MOST_CHUNKS + 1], count = list_chunks(data, size, offsets);
    if (!count || rand_r(&seed) % 16 == 0)
        return LLVMFuzzerMutate(data, size, most_bytes);
    size_t index = (size_t)rand_r(&seed) % count, start = offsets[index], end = offsets[index + 1];
    bool is_finished = data[offsetof(struct format_header, flags)] & FORMAT_FINISHED;
    if (is_finished && rand_r(&seed) % 4) {
        size = change_columns(data, size, most_bytes, start, end);
    } else {
        size_t window = is_finished ? sizeof(struct format_chunk) : WINDOW_BYTES;
        size_t word = (size_t)rand_r(&seed) % (end - start < window ? end - start : window) / 4;
        if (start + word * 4 + 4 <= size)
            LLVMFuzzerMutate(data + start + word * 4, 4, 4);
    }
    if (is_finished)
        mend_checksum(data, size);
    return size;
}
