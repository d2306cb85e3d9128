/* Which processes get series of their own. A series costs Prometheus for hours after its last
 * sample, so a stream of short workers must not get any. */
#pragma once

#include "analyzer/serve/member.h"

/* A process qualifies once it has lived for least_age_ns. So that a machine with a few processes
 * shows them at once, and a quick crash is not missed, a few qualify early. It starts zeroed, but
 * for least_age_ns. */
struct admission {
    uint64_t least_age_ns;
    double spent_series[EARLY_REASON_COUNT]; /* On early processes, lately. */
    uint64_t updated_ns;
    bool is_crowded;
};

/* Begins a scrape. The members are those of all processes, with their vitals. */
void admission_begin(struct admission *admission, struct member *const *members, size_t count);

/* For a process that does not qualify yet: a reason to let it in early, or EARLY_NONE. After making
 * its digest, pass that reason to admission_grant. */
enum early_reason admission_offer(const struct admission *admission, const struct member *member);
void admission_grant(struct admission *admission, struct member *member, enum early_reason reason);

bool admission_qualifies(const struct admission *admission, const struct member *member);

/* Sets has_series in at most `most` of the members that qualify, and clears it in all others. The
 * killed, the growing and the large take turns, so no kind pushes out the others, and clean exits
 * get what is left. Ties keep the order of the members. False if there is no memory. */
bool admission_choose(const struct admission *admission, struct member *const *members,
                      size_t count, size_t most);
