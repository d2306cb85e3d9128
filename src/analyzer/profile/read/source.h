/* An open profile file: its checked header, its list of chunks, and safe access to its bytes.
 * Private to the reader. Each function that fails leaves its sentence in source->error. */
#pragma once

#include "analyzer/util/array.h"
#include "analyzer/util/error.h"
#include "analyzer/util/recorder.h"
#include "shared/format/format.h"

struct source_chunk {
    struct format_chunk header;
    uint64_t offset; /* Of the header. */
};

struct source {
    int descriptor;
    const char *name;
    struct error *error;
    struct format_header header;
    bool finished;
    bool locked; /* A process may write to it. */

    ARRAY(struct source_chunk) chunks;
    uint64_t next_chunk_offset;
};

/* `probe` is the function of analyzer/util/recorder.h that suits the descriptor. source_close must
 * follow, even after a failure; it leaves the descriptor open. */
int source_open(struct source *source, int descriptor, enum recorder_state (*probe)(int),
                const char *name, struct error *error);
void source_close(struct source *source);

/* Refuses anything but a regular file, given its st_mode. */
int source_check_type(unsigned mode, const char *name, struct error *error);

/* Extends the list of chunks to all that the file has by now, or until it holds `most`. */
int source_list_chunks(struct source *source, size_t most);

/* The file is never mapped, because a reader would die of SIGBUS if someone cut it. The kernel
 * copies each aligned word whole, but in no promised order. */
int source_read(struct source *source, uint64_t offset, void *buffer, size_t bytes);

/* How many bytes of the range are not in holes. */
uint64_t source_stored_bytes(const struct source *source, uint64_t start, uint64_t end);

int source_damaged(struct source *source, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Refuses a count above its limit. `things` is a plural noun. */
int source_check_limit(struct source *source, uint64_t count, uint64_t limit, const char *things);
