/* The export folder writes the formats that other tools read: pprof and folded stacks. It may use
 * analyzer/report/common. This header writes a gzipped pprof profile piece by piece.
 *
 * Protobuf messages that follow each other are read as one. So each sample, location and string
 * goes out as a small profile of its own, and the whole is never held in memory. */
#pragma once

#include "analyzer/util/array.h"
#include "pprof.pb-c.h"

#include <stdbool.h>
#include <stdio.h>
#include <zlib.h>

struct pprof_encoder {
    FILE *stream;
    z_stream deflater;
    ARRAY(uint8_t) pending;      /* Encoded, but not yet compressed. */
    struct string_pool *strings; /* A string's number is its index in the profile. */
    bool out_of_memory;          /* Once this is set, the calls below do nothing. */
};

/* The encoder must stay where it is until pprof_encoder_finish(). */
void pprof_encoder_start(struct pprof_encoder *encoder, FILE *stream);
/* False if memory ran out at any point. */
bool pprof_encoder_finish(struct pprof_encoder *encoder);

void pprof_encode(struct pprof_encoder *encoder, const Pprof__Profile *part);

/* The index of a string, which is written if it is new. NULL is the empty string. */
int64_t pprof_string(struct pprof_encoder *encoder, const char *string);
