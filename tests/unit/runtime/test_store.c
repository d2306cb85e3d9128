/* The store, on a file in memory. */
#include "runtime/store/store.h"

#include "../unit.h"

#include <errno.h>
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
    for (struct table table; tables < 2 * STORE_MAX_CHUNKS; tables++) {
        table_init(&table, FORMAT_CHUNK_LABELS, sizeof(struct format_label), 2);
        if (!table_append(&store, &table))
            break;
    }
    assert_int_equal(tables, STORE_MAX_CHUNKS - 1);
    assert_int_equal(store.process->gaps, FORMAT_GAP_FILE);
    assert_int_equal(store.process->gap_errno, EOVERFLOW);
    store_discard(&store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(more_chunks_than_the_store_can_list_mark_the_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
