/* Finds the parts of a demangled C++ or Rust name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* In "int ns::f<int>(char) const", the name runs from "ns" to just before "(". */
struct signature {
    const char *name;
    size_t name_length;
    bool has_parameters;
};

struct signature signature_parse(const char *function);

/* Just past the bracket that closes the one at `open`, or the string's end if there is none. */
const char *signature_skip_brackets(const char *open);

/* Just past a word like "operator<<" if one starts at `cursor`, else NULL. */
const char *signature_skip_operator(const char *function, const char *cursor);

/* Where " as " stands in Rust's "<Type as Trait>", which starts at `open`, or NULL. */
const char *signature_find_trait(const char *open);

/* Removes template arguments and ABI tags, in place, and returns the name. */
char *signature_drop_arguments(char *name);
