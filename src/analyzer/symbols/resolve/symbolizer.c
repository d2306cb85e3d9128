#include "analyzer/symbols/resolve/symbolizer.h"

#include "analyzer/profile/model/limits.h"
#include "analyzer/symbols/resolve/cache.h"
#include "analyzer/symbols/resolve/inner_allocator.h"
#include "analyzer/symbols/resolve/perf_map.h"
#include "analyzer/util/files.h"
#include "analyzer/util/recorder.h"
#include "shared/format/identity.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_WARNINGS = 20, MOST_STRIPPED_NAMES = 3 };

struct symbolizer {
    struct finder finder;
    int root; /* See symbolizer_use_root; 0 if there is none. */
    struct symbol_cache cache;
    struct map allocators;             /* For inner_allocator_detect. */
    struct symbolizer_options options; /* For the progress callback. */
};

struct wanted_frame {
    uint64_t address;
    uint32_t module, id;
};

/* The work on one profile. */
struct naming {
    struct symbolizer *symbolizer;
    struct names *names;
    struct profile *profile;
    ARRAY(struct wanted_frame) wanted; /* By module and address. */
    /* Indexed by frame. Set only where they add to what the profile has. */
    struct answer *answers;
    bool has_news;
    ARRAY(const char *) warnings;
    ARRAY(const char *) stripped; /* Names of modules. */
};

int symbolizer_create(const struct symbolizer_options *options, struct symbolizer **symbolizer,
                      struct error *error)
{
    struct symbolizer *created = calloc(1, sizeof *created);
    *symbolizer = NULL;
    if (!created)
        return error_no_memory(error);
    if (options)
        created->options = *options;
    int result = 0;
    for (size_t i = 0; !result && i < created->options.directory_count; i++)
        result = directories_add(&created->finder.directories, options->directories[i], error);
    if (result)
        symbolizer_free(created);
    else
        *symbolizer = created;
    return result;
}

void symbolizer_use_root(struct symbolizer *symbolizer, int directory)
{
    symbolizer->root = directory;
}

struct finder *symbolizer_finder(struct symbolizer *symbolizer)
{
    return &symbolizer->finder;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    finder_free(&symbolizer->finder);
    symbol_cache_free(&symbolizer->cache);
    map_free(&symbolizer->allocators);
    free(symbolizer);
}

enum { KNOWS_FILE = 1, KNOWS_FUNCTION = 2, KNOWS_ALL = KNOWS_FILE | KNOWS_FUNCTION };

/* Ranks how detailed a frame's locations are, by the outermost one. Higher is better. */
static int detail_of(const struct profile_location *locations, uint32_t first, uint32_t count)
{
    if (!count)
        return 0;
    const struct profile_location *outermost = &locations[first + count - 1];
    return (outermost->function ? KNOWS_FUNCTION : 0) | (outermost->file ? KNOWS_FILE : 0);
}

static int knowledge_of_frame(const struct profile *profile, uint32_t id)
{
    const struct profile_frame *frame = &profile->frames[id];
    return detail_of(profile->locations, frame->first_location, frame->location_count);
}

static int compare_wanted(const void *left, const void *right)
{
    const struct wanted_frame *first = left, *second = right;
    if (first->module != second->module)
        return first->module > second->module ? 1 : -1;
    return (first->address > second->address) - (first->address < second->address);
}

static void list_wanted_frames(struct naming *naming)
{
    const struct profile *profile = naming->profile;
    for (uint32_t id = 1; id < profile->frame_count; id++) {
        struct wanted_frame frame = {profile->frames[id].address, profile->frames[id].module, id};
        if (frame.address && profile->frames[id].language != FORMAT_PYTHON &&
            knowledge_of_frame(profile, id) != KNOWS_ALL)
            names_check(naming->names, ARRAY_APPEND(&naming->wanted, frame));
    }
    if (naming->wanted.count)
        qsort(naming->wanted.items, naming->wanted.count, sizeof(struct wanted_frame),
              compare_wanted);
}

/* Keeps the answers that add to the profile. Returns whether every frame now has a function. */
static bool take_answers(struct naming *naming, const struct wanted_frame *frames, size_t count,
                         struct lookup lookup)
{
    bool all_named = true;
    for (size_t i = 0, index = 0; i < count; i++) {
        index += lookup.addresses[index] != frames[i].address - 1;
        struct answer answer = lookup.answers[index];
        int old = knowledge_of_frame(naming->profile, frames[i].id);
        int found =
            detail_of(naming->names->locations.items, answer.first_location, answer.location_count);
        if (found > old) {
            naming->answers[frames[i].id] = answer;
            naming->has_news = true;
        }
        all_named &= ((old | found) & KNOWS_FUNCTION) != 0;
    }
    return all_named;
}

static void note_outcome(struct naming *naming, const struct profile_module *module,
                         struct module_outcome outcome, bool all_named)
{
    if (outcome.warning && (outcome.was_found || !all_named))
        names_check(naming->names, ARRAY_APPEND(&naming->warnings, outcome.warning));
    if (!outcome.was_found || !outcome.is_stripped || all_named ||
        module_is_system_runtime(module) || module->python_role)
        return;
    for (size_t i = 0; i < naming->stripped.count; i++)
        if (naming->stripped.items[i] == module->path)
            return;
    names_check(naming->names, ARRAY_APPEND(&naming->stripped, module->path));
}

