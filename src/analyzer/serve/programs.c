#include "analyzer/serve/programs.h"

#include "analyzer/report/common/escape.h"
#include "analyzer/util/clock.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A build may run any number of programs. Those beyond this many share one name. */
enum { MOST_PROGRAMS = 100 };
#define OTHER_PROGRAMS "(others)"

/* A value of `counted` has these bits, and above them the allocated bytes. */
enum { COUNTED_START = 1, COUNTED_KILL = 2, COUNTED_BYTES_SHIFT = 2 };

static struct program *find(struct programs *programs, const char *name)
{
    for (size_t i = 0; i < programs->list.count; i++)
        if (strcmp(programs->list.items[i].name, name) == 0)
            return &programs->list.items[i];
    return NULL;
}

/* NULL if there is no memory. */
static struct program *program_of(struct programs *programs, const struct member *member)
{
    struct program fresh = {0};
    struct text name = TEXT_IN(fresh.name);
    escape_add_terminal(&name, member->peek.program);
    struct program *program = find(programs, fresh.name);
    if (!program && programs->list.count >= MOST_PROGRAMS)
        program = find(programs, strcpy(fresh.name, OTHER_PROGRAMS));
    if (!program && ARRAY_APPEND(&programs->list, fresh))
        program = &programs->list.items[programs->list.count - 1];
    return program;
}

static void add(struct program *program, enum program_figure figure, int64_t value)
{
    program->figures[figure] = saturating_add(program->figures[figure], larger(value, 0));
}

/* Takes and returns the member's value of `counted`. */
static uint64_t add_member(struct program *program, const struct member *member, uint64_t counted)
{
    const struct vitals *vitals = &member->vitals;
    bool is_killed = member->peek.state == FORMAT_STATE_KILLED;
    int64_t before = (int64_t)(counted >> COUNTED_BYTES_SHIFT);
    int64_t allocated =
        larger(before, larger(vitals->allocated_bytes, 0) & INT64_MAX >> COUNTED_BYTES_SHIFT);
    add(program, PROGRAM_RUNNING, member_is_running(member));
    add(program, PROGRAM_LIVE_BYTES, member_is_running(member) ? vitals->live_bytes : 0);
    program->figures[PROGRAM_PEAK_BYTES] =
        larger(program->figures[PROGRAM_PEAK_BYTES], vitals->peak_bytes);
    add(program, PROGRAM_ALLOCATED_BYTES, allocated - before);
    add(program, PROGRAM_STARTED, !counted);
    add(program, PROGRAM_KILLED, is_killed && !(counted & COUNTED_KILL));
    return (uint64_t)allocated << COUNTED_BYTES_SHIFT | (counted & COUNTED_KILL) |
           (is_killed ? COUNTED_KILL : 0) | COUNTED_START;
}

bool programs_update(struct programs *programs, struct member *const *members, size_t count,
                     uint64_t keep_ns)
{
    uint64_t now_ns = clock_ns(CLOCK_REALTIME);
    struct map counted = {0};
    if (!map_reserve(&counted, count) || !ARRAY_RESERVE(&programs->list, MOST_PROGRAMS + 1)) {
        map_free(&counted);
        return false;
    }
    for (size_t i = 0; i < programs->list.count; i++)
        memset(programs->list.items[i].figures, 0, PROGRAM_ALLOCATED_BYTES * sizeof(int64_t));
    for (size_t i = 0; i < count; i++) {
        const struct profile_peek *peek = &members[i]->peek;
        struct program *program = members[i]->has_expired ? NULL : program_of(programs, members[i]);
        if (!program)
            continue;
        program->seen_unix_ns = now_ns;
        uint64_t before = map_get(&programs->counted, peek->pid, peek->start_unix_ns);
        map_put(&counted, peek->pid, peek->start_unix_ns, add_member(program, members[i], before));
    }
    map_free(&programs->counted);
    programs->counted = counted;
    size_t kept = 0;
    for (size_t i = 0; i < programs->list.count; i++)
        if (now_ns - programs->list.items[i].seen_unix_ns <= keep_ns)
            programs->list.items[kept++] = programs->list.items[i];
    programs->list.count = kept;
    return true;
}

void programs_free(struct programs *programs)
{
    free(programs->list.items);
    map_free(&programs->counted);
}
