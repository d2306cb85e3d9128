/* Checks all that profile.h promises its users. Private to the reader. */
#pragma once

#include "profile/profile.h"
#include "profile/source.h"

int validate_process(struct source *source, const struct profile *profile);
int validate_profile(struct source *source, const struct profile *profile);
