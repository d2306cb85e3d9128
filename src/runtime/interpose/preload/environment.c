#include "runtime/interpose/preload/environment.h"

#include "runtime/tracker/confinement.h"

#include <string.h>

static bool starts_with(const char *entry, const char *start)
{
    return strncmp(entry, start, strlen(start)) == 0;
}

/* With room for the new entry and the final NULL. */
static size_t array_bytes(char *const *environment)
{
    size_t count = 0;
    while (environment[count])
        count++;
    return (count + 2) * sizeof *environment;
}

size_t environment_copy_bytes(char *const *environment)
{
    size_t entry_bytes = confinement_description_bytes();
    for (char *const *entry = environment; entry_bytes && entry && *entry; entry++) {
        if (starts_with(*entry, "LD_PRELOAD=") && strstr(*entry, "heaptally"))
            return array_bytes(environment) + entry_bytes;
    }
    return 0;
}

char **environment_copy(char *const *environment, void *buffer, size_t bytes)
{
    size_t text_offset = array_bytes(environment);
    struct text added = text_in((char *)buffer + text_offset, bytes - text_offset);
    confinement_describe(&added);
    char **copy = buffer;
    for (; *environment; environment++) {
        if (!starts_with(*environment, CONFINEMENT_VARIABLE "="))
            *copy++ = *environment;
    }
    *copy++ = added.data;
    *copy = NULL;
    return buffer;
}
