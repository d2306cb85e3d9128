#include "analyzer/serve/admission.h"

#include "analyzer/util/clock.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#define HOUR_NS 3.6e12
/* Growth during a shorter life is only the start-up. */
#define LEAST_GROWING_NS 1000000000U
/* How much larger a process must be to take another's place, and how much faster it must grow. */
#define DISPLACING_SIZE 1.25
#define DISPLACING_GROWTH 2

enum { MOST_UNCROWDED = 12, LARGE_BYTES = 64 << 20 };

/* The series that early processes may begin in an hour. */
static const double allowances[EARLY_REASON_COUNT] = {[EARLY_FEW] = 200, [EARLY_TELLING] = 100};

static bool is_young(const struct admission *admission, const struct member *member)
{
    return member->is_in_directory && member->age_ns < admission->least_age_ns;
}

static bool is_growing(const struct member *member)
{
    return member_is_running(member) && member->vitals.growth > 0 &&
           member->age_ns >= LEAST_GROWING_NS;
}

void admission_begin(struct admission *admission, struct member *const *members, size_t count)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    double hours = (double)(now_ns - admission->updated_ns) / HOUR_NS;
    admission->updated_ns = now_ns;
    for (enum early_reason reason = 0; reason < EARLY_REASON_COUNT; reason++)
        admission->spent_series[reason] =
            fmax(0, admission->spent_series[reason] - hours * allowances[reason]);
    size_t young_count = 0;
    for (size_t i = 0; i < count; i++)
        young_count += !members[i]->has_expired && is_young(admission, members[i]);
    admission->is_crowded = young_count > MOST_UNCROWDED;
}

bool admission_qualifies(const struct admission *admission, const struct member *member)
{
    return !member->has_expired && !member->problem &&
           (!is_young(admission, member) || member->early_reason == EARLY_TELLING ||
            (member->early_reason == EARLY_FEW && !admission->is_crowded));
}

static bool can_afford(const struct admission *admission, enum early_reason reason)
{
    return admission->spent_series[reason] < allowances[reason];
}

enum early_reason admission_offer(const struct admission *admission, const struct member *member)
{
    if (member->has_expired || member->problem || admission_qualifies(admission, member))
        return EARLY_NONE;
    if (!admission->is_crowded && can_afford(admission, EARLY_FEW))
        return EARLY_FEW;
    bool is_telling = member->peek.state == FORMAT_STATE_KILLED || is_growing(member) ||
                      (member_is_running(member) && member->vitals.live_bytes >= LARGE_BYTES);
    return is_telling && can_afford(admission, EARLY_TELLING) ? EARLY_TELLING : EARLY_NONE;
}

void admission_grant(struct admission *admission, struct member *member, enum early_reason reason)
{
    admission->spent_series[reason] += (double)digest_series_count(&member->digest);
    member->early_reason = reason;
}

enum queue_id { QUEUE_KILLED, QUEUE_GROWING, QUEUE_LARGE, QUEUE_ENDED, QUEUE_COUNT };

struct claim {
    double weight;
    size_t index;
};

struct queue {
    ARRAY(struct claim) claims;
    size_t next;
};

static int compare_claims(const void *left_claim, const void *right_claim)
{
    const struct claim *left = left_claim, *right = right_claim;
    if (left->weight != right->weight)
        return left->weight > right->weight ? -1 : 1;
    return left->index < right->index ? -1 : 1;
}

static bool enqueue(struct queue queues[QUEUE_COUNT], const struct member *member, size_t index)
{
    if (!member_is_running(member)) {
        enum queue_id id = member->peek.state == FORMAT_STATE_KILLED ? QUEUE_KILLED : QUEUE_ENDED;
        return ARRAY_APPEND(&queues[id].claims, (struct claim){0, index});
    }
    double size = (double)member->vitals.live_bytes * (member->has_series ? DISPLACING_SIZE : 1);
    double growth = member->vitals.growth * (member->has_series ? DISPLACING_GROWTH : 1);
    return ARRAY_APPEND(&queues[QUEUE_LARGE].claims, (struct claim){size, index}) &&
           (!is_growing(member) ||
            ARRAY_APPEND(&queues[QUEUE_GROWING].claims, (struct claim){growth, index}));
}

/* Chooses the queue's first member that has not been chosen. False if there is none. */
static bool take_from(struct queue *queue, struct member *const *members)
{
    while (queue->next < queue->claims.count) {
        struct member *member = members[queue->claims.items[queue->next++].index];
        if (!member->has_series)
            return member->has_series = true;
    }
    return false;
}

bool admission_choose(const struct admission *admission, struct member *const *members,
                      size_t count, size_t most)
{
    struct queue queues[QUEUE_COUNT] = {0};
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        ok = ok && (!admission_qualifies(admission, members[i]) || enqueue(queues, members[i], i));
        members[i]->has_series = false;
    }
    for (enum queue_id id = QUEUE_GROWING; id <= QUEUE_LARGE; id++)
        if (queues[id].claims.count)
            qsort(queues[id].claims.items, queues[id].claims.count, sizeof(struct claim),
                  compare_claims);
    for (size_t before = 0; most != before;) {
        before = most;
        for (enum queue_id id = 0; most && id < QUEUE_ENDED; id++)
            most -= take_from(&queues[id], members);
    }
    while (most && take_from(&queues[QUEUE_ENDED], members))
        most--;
    for (enum queue_id id = 0; id < QUEUE_COUNT; id++)
        free(queues[id].claims.items);
    return ok;
}
