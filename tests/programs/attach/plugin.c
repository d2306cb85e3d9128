/* Its constructor keeps 111 bytes, and each call of plugin_work 2,222. */
#include "testing.h"

static void *kept;

SITE __attribute__((constructor)) static void plugin_start(void)
{
    kept = keep(malloc(111));
}

__attribute__((destructor)) static void plugin_end(void)
{
    free(kept);
}

SITE void plugin_churn(void)
{
    free(keep(malloc(64)));
}

SITE void plugin_work(void)
{
    keep(malloc(2222));
    plugin_churn();
}
