/* Built with frame pointers and without unwind data. */
#include "testing.h"

SITE void bare_descend(void (*function)(void), int depth)
{
    char *volatile room[8] = {0};
    if (depth)
        bare_descend(function, depth - 1);
    else
        function();
    keep(room[0]);
}
