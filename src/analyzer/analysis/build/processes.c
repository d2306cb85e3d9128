/* Processes and programs, as the owners of rows. */
#include "analyzer/analysis/build/build.h"

#include "analyzer/util/map.h"
#include "analyzer/util/string_pool.h"

#include <stdlib.h>

/* Returns the first ID that was given with this key, or 0 if there is no memory. */
static uint32_t first_with(struct map *ids, uint64_t first, uint64_t second, uint32_t id)
{
    uint64_t *known = map_slot(ids, first, second);
    if (known && !*known)
        *known = id;
    return known ? *known : 0;
}

/* Arguments are interned, so their addresses stand for them. */
static uint64_t hash_of_command(const struct analysis_source *source)
{
    uint64_t hash = 0;
    for (const char **argument = source->arguments; *argument; argument++)
        hash = map_hash(hash, (uintptr_t)*argument);
    return hash;
}

/* In a diff, a process that is on both sides is matched with itself, and any other with those of
 * the same command. The last profile of a row names it, so IDs are given out from the end. */
static bool match_across_diff(struct analysis *analysis)
{
    struct map same = {0}, commands = {0};
    bool ok = true;
    for (uint32_t id = analysis->source_count; ok && id > 0; id--) {
        const struct profile_process *process = &analysis->sources[id - 1].profile->process;
        uint32_t twin = first_with(&same, process->pid, process->start_unix_ns, id);
        if ((ok = twin) && twin != id)
            analysis->processes[id].process_group = analysis->processes[twin].process_group = twin;
    }
    for (uint32_t id = analysis->source_count; ok && id > 0; id--) {
        struct analysis_process *process = &analysis->processes[id];
        if (!process->process_group)
            process->process_group = first_with(&commands, (uintptr_t)process->program,
                                                hash_of_command(&analysis->sources[id - 1]), id);
        ok = process->process_group;
    }
    map_free(&same);
    map_free(&commands);
    return ok;
}

bool processes_build(struct analysis *analysis)
{
    struct map programs = {0};
    analysis->processes = calloc((size_t)analysis->source_count + 1, sizeof *analysis->processes);
    bool ok = analysis->processes;
    for (uint32_t id = analysis->source_count; ok && id > 0; id--) {
        const struct analysis_source *source = &analysis->sources[id - 1];
        struct analysis_process *process = &analysis->processes[id];
        process->program = string_pool_add(analysis->strings, source->profile->process.program);
        process->program_group = first_with(&programs, (uintptr_t)process->program, 0, id);
        process->process_group = analysis->is_diff ? 0 : id;
        figures_add(&process->figures, &source->totals, source->sign);
        if (source->sign < 0)
            process->before = source->totals;
        ok = process->program && process->program_group;
    }
    map_free(&programs);
    if (!ok || (analysis->is_diff && !match_across_diff(analysis)))
        return false;
    for (uint32_t id = analysis->old_count + 1; id <= analysis->source_count; id++) {
        analysis->processes[analysis->processes[id].process_group].alike_count++;
        analysis->processes[analysis->processes[id].program_group].program_count++;
    }
    return true;
}
