/* --find-lost: the scan for unreachable blocks at exit.
 *
 * It is conservative: every aligned word that holds an address within a block keeps that block.
 * The other threads are stopped (runtime/lost/stop.h), all memory that is the program's is searched
 * (runtime/lost/roots.h), and so is each block that is reached (runtime/lost/graph.h). The rest is
 * lost.
 *
 * Nothing here allocates or takes a lock of libc's, so the exit may come from a signal handler. */
#pragma once

#include "runtime/lost/exit_point.h"

/* Has the tracker scan at exit, if its options ask for that. `libc_exit` is libc's own exit. */
void lost_install(const void *libc_exit);
