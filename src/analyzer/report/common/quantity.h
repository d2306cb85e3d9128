/* Figures as text. Each comes back by value, so that several fit in one call of printf:
 *     printf("%s in %s blocks", quantity_bytes(bytes).text, quantity_count(blocks).text); */
#pragma once

#include "analyzer/analysis/model/figures.h"

struct quantity {
    char text[48];
};

/* "512 B", "1.50 KiB", "12.3 MiB", "-120 GiB" */
struct quantity quantity_bytes(int64_t bytes);
/* "1,234,567" */
struct quantity quantity_count(int64_t count);
/* "12 ms", "1.2 s", "3 min 5 s", "2 h 10 min" */
struct quantity quantity_duration(uint64_t nanoseconds);
/* "12.3%", "<0.1%". Empty if whole is 0. */
struct quantity quantity_percent(int64_t part, int64_t whole);
/* A value of struct figures, in its unit. */
struct quantity quantity_of(enum measure measure, int64_t value);
/* The same, with "+" before a positive one. */
struct quantity quantity_of_change(enum measure measure, int64_t value);
/* The standard error: "±1.20 MiB". Empty for an exact figure. */
struct quantity quantity_of_error(const struct figures *figures, enum measure measure);
/* With 0 to 2 places, and a point whatever the locale. */
struct quantity quantity_decimal(double value, int places);
/* "1 block", "1,200 blocks" */
struct quantity quantity_counted(int64_t count, const char *noun);

#define MARK_ESTIMATE "~"
#define MARK_UPPER_BOUND "≤"

struct quantity quantity_marked(const char *mark, struct quantity quantity);
