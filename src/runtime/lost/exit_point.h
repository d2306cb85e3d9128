/* Where the exiting thread left the program's code.
 *
 * The frames of exit and of the scan lie where the program's deeper calls once were, and their
 * unused slots still hold those calls' pointers. Searching them would hide the latest leaks. */
#pragma once

#include "runtime/lost/arch.h"
#include "runtime/unwind/unwind.h"

struct exit_point {
    uintptr_t sp, fp;
    uintptr_t saved[ARCH_SAVED_WORDS];
};

/* Declares `point`, for the caller of the function in which this comes first. */
#define EXIT_POINT_OF_CALLER(point)                                                                \
    struct exit_point point;                                                                       \
    arch_store_saved((point).saved);                                                               \
    (point).sp = CALLER().sp;                                                                      \
    (point).fp = CALLER().fp

/* Comes first in the hooks of the functions that exit. */
#define EXIT_POINT_NOTE_CALLER()                                                                   \
    do {                                                                                           \
        EXIT_POINT_OF_CALLER(point);                                                               \
        exit_point_note(&point);                                                                   \
    } while (0)

void exit_point_note(const struct exit_point *point);

/* Takes a point that lies within the exit handlers, and moves it outward to where the program
 * called exit or returned from main, if that place is known. */
void exit_point_refine(struct exit_point *point, const struct caller *caller, uintptr_t libc_exit);
