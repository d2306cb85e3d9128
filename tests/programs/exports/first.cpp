// A part of namesakes.cpp.
#include "testing.h"

SITE static void init()
{
    keep(malloc(3000));
}

void call_first()
{
    init();
}
