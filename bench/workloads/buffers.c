/* Mostly realloc: 512 buffers grow by a few bytes at a time, and start again when they are full.
 *
 * usage: buffers CALLS */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static struct buffer {
    char *data;
    size_t bytes;
} buffers[512];

__attribute__((noipa)) static void append(struct buffer *buffer, size_t bytes) {
    buffer->data = realloc(buffer->data, buffer->bytes + bytes);
    memset(buffer->data + buffer->bytes, 1, bytes);
    buffer->bytes += bytes;
}

int main(int argc, char **argv) {
    uint64_t random = 1;
    for (long left = argc == 2 ? atol(argv[1]) : 0; left > 0; left -= 2) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        struct buffer *buffer = &buffers[random >> 55];
        append(buffer, 4);
        append(buffer, 1 + (random >> 40 & 31));
        if (buffer->bytes > 1000) {
            free(buffer->data);
            *buffer = (struct buffer){0};
        }
    }
    return 0;
}
