/* Keeps what ended processes held out of what is live now. */
#pragma once

#include "analyzer/profile/model/profile.h"

/* If only some of the processes have ended, takes the live blocks out of their profiles, and notes
 * the amount in held_at_end_bytes. An analysis gives them no growth. Their other figures stay. */
void ended_set_apart(struct profile *const *profiles, uint32_t count);
