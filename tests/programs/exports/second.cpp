// A part of namesakes.cpp.
#include "testing.h"

SITE static void init()
{
    keep(malloc(5000));
}

void call_second()
{
    init();
}