static void look_up_generated_code(struct naming *naming, const struct wanted_frame *frames,
                                   size_t count, struct lookup lookup)
{
    static const char *const no_map =
        "some frames are in generated code, and have no names because the program wrote no perf "
        "map; give node --perf-basic-prof, and java -XX:+PreserveFramePointer -XX:-MethodFlushing "
        "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
    static const char *const ambiguous =
        "generated code was replaced while the program ran, so some frames may have the name of "
        "the later function at their address";
    struct profile *profile = naming->profile;
    for (size_t i = 0; i < count; i++)
        profile->frames[frames[i].id].language = FORMAT_JIT;
    enum perf_map_outcome outcome =
        perf_map_look_up(&naming->symbolizer->finder, &profile->process, lookup, naming->names);
    if (!take_answers(naming, frames, count, lookup) && outcome == PERF_MAP_MISSING)
        names_check(naming->names, ARRAY_APPEND(&naming->warnings, no_map));
    if (outcome == PERF_MAP_AMBIGUOUS)
        names_check(naming->names, ARRAY_APPEND(&naming->warnings, ambiguous));
}

/* The frames are all of one module. */
static void look_up_frames(struct naming *naming, const struct wanted_frame *frames, size_t count)
{
    struct symbolizer *symbolizer = naming->symbolizer;
    uint64_t *addresses = calloc(count, sizeof *addresses);
    struct lookup lookup = {addresses, calloc(count, sizeof *lookup.answers), 0};
    for (size_t i = 0; addresses && i < count; i++)
        if (!i || frames[i].address != frames[i - 1].address)
            addresses[lookup.count++] = frames[i].address - 1;
    if (!addresses || !lookup.answers) {
        names_check(naming->names, false);
    } else if (frames->module) {
        const struct profile_module *module = &naming->profile->modules[frames->module];
        struct module_outcome outcome =
            symbol_cache_look_up(&symbolizer->cache, &symbolizer->finder, module, lookup);
        note_outcome(naming, module, outcome, take_answers(naming, frames, count, lookup));
    } else {
        look_up_generated_code(naming, frames, count, lookup);
    }
    free(addresses);
    free(lookup.answers);
}

static void report_progress(const struct naming *naming, const char *path, size_t frames_done)
{
    const struct symbolizer_options *options = &naming->symbolizer->options;
    if (options->progress)
        options->progress(options->progress_context, path, frames_done, naming->wanted.count);
}

static void look_up_modules(struct naming *naming)
{
    const struct wanted_frame *frames = naming->wanted.items;
    for (size_t first = 0, end = 0; first < naming->wanted.count; first = end) {
        uint32_t module = frames[first].module;
        while (end < naming->wanted.count && frames[end].module == module)
            end++;
        if (module)
            report_progress(naming, naming->profile->modules[module].path, first);
        look_up_frames(naming, frames + first, end - first);
    }
    report_progress(naming, NULL, naming->wanted.count);
}

static bool adopt_string(struct profile *profile, const char **string)
{
    return !*string || (*string = string_pool_add(profile->strings, *string));
}

static bool copy_locations(struct naming *naming, uint32_t id, struct profile_location *to)
{
    struct profile *profile = naming->profile;
    const struct profile_frame *frame = &profile->frames[id];
    struct answer answer = naming->answers[id];
    if (!answer.location_count && frame->location_count)
        memcpy(to, profile->locations + frame->first_location, frame->location_count * sizeof *to);
    for (uint32_t i = 0; i < answer.location_count; i++) {
        to[i] = naming->names->locations.items[answer.first_location + i];
        if (!adopt_string(profile, &to[i].function) || !adopt_string(profile, &to[i].file))
            return false;
    }
    return true;
}

static uint32_t new_location_count(const struct naming *naming, uint32_t id)
{
    uint32_t found = naming->answers[id].location_count;
    uint32_t old = naming->profile->frames[id].location_count;
    return found ? found : old ? old : 1;
}

/* Stores the new locations in the profile. On failure the profile is unchanged. */
static bool replace_locations(struct naming *naming)
{
    struct profile *profile = naming->profile;
    size_t count = 1;
    for (uint32_t id = 1; id < profile->frame_count; id++)
        count += new_location_count(naming, id);
    struct profile_location *locations =
        count <= LIMIT_LOCATIONS ? array_allocate(count, sizeof *locations) : NULL;
    bool done = locations;
    for (uint32_t id = 1, first = 1; done && id < profile->frame_count; id++) {
        done = copy_locations(naming, id, locations + first);
        first += new_location_count(naming, id);
    }
    if (!done) {
        free(locations);
        return false;
    }
    profile->location_count = 1;
    for (uint32_t id = 1; id < profile->frame_count; id++) {
        profile->frames[id].location_count = new_location_count(naming, id);
        profile->frames[id].first_location = profile->location_count;
        profile->location_count += profile->frames[id].location_count;
    }
    free(profile->locations);
    profile->locations = locations;
    profile->has_names = true;
    return true;
}

