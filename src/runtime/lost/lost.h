/* This folder is --find-lost: the scan for unreachable blocks at exit. It may use runtime/tracker
 * and shared/scan.
 *
 * The scan stops the other threads (stop.h), searches the roots (roots.h) and each block that it
 * reaches (graph.h), and records the remaining blocks as lost (records.h). Nothing here calls
 * malloc or takes a lock of libc's, so the exit may come from a signal handler. */
#pragma once

#include "runtime/lost/exit_point.h"

/* Has the tracker scan at exit, if its options ask for that. `libc_exit` is libc's own exit. */
void lost_install(const void *libc_exit);
