/* Turns a linker's symbol into the name of the function that the programmer wrote. */
#pragma once

#include "analyzer/symbols/names/lookup.h"

/* Drops a symbol version and a compiler's suffix such as .constprop.0 or .cold, then demangles Rust
 * (without the hash) or C++. Any other name stays as it is. The result is interned. */
const char *demangle(struct names *names, const char *symbol);

/* Whether the name has the form of a mangled Rust or C++ symbol. */
bool demangle_is_mangled(const char *name);
