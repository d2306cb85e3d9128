/* Looks for a CPython interpreter among the modules that the program starts with or opens later. */
#pragma once

#include <stdint.h>

/* Call this once the modules are relocated, and before the program's main function. */
void python_start(void);

/* For a library whose code is at this address, before its constructors run. */
void python_add_library(uintptr_t address);
