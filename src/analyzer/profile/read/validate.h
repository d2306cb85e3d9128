/* Checks all that profile.h promises its users. Private to the reader. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/profile/read/source.h"

int validate_process(struct source *source, const struct profile *profile);
int validate_profile(struct source *source, const struct profile *profile);
