/* This folder reads the files of `check --suppress`, and finds the stacks that they leave out of a
 * budget. It may use analyzer/analysis/sites, and analyzer/symbols/names for demangling.
 *
 * A file may mix three kinds of entry, each with its own rules for matching: heaptally's patterns,
 * LeakSanitizer's "leak:" lines, and Valgrind's blocks in braces. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/analysis/patterns/patterns.h"
#include "analyzer/util/array.h"

enum frame_test_kind {
    TEST_ANY_FRAMES, /* Valgrind's "...": any number of frames, or none. */
    TEST_FUNCTION,   /* Valgrind's "fun:". */
    TEST_OBJECT,     /* Valgrind's "obj:". */
    TEST_SOURCE,     /* Valgrind's "src:". */
    TEST_ANY_NAME,   /* LeakSanitizer's: the function, the file or the module. */
};

/* The strings belong to the pool of the suppressions. */
struct frame_test {
    enum frame_test_kind kind;
    const char *glob; /* For fnmatch(). */
    /* Profiles hold demangled names, so a test of a function has these forms too. Each may be NULL.
     */
    const char *demangled;  /* Of a whole symbol. */
    const char *scope_glob; /* Of a symbol with wildcards: see mangled_glob.h. */
};

enum leak_kind { LEAK_LOST = 1, LEAK_REACHABLE = 2 };

struct suppression {
    const char *label; /* "PATH:LINE: NAME" */
    bool was_used;     /* It has matched a stack that counts towards some budget. */
    /* An entry of heaptally's own has no tests, but one of the patterns. */
    size_t pattern;
    ARRAY(struct frame_test) tests; /* From the allocation outward. Further frames may follow. */
    unsigned leak_kinds;
};

/* Starts zeroed. */
struct suppressions {
    ARRAY(struct suppression) entries;
    struct patterns patterns;
    struct string_pool *strings;
};

int suppressions_add_file(struct suppressions *suppressions, const char *path, struct error *error);
void suppressions_free(struct suppressions *suppressions);

/* For each stack, whether it has something in the view and an entry suppresses that. Entries of the
 * other tools are about leaks, so they apply only to VIEW_LIVE and VIEW_LOST. Sets was_used. The
 * caller frees the result, which is NULL if there is no memory. */
bool *suppressions_match(struct suppressions *suppressions, const struct analysis *analysis,
                         enum view_id view);
