/* Sizes, durations and counts as people type them. Nothing here allocates or reads the locale.
 * Each parser returns false, and leaves its result alone, unless the whole string is valid. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What to tell someone whose value was refused. */
#define UNITS_SIZE_HINT "a size such as 4096, 512k or 1.5GB"
#define UNITS_DURATION_HINT "a duration such as 500ms, 10s, 5m or 2h"
#define UNITS_LIMIT_HINT "a size such as 16GB, a share such as 50%, or unlimited"

/* "4096", "512k", "1.5 GB". k and kib are 1,024 and kb is 1,000, in any case. At most INT64_MAX. */
bool units_parse_size(const char *string, uint64_t *bytes);
/* "500ms", "10s", "5m", "2h", "1d". A bare number is seconds. */
bool units_parse_duration(const char *string, uint64_t *nanoseconds);
/* "5%" or "0.5 %". */
bool units_parse_percent(const char *string, uint64_t *millionths);
/* A whole number. */
bool units_parse_count(const char *string, uint64_t *count);
/* A size, a percentage of whole_bytes, or "unlimited", which gives UINT64_MAX. */
bool units_parse_limit(const char *string, uint64_t whole_bytes, uint64_t *bytes);

/* Compares with a lower-case word, ignoring case and surrounding spaces. */
bool units_is_word(const char *string, const char *word);
