#include "shared/base/units.h"

#include "shared/base/text.h"

#include <stddef.h>

struct unit {
    const char *name;
    uint64_t factor;
};

#define SIZE_UNITS(letter, shift, decimal)                                                         \
    {letter, 1ULL << (shift)}, {letter "i", 1ULL << (shift)}, {letter "ib", 1ULL << (shift)},      \
    {                                                                                              \
        letter "b", decimal                                                                        \
    }

static const struct unit size_units[] = {
    {"", 1},
    {"b", 1},
    SIZE_UNITS("k", 10, 1000),
    SIZE_UNITS("m", 20, 1000000),
    SIZE_UNITS("g", 30, 1000000000),
    SIZE_UNITS("t", 40, 1000000000000),
    SIZE_UNITS("p", 50, 1000000000000000),
    {NULL, 0},
};

static const struct unit duration_units[] = {
    {"ms", 1000000},      {"", 1000000000},     {"s", 1000000000},     {"m", 60000000000},
    {"min", 60000000000}, {"h", 3600000000000}, {"d", 86400000000000}, {NULL, 0},
};

static const struct unit percent_units[] = {{"%", 10000}, {NULL, 0}};
static const struct unit count_units[] = {{"", 1}, {NULL, 0}};

static const char *skip_spaces(const char *string)
{
    while (*string == ' ' || *string == '\t' || *string == '\r' || *string == '\n')
        string++;
    return string;
}

bool units_is_word(const char *string, const char *word)
{
    for (string = skip_spaces(string); *word; string++, word++) {
        bool is_upper = *string >= 'A' && *string <= 'Z';
        if ((is_upper ? *string - 'A' + 'a' : *string) != *word)
            return false;
    }
    return *skip_spaces(string) == '\0';
}

static bool parse_quantity(const char *string, const struct unit *unit, uint64_t *result)
{
    uint64_t whole = 0;
    uint64_t fraction = 0;
    uint64_t denominator = 1;
    string = skip_spaces(string);
    if (*string != '.' && !text_scan_number(&string, 10, &whole))
        return false;
    if (*string == '.') {
        const char *digit = ++string;
        if (!text_scan_number(&string, 10, &fraction) || string - digit > 18)
            return false;
        for (; digit < string; digit++)
            denominator *= 10;
    }
    while (unit->name && !units_is_word(string, unit->name))
        unit++;
    /* A fraction of a byte is refused, because some people write a thousand as "1.000". */
    if (!unit->name || (unit->factor == 1 && denominator != 1))
        return false;
    unsigned __int128 value = (unsigned __int128)whole * unit->factor +
                              (unsigned __int128)fraction * unit->factor / denominator;
    if (value > INT64_MAX)
        return false;
    *result = (uint64_t)value;
    return true;
}

bool units_parse_size(const char *string, uint64_t *bytes)
{
    return parse_quantity(string, size_units, bytes);
}

bool units_parse_duration(const char *string, uint64_t *nanoseconds)
{
    return parse_quantity(string, duration_units, nanoseconds);
}

bool units_parse_percent(const char *string, uint64_t *millionths)
{
    return parse_quantity(string, percent_units, millionths);
}

bool units_parse_count(const char *string, uint64_t *count)
{
    return parse_quantity(string, count_units, count);
}

bool units_parse_limit(const char *string, uint64_t whole_bytes, uint64_t *bytes)
{
    uint64_t millionths;
    if (units_is_word(string, "unlimited")) {
        *bytes = UINT64_MAX;
        return true;
    }
    if (!units_parse_percent(string, &millionths))
        return units_parse_size(string, bytes);
    if (millionths > 1000000)
        return false;
    *bytes = (uint64_t)((unsigned __int128)whole_bytes * millionths / 1000000);
    return true;
}