/* Suggests only what has not been tried. */
static const char *debuginfod_advice(const struct finder *finder)
{
    if (debuginfod_lacks_library(&finder->debuginfod))
        return "or install libdebuginfod for DEBUGINFOD_URLS";
    return debuginfod_is_configured() ? "or add a server to DEBUGINFOD_URLS that has them"
                                      : "or set DEBUGINFOD_URLS";
}

static bool add_stripped_hint(struct naming *naming)
{
    struct string_pool *strings = naming->profile->strings;
    size_t count = naming->stripped.count;
    const char *list = naming->stripped.items[0];
    for (size_t i = 1; list && i < count && i < MOST_STRIPPED_NAMES; i++)
        list = string_pool_format(strings, "%s%s%s", list, i + 1 == count ? " and " : ", ",
                                  naming->stripped.items[i]);
    if (list && count > MOST_STRIPPED_NAMES)
        list = string_pool_format(strings, "%s and %zu more", list, count - MOST_STRIPPED_NAMES);
    const struct finder *finder = &naming->symbolizer->finder;
    const char *directory_advice = finder->directories.paths.count
                                       ? "add the debug file of the same build to --symbols DIR"
                                       : "pass --symbols DIR";
    const char *hint =
        list ? string_pool_format(strings,
                                  "%s %s stripped, so some frames have no names; install debug "
                                  "symbols, %s, %s",
                                  list, count == 1 ? "is" : "are", directory_advice,
                                  debuginfod_advice(finder))
             : NULL;
    return hint && profile_add_warning(naming->profile, hint);
}

static bool replace_warnings(struct naming *naming)
{
    struct profile *profile = naming->profile;
    size_t count = naming->warnings.count;
    profile->warning_count = 0;
    bool done = true;
    for (size_t i = 0; done && i < count && i < MOST_WARNINGS; i++)
        done = profile_add_warning(profile, naming->warnings.items[i]);
    if (done && count > MOST_WARNINGS) {
        const char *rest = string_pool_format(profile->strings, "%zu more modules lack names",
                                              count - MOST_WARNINGS);
        done = rest && profile_add_warning(profile, rest);
    }
    return done && (!naming->stripped.count || add_stripped_hint(naming));
}

static bool name_frames(struct naming *naming)
{
    list_wanted_frames(naming);
    look_up_modules(naming);
    if (naming->names->out_of_memory)
        return false;
    /* The stored warnings tell what was missing where the profile was finished. Keep them, unless
     * the binaries were found here too and the advice can follow what was tried. */
    if (naming->profile->has_names && !naming->has_news)
        return naming->warnings.count || !naming->stripped.count || replace_warnings(naming);
    return replace_locations(naming) && replace_warnings(naming);
}

static pid_t visible_pid(const struct profile *profile)
{
    const struct profile_process *process = &profile->process;
    if (process->state != FORMAT_STATE_RUNNING || profile->finished)
        return 0;
    bool is_elsewhere =
        process->pid_namespace &&
        process->pid_namespace != files_identify_path(IDENTITY_PID_NAMESPACE_PATH).inode;
    return is_elsewhere ? recorder_find_pid(process->pid, process->process_identity)
                        : (pid_t)process->pid;
}

static bool lacks_process_files(const struct finder *finder, const struct profile_process *process)
{
    struct file_identity own_root = files_identify_path("/");
    uint64_t own_namespace = files_identify_path(IDENTITY_MOUNT_NAMESPACE_PATH).inode;
    return process->paths_identity &&
           process->paths_identity != identity_of_paths(own_namespace, own_root) &&
           access(finder->root, X_OK) != 0;
}

int symbolizer_name_frames(struct symbolizer *symbolizer, struct profile *profile, pid_t pid,
                           struct error *error)
{
    struct finder *finder = &symbolizer->finder;
    if (profile->has_names && !finder->directories.paths.count && !debuginfod_is_configured())
        return 0;
    finder->pid = pid ? pid : visible_pid(profile);
    finder->root[0] = '\0';
    if (symbolizer->root > 0)
        snprintf(finder->root, sizeof finder->root, "/proc/self/fd/%d", symbolizer->root);
    else if (finder->pid)
        snprintf(finder->root, sizeof finder->root, "/proc/%d/root", finder->pid);
    finder->lacks_process_files = lacks_process_files(finder, &profile->process);
    if (!profile->has_names)
        inner_allocator_detect(finder, &symbolizer->allocators, profile);
    struct naming naming = {.symbolizer = symbolizer,
                            .names = &symbolizer->cache.names,
                            .profile = profile,
                            .answers = array_allocate(profile->frame_count, sizeof(struct answer))};
    bool done = naming.answers && symbol_cache_prepare(&symbolizer->cache) && name_frames(&naming);
    free(naming.wanted.items);
    free(naming.answers);
    free(naming.warnings.items);
    free(naming.stripped.items);
    return done ? 0 : error_no_memory(error);
}
