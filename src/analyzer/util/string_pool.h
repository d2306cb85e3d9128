/* Keeps one copy of each string, so that equal strings are the same pointer. A copy never moves,
 * and lasts as long as the pool. Functions that return a pointer give NULL if there is no memory.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct string_pool;

struct string_pool *string_pool_create(void);
void string_pool_free(struct string_pool *pool);

const char *string_pool_add(struct string_pool *pool, const char *string);
/* The bytes hold no NUL; the copy ends in one. */
const char *string_pool_add_bytes(struct string_pool *pool, const char *bytes, size_t count);
const char *string_pool_format(struct string_pool *pool, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A pool numbers its strings from 1 to its count, so an array can hold something for each.
 * NULL has the number 0. Any other string must come from a pool. */
uint32_t string_pool_number(const char *pooled);
uint32_t string_pool_count(const struct string_pool *pool);

/* The memory that the pool holds. */
size_t string_pool_bytes(const struct string_pool *pool);
