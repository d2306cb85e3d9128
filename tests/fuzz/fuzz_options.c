/* Feeds each input to the parser of variables, and to each parser of sizes and durations. */
#include "shared/base/options.h"
#include "shared/base/units.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void try_variable(const char *entry)
{
    heaptally_options options = {.size = sizeof options};
    char buffer[80];
    struct text problem = TEXT_IN(buffer);
    bool accepted = options_apply_variable(&options, entry, &problem);
    assert(accepted == (problem.length == 0));
    options_fill_defaults(&options);
    assert(options_are_valid(&options));
}

static void try_parser(bool (*parse)(const char *, uint64_t *), const char *string)
{
    const uint64_t untouched = 0x0123456789abcdef;
    uint64_t value = untouched;
    bool accepted = parse(string, &value);
    assert(accepted || value == untouched);
    assert(parse != units_parse_size || value <= INT64_MAX);
}

static bool parse_limit(const char *string, uint64_t *bytes)
{
    return units_parse_limit(string, INT64_MAX, bytes);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    char *string = strndup(data, size);
    try_variable(string);
    try_parser(units_parse_size, string);
    try_parser(units_parse_duration, string);
    try_parser(units_parse_percent, string);
    try_parser(units_parse_count, string);
    try_parser(parse_limit, string);
    free(string);
    return 0;
}
