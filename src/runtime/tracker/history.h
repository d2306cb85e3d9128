/* A history of bounded size: readings of the heap, each with the levels of its accounts.
 *
 * Whichever thread finds a reading due takes it. Every event that moves the heap by a batch, and
 * every event of a block with a life, first asks whether one is due and then notes its own time. So
 * a reading knows since when the heap has been as it finds it, however long the process was idle.
 *
 * When all readings are in use, a new one replaces the one that is needed least. */
#pragma once

#include "runtime/tracker/state.h"

#include <time.h>

void history_init(struct history *history);

/* The time as the profile counts it. It is never 0. */
static inline uint64_t history_time(const struct tracker *tracker, uint64_t clock_ns)
{
    int64_t time_ns = (int64_t)(clock_ns - LOAD(tracker->process->start_monotonic_ns));
    return time_ns > 0 ? (uint64_t)time_ns + 1 : 1; /* The coarse clock lags behind. */
}

static inline uint64_t history_now(const struct tracker *tracker)
{
    return history_time(tracker, sys_clock_ns(CLOCK_MONOTONIC));
}

/* Takes a reading now, unless another thread is taking one. */
void history_tick(struct tracker *tracker);

/* Makes the next reading due as soon as one can be afforded. */
static inline void history_hurry(struct tracker *tracker)
{
    STORE(tracker->history.next_tick_ns, LOAD(tracker->history.earliest_tick_ns));
}

static inline void history_note_activity(struct tracker *tracker, uint64_t time_ns)
{
    if (time_ns > LOAD(tracker->process->recent.active_ns))
        STORE(tracker->process->recent.active_ns, time_ns);
}

/* Takes a reading of the coarse clock. Not for a nested event. */
static inline void history_tick_if_due(struct tracker *tracker, uint64_t clock_ns)
{
    uint64_t time_ns = history_time(tracker, clock_ns);
    if (time_ns >= LOAD(tracker->history.next_tick_ns))
        history_tick(tracker);
    history_note_activity(tracker, time_ns);
}

/* Keeps the lowest and the highest total since the latest reading. If threads race here, the one
 * that loses had seen nearly the same total. */
static inline void history_note_total(struct tracker *tracker)
{
    struct format_recent *recent = &tracker->process->recent;
    int64_t live_bytes = LOAD(tracker->published_live_bytes);
    if (live_bytes < LOAD(recent->lowest_bytes))
        STORE(recent->lowest_bytes, live_bytes);
    if (live_bytes > LOAD(recent->highest_bytes)) {
        STORE(recent->highest_bytes, live_bytes);
        STORE(recent->highest_ns, LOAD(recent->active_ns));
    }
}
