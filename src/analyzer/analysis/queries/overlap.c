#include "analyzer/analysis/queries/overlap.h"

#include "analyzer/util/array.h"

#include <stdlib.h>

/* A process's peak joins the sum at its start, and leaves it at its end. */
struct change {
    uint64_t time_ns;
    int64_t bytes;
};

static int compare_changes(const void *a, const void *b)
{
    const struct change *left = a, *right = b;
    if (left->time_ns != right->time_ns)
        return left->time_ns < right->time_ns ? -1 : 1;
    return (left->bytes < right->bytes) - (left->bytes > right->bytes);
}

/* A killed process may have lived on, idle, long after the last time that its profile has. */
static uint64_t end_of(const struct profile_process *process)
{
    bool is_known =
        process->state == FORMAT_STATE_EXITED || process->state == FORMAT_STATE_REPLACED;
    return is_known ? process->start_monotonic_ns + process->duration_ns : UINT64_MAX;
}

static bool share_a_clock(const struct analysis *analysis)
{
    uint64_t boot = analysis->sources[0].profile->process.boot_identity;
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        const struct profile_process *process = &analysis->sources[i].profile->process;
        if (!boot || process->boot_identity != boot || !process->start_monotonic_ns)
            return false;
    }
    return true;
}

int64_t overlap_peak_bytes(const struct analysis *analysis)
{
    if (analysis->is_diff || !analysis_adds_peaks(analysis) || !share_a_clock(analysis))
        return 0;
    size_t count = 2 * (size_t)analysis->source_count;
    struct change *changes = array_allocate(count, sizeof *changes);
    if (!changes)
        return 0;
    for (size_t i = 0; i < analysis->source_count; i++) {
        const struct profile_process *process = &analysis->sources[i].profile->process;
        int64_t peak = saturating_add(0, analysis->sources[i].totals.value[MEASURE_MAX_BYTES]);
        changes[2 * i] = (struct change){process->start_monotonic_ns, peak};
        changes[2 * i + 1] = (struct change){end_of(process), -peak};
    }
    qsort(changes, count, sizeof *changes, compare_changes);
    int64_t sum = 0, highest = 0;
    for (size_t i = 0; i < count; i++) {
        sum = saturating_add(sum, changes[i].bytes);
        highest = sum > highest ? sum : highest;
    }
    free(changes);
    return highest;
}
