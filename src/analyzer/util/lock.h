/* Tells whether a process still writes to a profile: it holds an exclusive flock() until it ends.
 * A probe never looks like a writer to another probe. */
#pragma once

enum lock_state { LOCK_STATE_FREE, LOCK_STATE_HELD, LOCK_STATE_UNKNOWN };

/* For any descriptor, even a duplicate of the writer's, whose lock it leaves alone. Needs /proc. */
enum lock_state lock_probe(int descriptor);

/* For a descriptor that the caller opened itself and has not locked. */
enum lock_state lock_probe_own(int descriptor);
