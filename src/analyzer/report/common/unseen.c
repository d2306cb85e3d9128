#include "analyzer/report/common/unseen.h"
#include "analyzer/profile/model/python.h"

#include "analyzer/report/common/quantity.h"
#include "analyzer/util/strings.h"
#include "analyzer/util/text_format.h"

#define REPORT_THE_BLOCKS "report its blocks through heaptally.h or the heaptally crate"

static bool has_patch_obstacle(const struct profile_module *module)
{
    return format_patch_outcome_in(module->flags) != FORMAT_PATCH_NONE &&
           !(module->flags & FORMAT_MODULE_ALLOCATOR_TRACKED);
}

/* The module that the allocations went to, or NULL if that is unknown. */
static const struct profile_module *find_bypassing_module(const struct profile *profile)
{
    const struct profile_module *found = NULL;
    for (uint32_t id = 1; id < profile->module_count; id++) {
        const struct profile_module *module = &profile->modules[id];
        if (module->flags & FORMAT_MODULE_DEFINES_MALLOC &&
            profile->process.gaps & FORMAT_GAP_OWN_MALLOC)
            return module;
        if (module->allocator && (!found || module->anonymous_bytes > found->anonymous_bytes))
            found = module;
        if (!found && has_patch_obstacle(module))
            found = module;
    }
    return found;
}

static void add_allocator(struct text *text, const struct profile *profile)
{
    const struct profile_module *module = find_bypassing_module(profile);
    bool is_library = module && !(module->flags & FORMAT_MODULE_EXECUTABLE);
    if (module && has_patch_obstacle(module)) {
        text_add_format(text, "%s inside %s %s", module->allocator ?: "the allocator",
                        is_library ? module->path : "the program",
                        profile_patch_obstacle(format_patch_outcome_in(module->flags)));
        return;
    }
    if (is_library && module->flags & FORMAT_MODULE_DEFINES_MALLOC) {
        text_add_format(text,
                        "the malloc of %s is loaded before heaptally's, and takes all calls; put "
                        "libheaptally-malloc.so first in LD_PRELOAD, or when linking",
                        module->path);
        return;
    }
    text_add_format(text, "%s has its own %s", is_library ? module->path : "the program",
                    profile->process.gaps & FORMAT_GAP_OWN_MALLOC ? "malloc" : "allocator");
    if (module && module->allocator)
        text_add_format(text, " (%s)", module->allocator);
    text_add(text, ", which heaptally does not see; ");
    if (module && module->flags & FORMAT_MODULE_STRIPPED)
        text_add(text, "it is stripped, so give its debug file to 'run --symbols', or get a build "
                       "with symbols, or ");
    else
        text_add(text, "let 'heaptally run' or a 'heaptally plan' patch it, which needs x86-64 and "
                       "its entry points' symbols, or ");
    text_add(text, "link the program to the allocator as a shared library, or " REPORT_THE_BLOCKS);
}

static void add_bound_module(struct text *text, const struct profile *profile)
{
    for (uint32_t id = 1; id < profile->module_count; id++) {
        if (profile->modules[id].flags & FORMAT_MODULE_CALLS_LIBC) {
            text_add_format(text,
                            "%s calls __libc_malloc or its kin, which go past heaptally; have it "
                            "call malloc while profiling",
                            profile->modules[id].path);
            return;
        }
    }
    text_add_format(text,
                    "%s was opened with RTLD_DEEPBIND or dlmopen, so its calls of malloc go past "
                    "heaptally; open it without those while profiling",
                    profile->process.bound_library ?: "a library");
}

void unseen_add_gap(struct text *text, const struct profile *profile)
{
    const struct profile_process *process = &profile->process;
    text_add_format(text, "the profile of %s (pid %u) is incomplete: ", process->program,
                    process->pid);
    if (process->gaps & FORMAT_GAP_EXEC)
        text_add_format(text, "it ended in exec, and %s was not tracked: %s",
                        process->exec_path ?: "the new program",
                        process->exec_obstacle ?: PROFILE_ENVIRONMENT_OBSTACLE);
    else if (process->gaps & (FORMAT_GAP_OWN_MALLOC | FORMAT_GAP_INNER_ALLOCATOR))
        add_allocator(text, profile);
    else
        add_bound_module(text, profile);
}

