/* Prints by how much the tracker sees the heap grow: 5000. */
#include <heaptally.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile block;

int main(void)
{
    heaptally_usage before = {.size = sizeof before}, after = {.size = sizeof after};
    heaptally_process_usage(&before);
    block = malloc(5000);
    heaptally_process_usage(&after);
    printf("%lld\n", (long long)(after.live_bytes - before.live_bytes));
    return 0;
}
