/* Reads the names and lines of a code object that a frame of the calling thread is running. */
#pragma once

#include "runtime/python/walk.h"
#include "shared/base/text.h"

/* A place in a table of lines, from which a later search can go on. It starts zeroed. */
struct python_line_cursor {
    uint32_t index;  /* In the table. */
    uint32_t offset; /* In the bytecode. */
    int32_t line;    /* Counted from the first line. */
};

/* False for a frame that is still being set up, or that belongs to the interpreter itself. Python's
 * own tracebacks leave those out too. */
bool python_step_is_running(struct python_step step);

/* These add the name as UTF-8. Bytes that Python could not decode come back as they were. */
void python_code_add_function(uintptr_t code, struct text *text);
void python_code_add_file(uintptr_t code, struct text *text);

/* Never 0. It changes when a line of the function moves. */
uint32_t python_code_hash(uintptr_t code);

uint32_t python_step_line(struct python_step step, struct python_line_cursor *cursor);