/* The module that has mapped most anonymous memory, if that can account for the unseen bytes. */
static const struct profile_module *find_mapper(const struct profile *profile)
{
    const struct profile_module *found = NULL;
    uint64_t most_bytes = (uint64_t)profile->process.resident.unseen_bytes / 2;
    for (uint32_t id = 1; id < profile->module_count; id++) {
        if (profile->modules[id].anonymous_bytes > most_bytes) {
            found = &profile->modules[id];
            most_bytes = found->anonymous_bytes;
        }
    }
    return found;
}

static bool may_be_static_data(const struct profile *profile)
{
    for (uint32_t id = 1; id < profile->module_count; id++) {
        const struct profile_module *module = &profile->modules[id];
        if (module->flags & FORMAT_MODULE_EXECUTABLE)
            return module->end - module->start >
                   (uint64_t)profile->process.resident.unseen_bytes / 4 * 3;
    }
    return false;
}

static void add_likely_cause(struct text *text, const struct profile *profile)
{
    const struct profile_process *process = &profile->process;
    const struct profile_module *mapper = find_mapper(profile);
    if (process->gaps & FORMAT_GAPS_OF_BYPASS)
        text_add(text,
                 "the allocations that go past heaptally; 'check --max-resident' covers them");
    else if (process->flags & FORMAT_REPORTED_ONLY)
        text_add(text, "memory that the program did not report; 'heaptally run' sees malloc too");
    else if (mapper)
        text_add_format(
            text, "memory that %s mapped itself, as a garbage collector or a pool does; %s",
            base_name(mapper->path),
            process->flags & FORMAT_TRACKS_MAPPINGS ? "--view mapped shows where"
                                                    : "record with --mmap to see where");
    else if (process->gaps || process->flags & FORMAT_WAS_PAUSED ||
             (process->flags & FORMAT_EXPECTS_UNKNOWN_FREES && !profile_follows_python(profile)))
        text_add(text, "blocks that were left out, as in a pause; record them too");
    else if (process->flags & FORMAT_ATTACHED)
        text_add(text, "memory that the program mapped itself, its static data or its stacks; "
                       "'heaptally run --mmap' shows who maps memory");
    else if (may_be_static_data(profile))
        text_add(text, "the program's static data; if that holds a pool, " REPORT_THE_BLOCKS);
    else if (process->resident.stack_bytes > process->resident.unseen_bytes / 2)
        text_add(text, "the stacks of its threads; 'heaptally rss' measures them while it runs");
    else
        text_add(text, "a library's static data, or memory from a bare system call; 'heaptally "
                       "rss' divides it up while the program runs");
}

void unseen_add_amount(struct text *text, const struct profile *profile)
{
    const struct profile_process *process = &profile->process;
    text_add_format(text,
                    "%s of the resident memory of %s (pid %u) was not seen, beside a heap of at "
                    "most %s. It is probably ",
                    quantity_bytes(process->resident.unseen_bytes).text, process->program,
                    process->pid, quantity_bytes(profile->totals.max_bytes).text);
    add_likely_cause(text, profile);
}

struct unseen_totals unseen_totals_of(const struct analysis_source *sources, uint32_t count)
{
    struct unseen_totals totals = {.has_peak_resident = true, .has_unseen = true};
    for (const struct analysis_source *source = sources; source < sources + count; source++) {
        const struct format_resident *resident = &source->profile->process.resident;
        int sign = sources[count - 1].sign > 0 ? source->sign : 1;
        totals.has_peak_resident &= resident->peak_bytes > 0;
        totals.has_unseen &= resident->anonymous_peak_bytes > 0;
        totals.peak_resident_bytes =
            saturating_add(totals.peak_resident_bytes, sign * resident->peak_bytes);
        totals.unseen_bytes = saturating_add(totals.unseen_bytes, sign * resident->unseen_bytes);
    }
    return totals;
}
