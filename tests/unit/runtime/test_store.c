/* The store, on a file in memory. */
#include "runtime/store/store.h"

#include "../unit.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void more_chunks_than_the_store_can_list_mark_the_profile(void **unused)
{
    (void)unused;
    static struct store store;
    struct memory memory = {0};
    int fd = memfd_create("store", MFD_CLOEXEC);
    assert_int_equal(store_open(&store, &memory, fd, 1 << 30), 0);
    close(fd);
    store.has_warned = true;

    size_t tables = 0;
    for (struct table table; tables < 2 * STORE_MAX_MAPPINGS; tables++) {
        table_init(&table, FORMAT_CHUNK_LABELS, sizeof(struct format_label), 1 << 16);
        if (!table_append(&store, &table))
            break;
    }
    assert_int_equal(tables, STORE_MAX_MAPPINGS - 1);
    assert_int_equal(store.process->gaps, FORMAT_GAP_FILE);
    assert_int_equal(store.process->gap_errno, EOVERFLOW);
    store_discard(&store);
}

enum { TABLES = 12, APPENDS = 3000 };

/* Reads the file as a reader would, and returns how many records hold their own ID and type. */
static size_t count_right_records(int fd)
{
    struct format_header header;
    assert_int_equal(pread(fd, &header, sizeof header, 0), sizeof header);
    const char *file = mmap(NULL, header.used_bytes, PROT_READ, MAP_SHARED, fd, 0);
    size_t right_count = 0;
    uint64_t offset = header.first_chunk_offset;
    while (offset < header.used_bytes) {
        const struct format_chunk *chunk = (const void *)(file + offset);
        assert_true(chunk->type &&
                    chunk->chunk_bytes >=
                        sizeof *chunk + (uint64_t)chunk->record_count * chunk->record_bytes);
        for (uint32_t i = 0; chunk->type != FORMAT_CHUNK_PROCESS && i < chunk->record_count; i++) {
            const uint32_t *record =
                (const void *)((const char *)(chunk + 1) + (size_t)i * chunk->record_bytes);
            right_count += record[0] == chunk->first_index + i && record[1] == chunk->type;
        }
        offset += chunk->chunk_bytes;
    }
    assert_int_equal(offset, header.used_bytes);
    munmap((void *)file, header.used_bytes);
    return right_count;
}

static void tables_that_grow_in_any_order_fill_the_file_without_overlap(void **unused)
{
    (void)unused;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        static struct store store;
        static struct table tables[TABLES];
        struct memory memory = {0};
        uint64_t random = seed;
        int fd = memfd_create("store", MFD_CLOEXEC);
        assert_int_equal(store_open(&store, &memory, fd, 1 << 30), 0);
        for (uint32_t i = 0; i < TABLES; i++)
            table_init(&tables[i], FORMAT_CHUNK_TEXT + i, 8 + 8 * random_below(&random, 24),
                       2U << random_below(&random, 6));
        size_t written = 0;
        /* Some tables begin late, when the first mapping is full. */
        for (uint32_t append = 0; append < APPENDS; append++) {
            struct table *table = &tables[random_below(&random, 1 + append * TABLES / APPENDS)];
            uint32_t count = 1 + random_below(&random, 30);
            uint32_t id = table_append_many(&store, table, count);
            assert_int_not_equal(id, 0);
            for (; count; count--, id++, written++) {
                uint32_t *record = table_at(table, id, table->record_bytes);
                memset(record, 0xff, table->record_bytes);
                record[0] = id;
                record[1] = table->type;
            }
        }
        assert_true(store.mapping_count > 1);
        assert_int_equal(count_right_records(fd), written);
        store_discard(&store);
        close(fd);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(more_chunks_than_the_store_can_list_mark_the_profile),
        cmocka_unit_test(tables_that_grow_in_any_order_fill_the_file_without_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
