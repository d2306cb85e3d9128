/* Allocates 1001 bytes from a copy of a function in anonymous memory, and describes that in a perf
 * map: in the directory argv[1], with the prefix argv[2] before each number. Prints the map's path.
 */
#include "testing.h"

#include <string.h>
#include <sys/mman.h>

enum { CODE_BYTES = 128 };

typedef void *allocator(size_t);

SITE static void *call(allocator *allocate, size_t bytes)
{
    return keep(allocate(bytes));
}

int main(int argument_count, char **arguments)
{
    REQUIRE(argument_count == 3);
    char *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code != MAP_FAILED);
    memcpy(code, keep((void *)call), CODE_BYTES);
    REQUIRE(mprotect(code, CODE_BYTES, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(code, code + CODE_BYTES);
    keep(((__typeof__(call) *)code)(malloc, 1001));

    char path[4096];
    snprintf(path, sizeof path, "%s/perf-%d.map", arguments[1], getpid());
    FILE *map = fopen(path, "w");
    REQUIRE(map);
    const char *prefix = arguments[2];
    size_t start = (size_t)code;
    fprintf(map, "not a line\n%s%zx %s%x replaced\n", prefix, start, prefix, CODE_BYTES);
    fprintf(map, "%s%zx %s%x JS:*render app.js:3\r\n", prefix, start, prefix, CODE_BYTES);
    fprintf(map, "%s%zx %s%x neighbour\n", prefix, start - CODE_BYTES, prefix, CODE_BYTES);
    REQUIRE(fclose(map) == 0);
    puts(path);
    return 0;
}
