/* Looks for a CPython interpreter among the modules that the program starts with or opens later. */
#pragma once

#include "runtime/interpose/preload/paths.h"

#include <stdint.h>

/* Call this once the modules are relocated, and before the program's main function. `current`
 * is where the functions of the tracker's current path are kept. */
void python_start(const struct path_functions *current);

/* For a library whose code is at this address, before its constructors run. */
void python_add_library(const struct path_functions *current, uintptr_t address);
