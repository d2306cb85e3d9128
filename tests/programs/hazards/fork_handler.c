/* A library whose fork handler allocates, and is registered before the preload's constructor runs.
 */
#include "hazards.h"

DEFINE_SITE(in_handler, 300)

static void handle_fork(void)
{
    in_handler();
}

__attribute__((constructor)) static void install_handler(void)
{
    REQUIRE(pthread_atfork(NULL, NULL, handle_fork) == 0);
}
