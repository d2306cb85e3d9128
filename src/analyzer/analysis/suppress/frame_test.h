/* Compares one line of a LeakSanitizer or Valgrind suppression with one frame. */
#pragma once

#include "analyzer/analysis/suppress/suppressions.h"

/* real_path is that of the location's module with symbolic links resolved, or NULL. */
bool frame_test_matches(const struct frame_test *test, const struct analysis *analysis,
                        const struct analysis_location *location, const char *real_path);

/* Valgrind's stacks start in malloc or its kin, and heaptally's in the caller. Which of them was
 * called is not recorded, so this says whether the test matches any. */
bool frame_test_matches_allocator(const struct frame_test *test);
