#include "analyzer/profile/read/source.h"

#include "analyzer/profile/model/limits.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int source_damaged(struct source *source, const char *format, ...)
{
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return error_set(source->error, EBADMSG, "%s is damaged: %s; copy or record it again",
                     source->name, cause);
}

int source_check_limit(struct source *source, uint64_t count, uint64_t limit, const char *things)
{
    if (count <= limit)
        return 0;
    return error_set(source->error, EFBIG,
                     "%s claims %" PRIu64 " %s, and the limit is %" PRIu64
                     "; unless it is damaged, record less with --mode count or --max-frames",
                     source->name, count, things, limit);
}

static int cut_short(struct source *source, uint64_t file_bytes, uint64_t needed_bytes)
{
    return error_set(source->error, EBADMSG,
                     "%s is cut short: it has %" PRIu64 " of at least %" PRIu64
                     " bytes; copy or record it again",
                     source->name, file_bytes, needed_bytes);
}

static int cannot_read(struct source *source)
{
    return error_set_system(source->error, errno, "cannot read %s", source->name);
}

int source_check_type(unsigned mode, const char *name, struct error *error)
{
    if (S_ISREG(mode))
        return 0;
    if (S_ISDIR(mode))
        return error_set(error, EINVAL, "%s is a directory; name a %s file in it", name,
                         FORMAT_EXTENSION);
    if (S_ISFIFO(mode))
        return error_set(error, EINVAL, "%s is a pipe; save the profile to a file first", name);
    return error_set(error, EINVAL, "%s is a device or socket, not a heaptally profile", name);
}

int source_read(struct source *source, uint64_t offset, void *buffer, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got =
            pread(source->descriptor, (char *)buffer + done, bytes - done, (off_t)(offset + done));
        if (got == 0)
            return cut_short(source, offset + done, offset + bytes);
        if (got < 0 && errno != EINTR)
            return cannot_read(source);
        done += got > 0 ? (size_t)got : 0;
    }
    return 0;
}

uint64_t source_stored_bytes(const struct source *source, uint64_t start, uint64_t end)
{
    int descriptor = source->descriptor;
    off_t position = lseek(descriptor, 0, SEEK_CUR);
    uint64_t bytes = 0;
    /* Where there is no more data, lseek gives -1, which is beyond any end. */
    while ((start = (uint64_t)lseek(descriptor, (off_t)start, SEEK_DATA)) < end) {
        uint64_t hole = (uint64_t)lseek(descriptor, (off_t)start, SEEK_HOLE);
        hole = hole > start && hole < end ? hole : end;
        bytes += hole - start;
        start = hole;
    }
    lseek(descriptor, position, SEEK_SET);
    return bytes;
}

