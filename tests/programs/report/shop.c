/* One site for each view. The arguments scale the cache and the churn, and add a leak. */
#include "testing.h"

#include <string.h>

enum { MEBIBYTE = 1 << 20 };

SITE static void *xmalloc(size_t bytes)
{
    return keep(malloc(bytes));
}

SITE static void load_names(void)
{
    keep(xmalloc(7000));
}

SITE static void load_prices(void)
{
    keep(xmalloc(3000));
}

SITE static void copy_title(const char *title)
{
    keep(strdup(title));
}

SITE static void fill_cache(int count)
{
    for (int i = 0; i < count; i++)
        keep(malloc(1000)); /* the cache */
}

static inline __attribute__((always_inline)) void *new_page(void)
{
    return keep(calloc(1, MEBIBYTE)); /* a page */
}

SITE static void spike(int count)
{
    void *pages[8];
    for (int i = 0; i < count; i++)
        pages[i] = new_page();
    for (int i = 0; i < count; i++)
        free(pages[i]);
}

SITE static void warm_up(void)
{
    void *first = keep(malloc(3 * MEBIBYTE)); /* the first buffer */
    void *second = keep(malloc(500));         /* the second buffer */
    free(first);
    free(second);
}

SITE static void churn(int count)
{
    for (int i = 0; i < count; i++)
        free(keep(malloc(4000)));
}

SITE static void leak(size_t bytes)
{
    keep(malloc(bytes));
}

int main(int count, char **words)
{
    warm_up();
    fill_cache(count > 1 ? (int)strtol(words[1], NULL, 10) : 100);
    spike(8);
    churn(count > 2 ? (int)strtol(words[2], NULL, 10) : 5000);
    load_names();
    load_prices();
    copy_title("sixteen letters!");
    if (count > 3)
        leak(strtoul(words[3], NULL, 10));
    return 0;
}
