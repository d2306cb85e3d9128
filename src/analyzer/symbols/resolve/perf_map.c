#include "analyzer/symbols/resolve/perf_map.h"

#include "analyzer/util/strings.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_LINE_BYTES = 4096,
    /* Files get their times from a coarse clock, and a map may be flushed late in an exit. */
    EARLY_SECONDS = 2,
    LATE_SECONDS = 60,
};

/* Checks the map's owner and time, because old maps stay in /tmp, anyone can write there, and PIDs
 * are reused. */
static bool belongs_to(const struct profile_process *process, const struct stat *status)
{
    const uint64_t second_ns = 1000000000;
    int64_t start = (int64_t)(process->start_unix_ns / second_ns);
    int64_t end = start + (int64_t)(process->duration_ns / second_ns);
    bool is_early = !(process->flags & FORMAT_ATTACHED) && status->st_mtime < start - EARLY_SECONDS;
    bool is_late = process->state == FORMAT_STATE_EXITED && status->st_mtime > end + LATE_SECONDS;
    bool is_trusted = geteuid() == 0 || status->st_uid == geteuid() || status->st_uid == 0;
    return is_trusted && !is_early && !is_late;
}

static FILE *open_in(const char *directory, const struct profile_process *process, bool is_given)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/perf-%" PRIu32 ".map", directory, process->pid);
    struct stat status;
    int descriptor = open_regular_file(path, &status);
    if (descriptor < 0)
        return NULL;
    FILE *stream = is_given || belongs_to(process, &status) ? fdopen(descriptor, "r") : NULL;
    if (!stream)
        close(descriptor);
    return stream;
}

static FILE *open_map(const struct finder *finder, const struct profile_process *process)
{
    FILE *stream = NULL;
    for (size_t i = 0; !stream && i < finder->directories.paths.count; i++)
        stream = open_in(finder->directories.paths.items[i], process, true);
    if (!stream && finder->pid) {
        char directory[64];
        snprintf(directory, sizeof directory, "/proc/%d/root/tmp", finder->pid);
        stream = open_in(directory, process, false);
    }
    return stream ? stream : open_in("/tmp", process, false);
}

/* Cuts ":NUMBER" off the end, and returns the number. 0 if the text does not end so. */
static uint32_t cut_number(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || colon[1 + strspn(colon + 1, "0123456789")])
        return 0;
    *colon = '\0';
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}

/* Both the name of a function and a path may hold spaces. */
static char *space_before_script(char *text)
{
    static const char *const starts[] = {" file://", " node:", " /"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (strstr(text, starts[i]))
            return strstr(text, starts[i]);
    return strrchr(text, ' ');
}

/* V8 writes "KIND:*FUNCTION SCRIPT:LINE:COLUMN", where the star or another mark tells the compiler.
 * Without the mark, all versions of a function are one. Any other name is kept whole. */
static struct profile_location parse_name(const char *name, struct names *names)
{
    static const char *const kinds[] = {
        "JS:", "LazyCompile:", "InterpretedFunction:", "Function:", "Script:", "Eval:"};
    char text[LONGEST_LINE_BYTES] = "";
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (starts_with(name, kinds[i]))
            snprintf(text, sizeof text, "%s", name + strlen(kinds[i]));
    uint32_t line = cut_number(text) ? cut_number(text) : 0;
    char *space = line ? space_before_script(text) : NULL;
    if (!space)
        return (struct profile_location){.function = names_intern(names, name)};
    *space = '\0';
    const char *function = text + strspn(text, "~^+*'"), *file = space + 1;
    file += starts_with(file, "file://") ? strlen("file://") : 0;
    return (struct profile_location){.function =
                                         names_intern(names, *function ? function : "(anonymous)"),
                                     .file = names_intern(names, *file ? file : NULL),
                                     .line = line};
}

/* "START SIZE NAME", in hexadecimal with or without 0x. Later lines replace earlier ones.
 * Returns whether this one has changed the name of an address. */
static bool apply_line(char *line, struct lookup lookup, struct names *names)
{
    char *after_start, *name;
    uint64_t start = strtoull(line, &after_start, 16);
    uint64_t bytes = strtoull(after_start, &name, 16);
    size_t spaces = strspn(name, " \t");
    name += spaces;
    name[strcspn(name, "\r\n")] = '\0';
    if (after_start == line || !spaces || !*name)
        return false;
    struct answer answer = {0};
    bool has_renamed = false;
    for (size_t i = lookup_first_from(lookup.addresses, lookup.count, start);
         i < lookup.count && lookup.addresses[i] - start < bytes; i++) {
        if (!answer.location_count)
            names_extend_answer(names, &answer, parse_name(name, names));
        const struct profile_location *known = names->locations.items;
        has_renamed |= lookup.answers[i].location_count && answer.location_count &&
                       known[lookup.answers[i].first_location].function !=
                           known[answer.first_location].function;
        lookup.answers[i] = answer;
    }
    return has_renamed;
}

enum perf_map_outcome perf_map_look_up(const struct finder *finder,
                                       const struct profile_process *process, struct lookup lookup,
                                       struct names *names)
{
    FILE *stream = open_map(finder, process);
    if (!stream)
        return PERF_MAP_MISSING;
    enum perf_map_outcome outcome = PERF_MAP_READ;
    char line[LONGEST_LINE_BYTES];
    for (bool starts_line = true; fgets(line, sizeof line, stream);) {
        bool ends_line = strchr(line, '\n');
        if (starts_line && apply_line(line, lookup, names))
            outcome = PERF_MAP_AMBIGUOUS;
        starts_line = ends_line;
    }
    fclose(stream);
    return outcome;
}
