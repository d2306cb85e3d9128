/* For the commands that take many processes: turns directories, --children and the filters on
 * processes into inputs. The functions that return a status have printed the error. */
#pragma once

#include "analyzer/process/inspect/roster.h"
#include "analyzer/profile/time/window.h"
#include "cli/reporting/inputs.h"

/* --children, --program, --running, --ended, --no-killed */
extern const struct flag_group process_flags;

/* The profiles that `count` of the command's arguments stand for, from `first` on. Arguments that
 * name no profile are passed over. The roster starts zeroed, and is to be freed in any case. */
int gather_roster(const struct arguments *arguments, const struct argument *first, size_t count,
                  struct roster *roster);

/* Appends the entry to the inputs and reads it. If it was not named and has gone since the listing,
 * as a discarded child does, the result is 1. Nothing is appended unless the result is 0. The
 * roster must outlive the inputs. */
int gather_read(struct inputs *inputs, const struct roster_entry *entry, struct error *error);

/* Reads a whole roster, and warns of what cannot be read. */
int gather_read_all(struct inputs *inputs, const struct roster *roster);

/* If the one profile that was asked about has tracked children, has its report say so, and which of
 * them grow. */
void gather_mention_children(const struct arguments *arguments, const struct roster *roster,
                             struct profile *profile);

/* The inputs of `report` or `diff`. */
struct gathering {
    struct inputs inputs;
    struct roster sides[2]; /* A report has only the first. */
    uint32_t old_count;     /* In a diff, how many of the inputs are on the old side. */
};

/* The gathering is to be freed whatever the status. */
int gather(struct gathering *gathering, const struct arguments *arguments, bool is_diff);
void gathering_free(struct gathering *gathering);

/* What --at, --from, --to and --last ask for. */
struct window_request gather_window(const struct arguments *arguments);
