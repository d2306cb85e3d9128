#include "analyzer/util/string_pool.h"

#include "analyzer/util/map.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 32 << 10 };

/* Holds strings one after another, each preceded by its number. */
struct block {
    struct block *previous;
    size_t used_bytes, capacity_bytes;
    char bytes[];
};

struct string_pool {
    struct map copies; /* By hash, and by rank among the strings with that hash. */
    struct block *last_block;
    size_t block_bytes;
    uint32_t count;
};

struct string_pool *string_pool_create(void)
{
    return calloc(1, sizeof(struct string_pool));
}

void string_pool_free(struct string_pool *pool)
{
    if (!pool)
        return;
    while (pool->last_block) {
        struct block *block = pool->last_block;
        pool->last_block = block->previous;
        free(block);
    }
    map_free(&pool->copies);
    free(pool);
}

static char *take_bytes(struct string_pool *pool, size_t count)
{
    struct block *block = pool->last_block;
    if (!block || block->capacity_bytes - block->used_bytes < count) {
        size_t capacity = count > BLOCK_BYTES ? count : BLOCK_BYTES;
        block = malloc(sizeof *block + capacity);
        if (!block)
            return NULL;
        *block = (struct block){.previous = pool->last_block, .capacity_bytes = capacity};
        pool->last_block = block;
        pool->block_bytes += capacity;
    }
    block->used_bytes += count;
    return block->bytes + block->used_bytes - count;
}

static const char *make_copy(struct string_pool *pool, const char *bytes, size_t count)
{
    char *copy = take_bytes(pool, sizeof pool->count + count + 1);
    if (!copy)
        return NULL;
    pool->count++;
    copy = mempcpy(copy, &pool->count, sizeof pool->count);
    memcpy(copy, bytes, count);
    copy[count] = '\0';
    return copy;
}

const char *string_pool_add_bytes(struct string_pool *pool, const char *bytes, size_t count)
{
    uint64_t hash = map_hash_bytes((uintptr_t)pool, bytes, count);
    for (uint64_t rank = 0;; rank++) {
        uint64_t *slot = map_slot(&pool->copies, hash, rank);
        if (!slot)
            return NULL;
        const char *copy = (const char *)(uintptr_t)*slot;
        if (!copy) {
            copy = make_copy(pool, bytes, count);
            *slot = (uintptr_t)copy;
            return copy;
        }
        if (strncmp(copy, bytes, count) == 0 && !copy[count])
            return copy;
    }
}

const char *string_pool_add(struct string_pool *pool, const char *string)
{
    return string_pool_add_bytes(pool, string, strlen(string));
}

const char *string_pool_format(struct string_pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *string;
    int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    if (length < 0)
        return NULL;
    const char *copy = string_pool_add(pool, string);
    free(string);
    return copy;
}

uint32_t string_pool_number(const char *pooled)
{
    uint32_t number = 0;
    if (pooled)
        memcpy(&number, pooled - sizeof number, sizeof number);
    return number;
}

uint32_t string_pool_count(const struct string_pool *pool)
{
    return pool->count;
}

size_t string_pool_bytes(const struct string_pool *pool)
{
    return pool->block_bytes + map_bytes(&pool->copies);
}
