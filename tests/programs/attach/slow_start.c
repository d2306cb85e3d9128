/* A library whose constructor reaches a checkpoint, with the loader locked. */
#include "testing.h"

__attribute__((constructor)) static void start(void)
{
    checkpoint();
}
