/* Tracks SQLite alone, through its own allocator hooks, with a label for each phase.
 *
 *     cc -g sqlite_hooks.c $(pkg-config --cflags --libs heaptally sqlite3) */
#include <heaptally.h>

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>

static sqlite3_mem_methods original;

static void *tracked_malloc(int bytes)
{
    void *block = original.xMalloc(bytes);
    heaptally_on_alloc(block, (size_t)bytes);
    return block;
}

static void tracked_free(void *block)
{
    heaptally_on_free(block);
    original.xFree(block);
}

static void *tracked_realloc(void *block, int bytes)
{
    heaptally_move move;
    heaptally_on_realloc_begin(block, &move);
    void *moved = original.xRealloc(block, bytes);
    heaptally_on_realloc_end(&move, moved, (size_t)bytes);
    return moved;
}

static int install_hooks(void)
{
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &original);
    sqlite3_mem_methods tracked = original;
    tracked.xMalloc = tracked_malloc;
    tracked.xFree = tracked_free;
    tracked.xRealloc = tracked_realloc;
    return sqlite3_config(SQLITE_CONFIG_MALLOC, &tracked);
}

static int execute(sqlite3 *database, const char *phase, const char *statement)
{
    heaptally_label_push(phase);
    int result = sqlite3_exec(database, statement, NULL, NULL, NULL);
    heaptally_label_pop();
    return result;
}

static void print_usage(const char *moment)
{
    int sqlite_blocks, highest;
    sqlite3_status(SQLITE_STATUS_MALLOC_COUNT, &sqlite_blocks, &highest, 0);
    heaptally_usage all = {.size = sizeof all}, loading = {.size = sizeof loading};
    heaptally_process_usage(&all);
    heaptally_label_usage("load", &loading);
    printf("%s: %ju bytes, %ju from loading, in %ju blocks; SQLite counts %d\n", moment,
           (uintmax_t)all.live_bytes, (uintmax_t)loading.live_bytes, (uintmax_t)all.live_blocks,
           sqlite_blocks);
}

int main(void)
{
    int result = heaptally_start(NULL);
    sqlite3 *database;
    if ((result < 0 && result != -EALREADY) || install_hooks() != SQLITE_OK ||
        sqlite3_open(":memory:", &database) != SQLITE_OK ||
        execute(database, "schema", "CREATE TABLE t(body)") != SQLITE_OK ||
        execute(database, "load",
                "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) "
                "INSERT INTO t SELECT zeroblob(1000) FROM n") != SQLITE_OK)
        return 1;
    print_usage("open");
    sqlite3_close(database);
    sqlite3_shutdown();
    print_usage("closed");
    return 0;
}
