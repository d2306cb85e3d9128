/* `heaptally holders` makes a stopped thread call these functions, while all others are stopped
 * too.
 *
 * The copy is a child that does nothing but keep the process's memory as it was, so that the
 * process can go on while that is read. The program never learns of it: it runs no fork handlers,
 * holds no descriptors, sends no SIGCHLD, and wait() does not return it. It ends by itself after a
 * few seconds unless the command has stopped it, and then it ends with the command.
 *
 * Both functions make only system calls, so the thread may have been stopped anywhere. */
#pragma once

#include <stdint.h>

/* Stores the copy's PID, or -errno. */
void frozen_copy_make(int64_t *result);

/* Collects the copy, which has ended, and any that earlier commands have left. Stores 0. */
void frozen_copy_collect(int64_t *result);
