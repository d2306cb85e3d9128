/* A plugin with a copy of the library of its own. */
#include "scenario.h"

/* Returns the live bytes that this copy then sees. */
__attribute__((visibility("default"))) uint64_t plugin_report(size_t number, size_t bytes)
{
    start();
    heaptally_on_alloc(fake(number), bytes);
    heaptally_usage usage = {.size = sizeof usage};
    OK(heaptally_label_usage("plugins", &usage));
    return usage.live_bytes;
}

__attribute__((visibility("default"))) void plugin_label(int is_on)
{
    start();
    OK(is_on ? heaptally_label_push("plugins") : heaptally_label_pop());
}
