/* Holds 1,000, 2,000 and 3,000 bytes under three labels, and has freed a million more. It resets
 * its counts after the first line of input. */
#include "heaptally.h"
#include "testing.h"

int main(void)
{
    const char *const labels[] = {"tenant a", "b\"\n", "tenant c"};
    for (size_t i = 0; i < 3; i++) {
        REQUIRE(heaptally_label_push(labels[i]) == 0);
        keep(malloc(1000 * (i + 1)));
        REQUIRE(heaptally_label_pop() == 0);
    }
    free(keep(malloc(1000000)));
    checkpoint();
    REQUIRE(heaptally_reset() == 0);
    checkpoint();
    return 0;
}
