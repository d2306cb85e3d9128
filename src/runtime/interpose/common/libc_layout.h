/* Fills in what shared/heap/address_space.h says about libc, from the loaded modules' symbols. */
#pragma once

#include <link.h>

/* `allocator` is the module whose malloc serves the process. */
void libc_layout_describe(const ElfW(Dyn) *allocator);
