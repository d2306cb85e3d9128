/* One stack allocates under two labels and under none, in turn, until it is long known. */
#include "heaptally.h"
#include "testing.h"

int main(void)
{
    const char *const labels[] = {NULL, "one", "two"};
    for (size_t i = 0; i < 30000; i++) {
        const char *label = keep((void *)labels[i % 3]);
        REQUIRE(!label || heaptally_label_push(label) == 0);
        keep(malloc(100 + i % 3));
        REQUIRE(!label || heaptally_label_pop() == 0);
    }
    return 0;
}
