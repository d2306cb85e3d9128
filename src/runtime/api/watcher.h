/* Passes the events of the general path on to scopes, to the user's hooks and to
 * runtime/api/overlap.h. */
#pragma once

/* For good. Whoever needs to see every event also takes a detour. */
void watcher_install(void);
