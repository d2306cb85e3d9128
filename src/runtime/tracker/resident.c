#include "runtime/tracker/resident.h"

#include "runtime/tracker/modules.h"
#include "shared/format/resident.h"

#include <sys/auxv.h>
#include <sys/param.h>
#include <time.h>

enum {
    READING_PERIOD_NS = 10 * 1000 * 1000,
    /* This much can be touched and unmapped again within one period, and would then be missed. */
    LARGE_UNMAPPING_BYTES = 16 << 20,
};

/* A program can map and unmap far more than a profile may state. */
#define MOST_COUNTED_BYTES (1LL << 50)

static bool read_status(struct memory_status *status)
{
    return memory_status_read(OWN_PROC_FILE("status"), sys_read_lines, status);
}

int64_t resident_current_bytes(void)
{
    struct memory_status status;
    return read_status(&status) ? status.resident_bytes : 0;
}

uint64_t resident_measure_own_bytes(struct tracker *tracker)
{
    uint64_t anonymous_bytes = memory_resident_bytes(&tracker->memory, call_site_memory());
    uint64_t bytes = anonymous_bytes + LOAD(tracker->store.populated_bytes);
    STORE(tracker->process->own_bytes, bytes);
    /* It never falls, because it is also applied to earlier readings from outside. */
    shared_raise(&tracker->process->resident.excluded_bytes,
                 tracker->earlier_bytes + (int64_t)anonymous_bytes);
    return bytes;
}

static void measure_allocator(struct tracker *tracker)
{
    int64_t break_bytes = SYS_CALL(brk, 0) - (int64_t)LOAD(tracker->first_break);
    shared_raise(&tracker->process->resident.allocator_bytes,
                 MAX(break_bytes, 0) + LOAD(tracker->allocator_mapped_bytes));
}

int64_t resident_read(struct tracker *tracker)
{
    struct format_process *process = tracker->process;
    struct memory_status status;
    if (!read_status(&status))
        return 0;
    if (!EXCHANGE(tracker->is_reading_resident, true)) {
        measure_allocator(tracker);
        resident_add_reading(&process->resident, &status, LOAD(process->peak_bytes));
        STORE(process->resident.last_ns,
              sys_clock_ns(CLOCK_MONOTONIC) - process->start_monotonic_ns);
        PUBLISH(tracker->is_reading_resident, false);
    }
    return status.resident_bytes;
}

void resident_start(struct tracker *tracker)
{
    struct format_resident *resident = &tracker->process->resident;
    struct memory_status status;
    const struct format_module *executable = modules_record_at(tracker, getauxval(AT_ENTRY) + 1);
    resident->elsewhere_bytes = executable ? (int64_t)(executable->end - executable->start) : 0;
    tracker->first_break = (uintptr_t)SYS_CALL(brk, 0);
    resident_measure_own_bytes(tracker);
    if (!read_status(&status))
        return;
    if (tracker->process->flags & (FORMAT_FORKED | FORMAT_ATTACHED) &&
        status.anonymous_bytes > resident->excluded_bytes) {
        tracker->earlier_bytes = status.anonymous_bytes - resident->excluded_bytes;
        resident->excluded_bytes = status.anonymous_bytes;
    }
    resident_add_reading(resident, &status, 0);
}

static void read_if_due(bool is_urgent)
{
    struct tracker *tracker = tracker_current();
    if (!tracker)
        return;
    const struct format_process *process = tracker->process;
    uint64_t due_ns =
        process->start_monotonic_ns + LOAD(process->resident.last_ns) + READING_PERIOD_NS;
    if (!is_urgent && sys_coarse_clock_ns() < due_ns)
        return;
    /* A fork from a signal handler would take the file away from under this code. */
    uint64_t signal_mask = sys_block_signals();
    if (tracker == tracker_current())
        resident_read(tracker);
    sys_restore_signals(signal_mask);
}

void resident_after_allocator_mapping(int64_t change_bytes)
{
    struct tracker *tracker = tracker_current();
    if (tracker && LOAD(tracker->allocator_mapped_bytes) < MOST_COUNTED_BYTES)
        FETCH_ADD(tracker->allocator_mapped_bytes, change_bytes);
}

/* The next two do nothing in a signal handler that has interrupted the tracker. */

void resident_after_mapping(uintptr_t return_address, size_t bytes)
{
    if (this_thread.untracked || EXCHANGE(this_thread.is_busy, true))
        return;
    struct tracker *tracker = tracker_current();
    struct format_module *module = tracker ? modules_record_at(tracker, return_address) : NULL;
    if (module)
        FETCH_ADD(module->anonymous_bytes, bytes);
    if (module && LOAD(module->flags) & FORMAT_MODULE_ALLOCATOR_TRACKED)
        resident_after_allocator_mapping((int64_t)bytes);
    else if (tracker)
        FETCH_ADD(tracker->process->resident.elsewhere_bytes,
                  LOAD(tracker->process->resident.elsewhere_bytes) < MOST_COUNTED_BYTES
                      ? (int64_t)bytes
                      : 0);
    read_if_due(false);
    PUBLISH(this_thread.is_busy, false);
}

void resident_before_unmapping(size_t bytes)
{
    if (EXCHANGE(this_thread.is_busy, true))
        return;
    read_if_due(bytes >= LARGE_UNMAPPING_BYTES);
    PUBLISH(this_thread.is_busy, false);
}

void resident_after_sbrk(uintptr_t return_address, intptr_t change_bytes)
{
    struct tracker *tracker = tracker_current();
    if (tracker)
        FETCH_ADD(tracker->first_break, (uintptr_t)change_bytes);
    if (change_bytes > 0)
        resident_after_mapping(return_address, (size_t)change_bytes);
}
