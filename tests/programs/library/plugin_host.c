/* Loads two plugins, and closes the first. Together they hold 111 bytes under a label. */
#include "testing.h"

#include <dlfcn.h>
#include <stdint.h>

static uint64_t report(void *plugin, size_t number, size_t bytes)
{
    void (*label)(int) = dlsym(plugin, "plugin_label");
    uint64_t (*function)(size_t, size_t) = dlsym(plugin, "plugin_report");
    label(1);
    uint64_t live_bytes = function(number, bytes);
    label(0);
    return live_bytes;
}

int main(int count, char **arguments)
{
    REQUIRE(count == 3);
    void *first = dlopen(arguments[1], RTLD_NOW);
    REQUIRE(first && report(first, 0, 1) == 1);
    void *second = dlopen(arguments[2], RTLD_NOW);
    REQUIRE(second && report(second, 1, 10) == 11);
    REQUIRE(dlclose(first) == 0);
    REQUIRE(report(second, 2, 100) == 111);
    return 0;
}
