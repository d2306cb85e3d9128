#include "analyzer/report/export/pprof_encoder.h"

#include "analyzer/report/common/escape.h"
#include "analyzer/util/string_pool.h"

#include <stdlib.h>

enum { DEFLATE_BATCH_BYTES = 16 << 10 };

/* gzwrite() cannot do this: it needs a descriptor, and `serve` and the library write to memory. */
static void deflate_pending(struct pprof_encoder *encoder, int flush)
{
    z_stream *deflater = &encoder->deflater;
    deflater->next_in = encoder->pending.items;
    deflater->avail_in = encoder->pending.count;
    encoder->pending.count = 0;
    do {
        uint8_t output[4096];
        deflater->next_out = output;
        deflater->avail_out = sizeof(output);
        deflate(deflater, flush);
        fwrite(output, 1, sizeof(output) - deflater->avail_out, encoder->stream);
    } while (deflater->avail_out == 0);
}

void pprof_encode(struct pprof_encoder *encoder, const Pprof__Profile *part)
{
    uint8_t *bytes = encoder->out_of_memory
                         ? NULL
                         : ARRAY_EXTEND(&encoder->pending, pprof__profile__get_packed_size(part));
    encoder->out_of_memory = !bytes;
    if (bytes)
        pprof__profile__pack(part, bytes);
    if (encoder->pending.count >= DEFLATE_BATCH_BYTES)
        deflate_pending(encoder, Z_NO_FLUSH);
}

/* Strict readers refuse a profile with invalid UTF-8 in it. */
static void encode_string(struct pprof_encoder *encoder, const char *string)
{
    char *valid = escape_to_utf8(string);
    encoder->out_of_memory |= !valid;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_strings = 1;
    part.strings = &valid;
    pprof_encode(encoder, &part);
    free(valid);
}

int64_t pprof_string(struct pprof_encoder *encoder, const char *string)
{
    if (!string || !*string || encoder->out_of_memory)
        return 0;
    uint32_t known_count = string_pool_count(encoder->strings);
    const char *pooled = string_pool_add(encoder->strings, string);
    encoder->out_of_memory |= !pooled;
    if (string_pool_number(pooled) > known_count)
        encode_string(encoder, string);
    return string_pool_number(pooled);
}

void pprof_encoder_start(struct pprof_encoder *encoder, FILE *stream)
{
    enum { WITH_GZIP_HEADER = 16, MEMORY_LEVEL = 8 };
    *encoder = (struct pprof_encoder){.stream = stream, .strings = string_pool_create()};
    int status = deflateInit2(&encoder->deflater, Z_BEST_SPEED, Z_DEFLATED,
                              MAX_WBITS + WITH_GZIP_HEADER, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    encoder->out_of_memory = status != Z_OK || !encoder->strings;
    encode_string(encoder, "");
}

bool pprof_encoder_finish(struct pprof_encoder *encoder)
{
    if (!encoder->out_of_memory)
        deflate_pending(encoder, Z_FINISH);
    free(encoder->pending.items);
    deflateEnd(&encoder->deflater);
    string_pool_free(encoder->strings);
    return !encoder->out_of_memory;
}
