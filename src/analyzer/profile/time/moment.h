/* What the estimates for a window need of those for a moment. Private to this folder. */
#pragma once

#include "analyzer/profile/time/history.h"

/* A moment, the points around it, and how far it lies from the first to the second. */
struct moment {
    uint64_t time_ns;
    const struct profile_point *before, *after;
    double share;
    bool is_highest; /* The heap then reached after->highest_bytes. */
};

struct moment moment_at(const struct profile_history *history, uint64_t time_ns);
/* The readings around the moment have every account that holds at least this many bytes. */
double moment_step(const struct moment *moment);
/* As history_live_at. */
bool moment_estimate(const struct profile *profile, const struct moment *moment,
                     struct history_amount *amounts);

bool life_covers(const struct profile_life *life, uint64_t time_ns);

/* What an account holds at the end of the profile. */
struct history_amount amount_of_account(const struct profile *profile, uint32_t id);
/* For a life that stands for this many blocks. */
struct history_amount amount_of_life(const struct profile_life *life, double blocks);
/* Multiplies the part's variances by the factor too, and not by its square. */
void amount_add(struct history_amount *sum, struct history_amount part, double factor);
/* The straight line between two amounts, with the variance of a step at an unknown time. */
struct history_amount amount_between(struct history_amount before, struct history_amount after,
                                     double share);
/* Takes away what is negative, and the crumbs of rounding. */
struct history_amount amount_tidied(struct history_amount amount);
