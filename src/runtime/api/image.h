/* A private copy of the profile's tables, each as one array, which can be written out as a file. */
#pragma once

#include "runtime/tracker/state.h"

struct image_table {
    void *records; /* May be NULL if the count is 0. */
    uint32_t count, record_bytes;
};

/* Starts zeroed. Every ID that a published record holds is within its table. */
struct image {
    struct format_process process;
    struct image_table tables[FORMAT_CHUNK_LAST_UNFINISHED + 1]; /* By chunk type. */
};

#define IMAGE_TABLE(image, type, record)                                                           \
    ((const record *)(image)->tables[FORMAT_CHUNK_##type].records)
#define IMAGE_COUNT(image, type) ((image)->tables[FORMAT_CHUNK_##type].count)

/* Call these three in this order, so that a record is copied before the records that it refers to.
 * False means that there is no memory. */
void image_copy_process(struct image *image, struct tracker *tracker);
bool image_copy_figures(struct image *image, const struct tracker *tracker);
bool image_copy_stacks(struct image *image, const struct tracker *tracker);

/* Adds a table of zeroed records. NULL if there is no memory. */
void *image_add(struct image *image, enum format_chunk_type type, uint32_t record_bytes,
                uint32_t count);

/* Returns 0 or -errno. */
int image_write(const struct image *image, int fd);
void image_free(struct image *image);

/* Goes on after a short write or a signal. Returns 0 or -errno. */
int image_write_bytes(int fd, const void *bytes, size_t count);
