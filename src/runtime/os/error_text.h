/* Describes the errors that the runtime can meet. strerror may allocate and take the locale's lock,
 * and the function that does neither is missing from musl and from glibc before 2.32. */
#pragma once

#include "shared/base/text.h"

/* Appends libc's usual words for an errno value, or else its number. */
void error_text_add(struct text *text, int error_code);
