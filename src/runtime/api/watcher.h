/* Passes the events of the general path on to scopes, to the user's hooks and to
 * runtime/api/overlap.h. */
#pragma once

/* The watcher is never removed. To see every event, also call tracker_require_general_path. */
void watcher_install(void);
