/* Lets a test program skip time. The runtime counts from a start that it keeps in the mapped
 * profile, so moving that start back makes a run of a second last a week. */
#pragma once

#include "shared/format/format.h"
#include "testing.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#define SECOND_NS 1000000000ULL

/* The profile is the first shared mapping that begins with the magic word. */
static volatile uint64_t *find_start(void)
{
    static char maps[1 << 16];
    int fd = open("/proc/self/maps", O_RDONLY);
    for (ssize_t length = 0, more = 1; more > 0; length += more)
        more = read(fd, maps + length, sizeof maps - 1 - length);
    close(fd);
    for (char *line = strtok(maps, "\n"); line; line = strtok(NULL, "\n")) {
        char *start = (char *)strtoul(line, NULL, 16);
        if (strstr(line, " rw-s 00000000 ") && memcmp(start, "HEAPTALY", 8) == 0) {
            start += ((struct format_header *)start)->first_chunk_offset;
            start += sizeof(struct format_chunk);
            return &((struct format_process *)start)->start_monotonic_ns;
        }
    }
    REQUIRE(!"there is a profile");
}

/* Moves the profile's clock forward to this time, unless it is past it. Returns its time. */
static uint64_t skip_to(uint64_t time_ns)
{
    static volatile uint64_t *start_ns;
    if (!start_ns)
        start_ns = find_start();
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    uint64_t now_ns = clock.tv_sec * SECOND_NS + clock.tv_nsec - *start_ns;
    if (now_ns >= time_ns)
        return now_ns;
    *start_ns -= time_ns - now_ns;
    return time_ns;
}
