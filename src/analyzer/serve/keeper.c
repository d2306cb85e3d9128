#include "analyzer/serve/keeper.h"

#include "analyzer/serve/member_file.h"
#include "analyzer/util/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

/* A round holds up the requests, so it stops finishing after a slice of time. The next one then
 * comes sooner. */
enum { ROUND_NS = 500000000, SLICE_NS = 250000000, SHORT_PAUSE_NS = 20000000 };

/* The first are deleted first. */
enum worth { WORTH_NOTHING, WORTH_LAUNCHER, WORTH_CLEAN_EXIT, WORTH_TROUBLE, WORTH_KILLED };

static enum worth worth_of(const struct member *member)
{
    const struct profile_peek *peek = &member->peek;
    if (peek->state == FORMAT_STATE_KILLED)
        return WORTH_KILLED;
    if (peek->flags & FORMAT_DISCARDED)
        return WORTH_NOTHING;
    if (peek->gaps || peek->exit_code || member->vitals.has_lost_blocks)
        return WORTH_TROUBLE;
    return peek->state == FORMAT_STATE_REPLACED ? WORTH_LAUNCHER : WORTH_CLEAN_EXIT;
}

/* Peaks count only by their power of four, so that among similar ones the newest stay. */
static int size_class(const struct member *member)
{
    return (64 - __builtin_clzll((uint64_t)larger(member->peek.peak_bytes, 1))) / 2;
}

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* The most telling come first. */
static int compare_worth(const void *left_member, const void *right_member)
{
    const struct member *left = *(struct member *const *)left_member;
    const struct member *right = *(struct member *const *)right_member;
    int order = COMPARE(worth_of(right), worth_of(left));
    order = order ? order : COMPARE(size_class(right), size_class(left));
    order = order ? order : COMPARE(right->ended_unix_ns, left->ended_unix_ns);
    return order ? order : COMPARE(right->peek.start_unix_ns, left->peek.start_unix_ns);
}

static uint64_t disk_bytes(const struct member *member)
{
    return (uint64_t)member->status.st_blocks * S_BLKSIZE;
}

/* The hole at the end of a file that cannot be finished must not get it deleted. */
static uint64_t file_bytes(const struct member *member)
{
    if (member->cannot_be_finished)
        return disk_bytes(member);
    return MAX((uint64_t)member->status.st_size, disk_bytes(member));
}

struct round {
    struct keeper *keeper;
    uint64_t deadline_ns;
    uint64_t running_bytes, kept_bytes;
    bool is_full, has_work_left;
};

/* Running processes count towards the size, but never cost a killed one its place. */
static bool has_room(const struct round *round, const struct member *member, uint64_t bytes)
{
    uint64_t others = worth_of(member) == WORTH_KILLED ? 0 : round->running_bytes;
    return round->kept_bytes + others + bytes <= round->keeper->most_bytes;
}

static void give_up(struct fleet *fleet, bool *has_failed, const struct error *error)
{
    *has_failed = true;
    /* A full disk or a directory of someone else's fails every file in the same way. */
    if (fleet->keeping_failure_count++ == 0)
        fleet->options.report_problem(error->message);
}

/* A file is finished before it is weighed, since that makes it many times smaller. One that waits
 * for its turn counts as the smallest that a file can be. */
static void keep_or_delete(struct round *round, struct member *member)
{
    struct fleet *fleet = round->keeper->fleet;
    struct error error;
    uint64_t least_bytes = (uint64_t)member->status.st_blksize;
    bool is_wanted = !round->is_full && worth_of(member) != WORTH_NOTHING;
    bool is_waiting = is_wanted && !member->peek.finished && !member->cannot_be_finished &&
                      has_room(round, member, least_bytes);
    if (is_waiting && clock_ns(CLOCK_MONOTONIC) < round->deadline_ns) {
        int result = member_file_finish(member, fleet->options.symbolizer, &error);
        if (result == -ESTALE)
            return;
        if (result < 0)
            give_up(fleet, &member->cannot_be_finished, &error);
        is_waiting = false;
    }
    round->has_work_left |= is_waiting;
    uint64_t bytes = is_waiting ? least_bytes : file_bytes(member);
    if (is_wanted && has_room(round, member, bytes)) {
        round->kept_bytes += bytes;
        return;
    }
    /* From here on all are deleted, unless this one alone could never fit. */
    round->is_full |= bytes <= round->keeper->most_bytes;
    int result = member->cannot_be_deleted ? -EPERM : member_file_delete(member, &error);
    if (result == 0)
        fleet->deleted_count++;
    else if (result != -ESTALE && !member->cannot_be_deleted)
        give_up(fleet, &member->cannot_be_deleted, &error);
}

/* The files that were named as arguments are the first members. */
static bool is_also_named(const struct fleet *fleet, const struct member *member)
{
    for (size_t i = 0; !fleet->members.items[i]->is_in_directory; i++) {
        const struct member *named = fleet->members.items[i];
        if (named->descriptor < 0 && named->status.st_dev == member->status.st_dev &&
            named->status.st_ino == member->status.st_ino)
            return true;
    }
    return false;
}

/* Returns whether files are left to finish. A lack of memory only puts the work off. */
static bool do_round(struct keeper *keeper)
{
    struct fleet *fleet = keeper->fleet;
    struct error ignored;
    if (fleet_count_ended(fleet, &ignored) < 0)
        return false;
    struct round round = {keeper, .deadline_ns = clock_ns(CLOCK_MONOTONIC) + SLICE_NS};
    struct member **ended = array_allocate(fleet->members.count, sizeof(struct member *));
    size_t count = 0;
    for (size_t i = 0; ended && i < fleet->members.count; i++) {
        struct member *member = fleet->members.items[i];
        if (member_file_is_ours(member) && !is_also_named(fleet, member))
            ended[count++] = member;
        else if (member->is_in_directory && member->peek.locked)
            round.running_bytes += disk_bytes(member);
    }
    if (ended)
        qsort(ended, count, sizeof(struct member *), compare_worth);
    for (size_t i = 0; i < count; i++)
        keep_or_delete(&round, ended[i]);
    free(ended);
    return round.has_work_left;
}

static void *keep(void *context)
{
    struct keeper *keeper = context;
    for (;;) {
        pthread_mutex_lock(&keeper->fleet->mutex);
        bool has_work_left = do_round(keeper);
        pthread_mutex_unlock(&keeper->fleet->mutex);
        uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + (has_work_left ? SHORT_PAUSE_NS : ROUND_NS);
        struct timespec until = {(time_t)(until_ns / 1000000000U), (long)(until_ns % 1000000000U)};
        if (sem_clockwait(&keeper->stop, CLOCK_MONOTONIC, &until) == 0)
            return NULL;
    }
}

int keeper_start(struct keeper *keeper, struct fleet *fleet, uint64_t most_bytes,
                 struct error *error)
{
    *keeper = (struct keeper){.fleet = fleet, .most_bytes = most_bytes};
    sem_init(&keeper->stop, 0, 0);
    int code = pthread_create(&keeper->thread, NULL, keep, keeper);
    return code ? error_set_system(error, code, "cannot start a thread for --keep-files") : 0;
}

void keeper_stop(struct keeper *keeper)
{
    sem_post(&keeper->stop);
    pthread_join(keeper->thread, NULL);
}
