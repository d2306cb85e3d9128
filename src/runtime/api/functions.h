/* This folder implements heaptally.h. It may use the tracker and all below it, but not the hooks.
 *
 * The table below lists the public functions. Each heaptally_NAME jumps to api_NAME in the copy of
 * the library that serves the process, so CALLER() in api_NAME is the user's code.
 *
 * Copies of different versions call each other through this table: add only at its end. */
#pragma once

#include "heaptally.h"

/* The result, the name, the parameters, and the arguments that pass them on. */
/* clang-format off */
#define API_FUNCTIONS(X) \
    X(int, start, (const heaptally_options *options), (options)) \
    X(int, get_options, (heaptally_options *options), (options)) \
    X(int, pause, (void), ()) \
    X(int, resume, (void), ()) \
    X(int, is_paused, (void), ()) \
    X(int, reset, (void), ()) \
    X(void, untracked_begin, (void), ()) \
    X(void, untracked_end, (void), ()) \
    X(void, on_alloc, (void *block, size_t bytes), (block, bytes)) \
    X(void, on_free, (void *block), (block)) \
    X(void, on_realloc_begin, (void *block, heaptally_move *move), (block, move)) \
    X(void, on_realloc_end, (heaptally_move *move, void *block, size_t bytes), \
      (move, block, bytes)) \
    X(int, allocator_wrap, (const heaptally_allocator *inner, heaptally_allocator *tracked), \
      (inner, tracked)) \
    X(int, process_usage, (heaptally_usage *usage), (usage)) \
    X(int, thread_usage, (pid_t tid, heaptally_usage *usage), (tid, usage)) \
    X(void, thread_reset_peak, (void), ()) \
    X(int, process_footprint, (heaptally_footprint *footprint), (footprint)) \
    X(int, label_push, (const char *name), (name)) \
    X(int, label_pop, (void), ()) \
    X(int, label_usage, (const char *name, heaptally_usage *usage), (name, usage)) \
    X(int, pool_create, (const char *name, heaptally_pool **pool), (name, pool)) \
    X(void, pool_destroy, (heaptally_pool *pool), (pool)) \
    X(int, pool_on_alloc, (heaptally_pool *pool, const void *block, size_t bytes), \
      (pool, block, bytes)) \
    X(int, pool_on_free, (heaptally_pool *pool, const void *block), (pool, block)) \
    X(int, pool_clear, (heaptally_pool *pool), (pool)) \
    X(int, pool_usage, (const heaptally_pool *pool, heaptally_usage *usage), (pool, usage)) \
    X(int, snapshot_take, \
      (const heaptally_snapshot_options *options, heaptally_snapshot **snapshot), \
      (options, snapshot)) \
    X(void, snapshot_free, (heaptally_snapshot *snapshot), (snapshot)) \
    X(size_t, snapshot_count, (const heaptally_snapshot *snapshot, heaptally_table table), \
      (snapshot, table)) \
    X(int, snapshot_row, \
      (const heaptally_snapshot *snapshot, heaptally_table table, size_t index, \
       heaptally_row *row), \
      (snapshot, table, index, row)) \
    X(size_t, snapshot_frames, \
      (const heaptally_snapshot *snapshot, uint32_t stack, void **addresses, size_t capacity), \
      (snapshot, stack, addresses, capacity)) \
    X(int, snapshot_print, \
      (const heaptally_snapshot *snapshot, heaptally_table table, size_t rows, int fd), \
      (snapshot, table, rows, fd)) \
    X(int, snapshot_write, (const heaptally_snapshot *snapshot, int fd), (snapshot, fd)) \
    X(int, scope_begin, (heaptally_scope **scope), (scope)) \
    X(int, scope_usage, (const heaptally_scope *scope, heaptally_usage *usage), (scope, usage)) \
    X(int, scope_snapshot, \
      (const heaptally_scope *scope, const heaptally_snapshot_options *options, \
       heaptally_snapshot **snapshot), \
      (scope, options, snapshot)) \
    X(int, scope_end, (heaptally_scope *scope), (scope)) \
    X(int, limit_set, (const char *limit), (limit)) \
    X(int, limit_check, (heaptally_limit_status *status), (status)) \
    X(int, hooks_set, (const heaptally_hooks *hooks), (hooks))
/* clang-format on */

#define DECLARE(result, name, parameters, arguments) result api_##name parameters;
API_FUNCTIONS(DECLARE)
#undef DECLARE
