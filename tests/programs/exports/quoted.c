/* Allocates on what claims to be line SOURCE_LINE of the file SOURCE_PATH. */
#include "testing.h"

#ifndef SOURCE_PATH
#define SOURCE_PATH "quoted.c"
#define SOURCE_LINE 1
#endif

int main(void)
{
#line SOURCE_LINE SOURCE_PATH
    keep(malloc(100));
    return 0;
}
