/* Valgrind matches wildcards against mangled symbols, as in "_ZN4shop4Cart*". Such a text cannot be
 * demangled, but the scopes in it can be read. */
#pragma once

#include "shared/base/text.h"

/* Adds a glob over a function's qualified name without template arguments, in which every scope and
 * the name itself end in "::", such as "shop::Cart::*". Parameter types and template arguments are
 * not compared. Returns false if the text names no scope. */
bool mangled_glob_add(struct text *glob, const char *pattern);
