/* Builds a heap for `heaptally holders`, and then waits. usage: retained list|table COUNT BYTES
 *
 * In the list, each node points to the next. In the table, each node is also reached from an array,
 * and points to a random earlier one. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct node {
    struct node *other;
};

struct node *volatile list;
struct node **volatile table;

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    const size_t count = strtoul(argv[2], NULL, 10), bytes = strtoul(argv[3], NULL, 10);
    if (strcmp(argv[1], "table") == 0)
        table = calloc(count, sizeof(struct node *));
    uint64_t random = 1;
    for (size_t i = 0; i < count; i++) {
        struct node *node = memset(malloc(bytes), 1, bytes);
        random = random * 6364136223846793005U + 1;
        if (table) {
            node->other = table[(random >> 33) % (i + 1)];
            table[i] = node;
        } else {
            node->other = list;
            list = node;
        }
    }
    puts("ready");
    fflush(stdout);
    pause();
}
