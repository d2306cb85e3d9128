#include "analyzer/report/common/quantity.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static struct quantity printed(const char *format, ...) __attribute__((format(printf, 1, 2)));

static struct quantity printed(const char *format, ...)
{
    struct quantity quantity;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(quantity.text, sizeof quantity.text, format, arguments);
    va_end(arguments);
    return quantity;
}

struct quantity quantity_decimal(double value, int places)
{
    /* printf would take its decimal point from the locale of whoever links the library. */
    int64_t scale = places == 2 ? 100 : places == 1 ? 10 : 1;
    int64_t scaled = llround(fmin(fabs(value) * (double)scale, 0x1p62));
    return printed("%s%" PRId64 "%s%.*" PRId64, value < 0 ? "-" : "", scaled / scale,
                   places ? "." : "", places, scaled % scale);
}

struct quantity quantity_bytes(int64_t bytes)
{
    if (bytes > -1024 && bytes < 1024)
        return printed("%" PRId64 " B", bytes);
    const char *prefix = "KMGTPE";
    double value = (double)bytes / 1024;
    for (; fabs(value) >= 1023.5; prefix++)
        value /= 1024;
    int places = fabs(value) < 9.995 ? 2 : fabs(value) < 99.95 ? 1 : 0;
    return printed("%s %ciB", quantity_decimal(value, places).text, *prefix);
}

struct quantity quantity_count(int64_t count)
{
    struct quantity plain = printed("%" PRId64, count);
    struct quantity grouped = {""};
    char *end = grouped.text;
    for (const char *digit = plain.text; *digit; digit++) {
        *end++ = *digit;
        if (*digit != '-' && digit[1] && strlen(digit + 1) % 3 == 0)
            *end++ = ',';
    }
    return grouped;
}

struct quantity quantity_duration(uint64_t nanoseconds)
{
    uint64_t milliseconds = nanoseconds / 1000000;
    uint64_t seconds = (milliseconds + 50) / 1000;
    uint64_t minutes = seconds / 60;
    uint64_t hours = minutes / 60;
    if (!milliseconds)
        return printed("<1 ms");
    if (milliseconds < 1000)
        return printed("%" PRIu64 " ms", milliseconds);
    if (!minutes)
        return printed("%s s", quantity_decimal((double)milliseconds / 1000, 1).text);
    if (!hours)
        return printed("%" PRIu64 " min %" PRIu64 " s", minutes, seconds % 60);
    if (hours < 48)
        return printed("%" PRIu64 " h %" PRIu64 " min", hours, minutes % 60);
    return printed("%" PRIu64 " d %" PRIu64 " h", hours / 24, hours % 24);
}

struct quantity quantity_percent(int64_t part, int64_t whole)
{
    if (!whole)
        return (struct quantity){""};
    double percent = 100 * (double)part / (double)whole;
    if (percent > 0 && percent < 0.05)
        return printed("<0.1%%");
    return printed("%s%%", quantity_decimal(percent, fabs(percent) < 99.95).text);
}

struct quantity quantity_of(enum measure measure, int64_t value)
{
    if (measures[measure].unit == UNIT_BLOCKS)
        return quantity_count(measure_whole(measure, value));
    return printed("%s%s", quantity_bytes(value).text,
                   measures[measure].unit == UNIT_BYTES_PER_SECOND ? "/s" : "");
}

struct quantity quantity_of_change(enum measure measure, int64_t value)
{
    return printed("%s%s", measure_whole(measure, value) > 0 ? "+" : "",
                   quantity_of(measure, value).text);
}

struct quantity quantity_of_error(const struct figures *figures, enum measure measure)
{
    int64_t error = llround(figures_error(figures, measure));
    if (!error)
        return (struct quantity){""};
    bool is_count = measures[measure].unit == UNIT_BLOCKS;
    return printed("±%s", (is_count ? quantity_count(error) : quantity_of(measure, error)).text);
}

struct quantity quantity_marked(const char *mark, struct quantity quantity)
{
    return printed("%s%s", mark, quantity.text);
}

struct quantity quantity_counted(int64_t count, const char *noun)
{
    return printed("%s %s%s", quantity_count(count).text, noun, count == 1 ? "" : "s");
}
