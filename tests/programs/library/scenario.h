/* What the library's test programs share. Each holds scenarios, of which argv[1] picks one. */
#pragma once

#include "testing.h"

#include <errno.h>
#include <heaptally.h>
#include <pthread.h>
#include <string.h>

#define OK(call) EQUAL(call, 0)
#define EQUAL(actual, expected)                                                                    \
    do {                                                                                           \
        long long is = (long long)(actual), should = (long long)(expected);                        \
        if (is != should) {                                                                        \
            dprintf(2, "%s:%d: %s is %lld, not %lld\n", __FILE__, __LINE__, #actual, is, should);  \
            _exit(42);                                                                             \
        }                                                                                          \
    } while (0)

struct scenario {
    const char *name;
    void (*run)(void);
};

/* clang-format off */
#define SCENARIO(function) {#function, function}
/* clang-format on */

#define SCENARIOS(...)                                                                             \
    int main(int count, char **arguments)                                                          \
    {                                                                                              \
        static const struct scenario all[] = {__VA_ARGS__};                                        \
        for (size_t i = 0; i < sizeof all / sizeof *all; i++) {                                    \
            if (count == 2 && strcmp(arguments[1], all[i].name) == 0) {                            \
                all[i].run();                                                                      \
                return 0;                                                                          \
            }                                                                                      \
        }                                                                                          \
        return 2;                                                                                  \
    }

/* With the options of the environment, unless hooks have started it. */
static inline void start(void)
{
    int result = heaptally_start(NULL);
    REQUIRE(result == 0 || result == -EALREADY);
}

/* An address that no real allocator hands out. The library never touches a block. */
static inline void *fake(size_t number)
{
    return (void *)(0x200000000 + number * 64);
}

static inline heaptally_usage process_usage(void)
{
    heaptally_usage usage = {.size = sizeof usage};
    OK(heaptally_process_usage(&usage));
    return usage;
}

static inline heaptally_usage thread_usage(pid_t tid)
{
    heaptally_usage usage = {.size = sizeof usage};
    OK(heaptally_thread_usage(tid, &usage));
    return usage;
}

static inline heaptally_row row_of(const heaptally_snapshot *snapshot, heaptally_table table,
                                   size_t index)
{
    heaptally_row row = {.size = sizeof row};
    OK(heaptally_snapshot_row(snapshot, table, index, &row));
    return row;
}

static inline heaptally_snapshot *take(heaptally_order order)
{
    heaptally_snapshot_options options = {.size = sizeof options, .order = order, .blocks = 1};
    heaptally_snapshot *snapshot;
    OK(heaptally_snapshot_take(&options, &snapshot));
    return snapshot;
}

static inline pthread_t spawn(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    OK(pthread_create(&thread, NULL, function, argument));
    return thread;
}

static inline void on_another_thread(void *(*function)(void *), void *argument)
{
    OK(pthread_join(spawn(function, argument), NULL));
}

static inline void *report_free(void *block)
{
    heaptally_on_free(block);
    return NULL;
}

static inline void report_move(void *block, void *moved, size_t bytes)
{
    heaptally_move move;
    heaptally_on_realloc_begin(block, &move);
    heaptally_on_realloc_end(&move, moved, bytes);
}