static const char *describe_foreign(const char *start)
{
    static const struct {
        const char *magic, *description;
    } kinds[] = {
        {"\177ELF", "it is a program; record one with `heaptally run`"},
        {"\x1f\x8b", "it is gzip data, as from pprof or heaptrack"},
        {"\x28\xb5\x2f\xfd", "it is zstd data, as from heaptrack"},
        {"{", "it looks like JSON; name the " FORMAT_EXTENSION " file that it was made from"},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (memcmp(start, kinds[i].magic, strlen(kinds[i].magic)) == 0)
            return kinds[i].description;
    return "record one with `heaptally run`";
}

static int read_header(struct source *source)
{
    struct format_header *header = &source->header;
    ssize_t got = pread(source->descriptor, header, sizeof *header, 0);
    if (got < 0)
        return cannot_read(source);
    if (got == 0)
        return error_set(source->error, ENODATA, "%s is empty: no profile was written to it",
                         source->name);
    static const char no_magic[sizeof header->magic];
    if (memcmp(header->magic, no_magic, sizeof no_magic) == 0)
        return error_set(source->error, ENODATA,
                         "%s is not a heaptally profile, or its process has not begun to write it",
                         source->name);
    size_t magic_bytes = (size_t)got < sizeof no_magic ? (size_t)got : sizeof no_magic;
    if (memcmp(header->magic, FORMAT_MAGIC, magic_bytes) != 0)
        return error_set(source->error, EINVAL, "%s is not a heaptally profile: %s", source->name,
                         describe_foreign(header->magic));
    if ((size_t)got < sizeof *header)
        return cut_short(source, (uint64_t)got, sizeof *header);
    if (header->version > FORMAT_VERSION)
        return error_set(source->error, ENOTSUP,
                         "%s has format version %" PRIu32
                         ", and this heaptally reads up to %d; use a newer heaptally",
                         source->name, header->version, FORMAT_VERSION);
    return header->version ? 0 : source_damaged(source, "it has no format version");
}

/* Reads where the chunks end now, and checks that the file is at least that long. */
static int find_end(struct source *source)
{
    struct format_header *header = &source->header;
    int result = source->locked ? source_read(source, offsetof(struct format_header, used_bytes),
                                              &header->used_bytes, sizeof header->used_bytes)
                                : 0;
    if (result)
        return result;
    struct stat status;
    if (fstat(source->descriptor, &status) != 0)
        return cannot_read(source);
    if ((uint64_t)status.st_size < header->used_bytes)
        return cut_short(source, (uint64_t)status.st_size, header->used_bytes);
    if (header->used_bytes <= header->first_chunk_offset ||
        header->used_bytes < source->next_chunk_offset)
        return source_damaged(source, "its header gives a wrong size");
    return source_check_limit(source, header->used_bytes, LIMIT_FILE_BYTES, "bytes");
}

int source_open(struct source *source, int descriptor, enum recorder_state (*probe)(int),
                const char *name, struct error *error)
{
    *source = (struct source){.descriptor = descriptor, .name = name, .error = error};
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return cannot_read(source);
    int result = source_check_type(status.st_mode, name, error);
    /* Probe only once there is a header: an earlier probe could keep the writer from its lock. */
    if (result || (result = read_header(source)))
        return result;
    source->finished = source->header.flags & FORMAT_FINISHED;
    source->locked = !source->finished && probe(descriptor) != RECORDER_GONE;
    /* The writer may have changed the header before it ended, so read it again after the probe. */
    if (!source->finished && (result = read_header(source)))
        return result;
    source->next_chunk_offset = source->header.first_chunk_offset;
    if (source->next_chunk_offset < sizeof source->header)
        return source_damaged(source, "its first chunk lies within its header");
    return 0;
}

void source_close(struct source *source)
{
    free(source->chunks.items);
}

static int list_next_chunk(struct source *source)
{
    struct source_chunk chunk = {.offset = source->next_chunk_offset};
    uint64_t room = source->header.used_bytes - chunk.offset;
    if (room < sizeof chunk.header || (!source->finished && chunk.offset % sizeof(uint64_t)))
        return source_damaged(source, "no chunk can start at byte %" PRIu64, chunk.offset);
    int result = source_read(source, chunk.offset, &chunk.header, sizeof chunk.header);
    if (result)
        return result;
    if (!chunk.header.type || chunk.header.chunk_bytes < sizeof chunk.header ||
        chunk.header.chunk_bytes > room)
        return source_damaged(source, "the chunk at byte %" PRIu64 " has a wrong type or size",
                              chunk.offset);
    if (!ARRAY_APPEND(&source->chunks, chunk))
        return error_no_memory(source->error);
    source->next_chunk_offset += chunk.header.chunk_bytes;
    return source_check_limit(source, source->chunks.count, LIMIT_CHUNKS, "chunks");
}

int source_list_chunks(struct source *source, size_t most)
{
    int result = source->locked || !source->chunks.count ? find_end(source) : 0;
    while (!result && source->chunks.count < most &&
           source->next_chunk_offset < source->header.used_bytes)
        result = list_next_chunk(source);
    return result;
}
