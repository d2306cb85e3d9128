/* usage: shop [ITEMS [kill]]
 *
 * With the default of 1,000 items:
 *   read_item, inlined into load_catalog   1,000 blocks of 4,096 bytes, kept
 *   build_index, on the thread "indexer"   100 blocks of 1,024 bytes, kept
 *   render_page                            one block of 8 MiB, at the peak, and then freed
 *   format_line                            5,000 temporary blocks of 64 bytes
 * With more items, build_index allocates nothing. */
#include "testing.h"

#include <pthread.h>
#include <signal.h>

static int item_count = 1000;

static inline __attribute__((always_inline)) void read_item(void)
{
    keep(malloc(4096)); /* The catalog's line. */
}

static SITE void load_catalog(void)
{
    for (int i = 0; i < item_count; i++)
        read_item();
}

static SITE void *build_index(void *unused)
{
    pthread_setname_np(pthread_self(), "indexer");
    for (int i = 0; i < 100 && item_count == 1000; i++)
        keep(malloc(1024));
    return unused;
}

static SITE void render_page(void)
{
    free(keep(malloc(8 << 20)));
}

static SITE void format_line(void)
{
    free(keep(malloc(64)));
}

int main(int argc, char **argv)
{
    if (argc > 1)
        item_count = (int)strtol(argv[1], NULL, 10);
    pthread_t indexer;
    REQUIRE(pthread_create(&indexer, NULL, build_index, NULL) == 0);
    REQUIRE(pthread_join(indexer, NULL) == 0);
    load_catalog();
    render_page();
    for (int i = 0; i < 5000; i++)
        format_line();
    if (argc > 2)
        raise(SIGKILL);
    return 0;
}
