/* Reads the tables of a finished file. Private to the reader. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/profile/read/source.h"

int finished_read(struct source *source, struct profile *profile);

/* Fills only profile->process, without its arguments, and the totals. */
int finished_read_process(struct source *source, struct profile *profile);
