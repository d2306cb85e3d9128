/* Blocks on both sides of the limits that the recording options set. */
#include "hazards.h"

DEFINE_SITE(below, 999)
DEFINE_SITE(at_limit, 1000)
DEFINE_SITE(first_owner, 1000)

static void sizes(void)
{
    for (int i = 0; i < 100; i++) {
        below();
        at_limit();
    }
}

static SITE void *wrapper(void)
{
    return keep(at_limit());
}

static SITE void user(void)
{
    keep(wrapper());
}

static SITE void *second_owner(void *block)
{
    pthread_setname_np(pthread_self(), "resizer");
    return keep(realloc(keep(realloc(block, 9000)), 5000));
}

static void resizing(void)
{
    join(start_thread(second_owner, first_owner()));
}

DEFINE_SITE(grower, 1 << 10)

/* To 10.5 MiB, with much more allocated and freed on the way. */
static void *grow(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "grower");
    for (int i = 0; i < 10 * 1024 + 512; i++) {
        grower();
        free(below());
    }
    return NULL;
}

static void growth(void)
{
    join(start_thread(grow, NULL));
}

int main(int argc, char **argv)
{
    OFFER_SCENARIO(sizes);
    OFFER_SCENARIO(user);
    OFFER_SCENARIO(resizing);
    OFFER_SCENARIO(growth);
    return 2;
}
