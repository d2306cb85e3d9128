/* Builds the graph that its input describes: the number of blocks, each one's size, the number of
 * pointers, and for each pointer the indices of its source and its target. Sources from the number
 * of blocks on are the roots `first`, `second` and `third`. */
#include "testing.h"

enum { MOST_BLOCKS = 256, MOST_POINTERS = 32 };

void *first[MOST_POINTERS], *second[MOST_POINTERS], *third[MOST_POINTERS];

static size_t read_number(void)
{
    size_t number = 0;
    for (char digit; read(0, &digit, 1) == 1 && digit >= '0';)
        number = 10 * number + (size_t)(digit - '0');
    return number;
}

static SITE void build_graph(void)
{
    void **nodes[MOST_BLOCKS + 3];
    size_t used[MOST_BLOCKS + 3] = {0};
    size_t count = read_number();
    REQUIRE(count <= MOST_BLOCKS);
    for (size_t i = 0; i < count; i++)
        nodes[i] = calloc(1, read_number());
    nodes[count] = first;
    nodes[count + 1] = second;
    nodes[count + 2] = third;
    for (size_t left = read_number(); left > 0; left--) {
        size_t source = read_number(), target = read_number();
        REQUIRE(source < count + 3 && target < count && used[source] < MOST_POINTERS);
        nodes[source][used[source]++] = nodes[target];
    }
}

static SITE void wipe_stack(void)
{
    char room[16 << 10] = {0};
    keep(room);
}

int main(void)
{
    build_graph();
    wipe_stack();
    checkpoint();
}
