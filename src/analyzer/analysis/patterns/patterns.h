/* Lists of patterns that select frames, for --ignore, --focus and --suppress. This folder also
 * takes C++ and Rust names apart. It may use analyzer/util.
 *
 * A pattern is a glob over a function's whole demangled name, with or without its return type,
 * parameters and template arguments, or the name just as a report prints it. After "module:" or
 * "file:" it is a glob over that path, or over any tail of it that starts after a slash. */
#pragma once

#include "analyzer/util/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum pattern_subject { PATTERN_FUNCTION, PATTERN_MODULE, PATTERN_FILE, PATTERN_SUBJECT_COUNT };

struct pattern {
    enum pattern_subject subject;
    char *glob;
    char *printed_glob; /* The same text, read as a name that was copied from a report. */
};

/* Starts zeroed. */
struct patterns {
    struct pattern *items;
    size_t count;
    bool has_cut_names; /* Some pattern holds an ellipsis. */
};

int patterns_add(struct patterns *patterns, const char *pattern, struct error *error);
/* Adds a line of a pattern file, which may end in a comment. */
int patterns_add_line(struct patterns *patterns, char *line, struct error *error);
/* One pattern a line. Blank lines, comments (#), CRLF and a byte-order mark are fine. */
int patterns_add_file(struct patterns *patterns, const char *path, struct error *error);
void patterns_free(struct patterns *patterns);

/* Whether one of the globs, which end in NULL, matches the whole string. */
bool globs_match(const char *const *globs, const char *string);

/* Whether a pattern about this subject matches the name. is_used has an element for each pattern,
 * and those of the patterns that match are set. */
bool patterns_match(const struct patterns *patterns, enum pattern_subject subject, const char *name,
                    bool *is_used);

/* The same for "MODULE+0xADDRESS", as reports write a frame that has no name. Wildcards never match
 * those: "*ssl*" asks for functions, not for all of a stripped libssl. module may be NULL. */
bool patterns_match_address(const struct patterns *patterns, const char *module, uint64_t address,
                            bool *is_used);

/* What stands before the pattern's glob: "module:", "file:" or nothing. */
const char *pattern_prefix(const struct pattern *pattern);
