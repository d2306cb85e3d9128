#include "shared/base/stat.h"

#include "shared/base/text.h"

#include <string.h>

/* The second field is the name in parentheses, and may hold any character. */
const char *stat_field(const char *stat, enum stat_field field)
{
    const char *cursor = strrchr(stat, ')');
    for (unsigned i = 2; cursor && i < field; i++)
        cursor = strchr(cursor + 1, ' ');
    return cursor ? cursor + 1 : NULL;
}

uint64_t stat_number(const char *stat, enum stat_field field)
{
    const char *cursor = stat_field(stat, field);
    uint64_t number;
    return cursor && text_scan_number(&cursor, 10, &number) ? number : 0;
}
