/* Writes a gzipped pprof profile piece by piece.
 *
 * Protobuf messages that follow each other are read as one. So each sample, location and string
 * goes out as a small profile of its own, and the whole is never held in memory. */
#pragma once

#include "pprof.pb-c.h"

#include <stdbool.h>
#include <stdio.h>
#include <zlib.h>

struct pprof_encoder {
    ProtobufCBuffer sink; /* First, so that its callback finds the rest. */
    FILE *stream;
    z_stream deflater;
    uint8_t pending[16 << 10]; /* Not yet deflated. */
    size_t pending_bytes;
    struct string_pool *strings; /* A string's number is its index in the profile. */
    bool out_of_memory;          /* Stays set, and makes the calls below harmless. */
};

/* The encoder must stay where it is until pprof_encoder_finish(). */
void pprof_encoder_start(struct pprof_encoder *encoder, FILE *stream);
/* False if memory ran out at any point. */
bool pprof_encoder_finish(struct pprof_encoder *encoder);

void pprof_encode(struct pprof_encoder *encoder, const Pprof__Profile *part);

/* The index of a string, which is written if it is new. NULL is the empty string. */
int64_t pprof_string(struct pprof_encoder *encoder, const char *string);
