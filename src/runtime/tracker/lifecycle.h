/* Follows the process through fork, exec and exit. */
#pragma once

#include "runtime/tracker/start.h"

/* Registers the handlers for fork and exit, once. This does take libc's locks. */
void tracker_install_handlers(void);

/* The fork handler. Call it directly after a kind of fork that runs no handlers. */
void tracker_after_fork_in_child(void);

/* These two go around a call that does not return if it works: exec, or daemon in the parent. */
void tracker_before_leaving(enum format_state state);
/* The same for exec. `drops_runtime` says that the new environment does not load heaptally. */
void tracker_before_exec(const char *path, bool drops_runtime);
void tracker_after_staying(void);

/* Has tracker_note_exit call the function, before the profile says that the process has ended. */
void tracker_call_at_exit(void (*function)(struct tracker *tracker));
/* Events after this still count. `exit_code` is negative if it is unknown. */
void tracker_note_exit(int exit_code);
