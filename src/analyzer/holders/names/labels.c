#include "analyzer/holders/names/labels.h"

#include "analyzer/report/common/names.h"

#include <stdarg.h>
#include <stdio.h>

enum { PART_COLUMNS = 48 };

uint32_t labels_add(struct naming *naming, struct label label)
{
    if (!label.name)
        return 0;
    label.short_name = label.short_name ? label.short_name : label.name;
    uint32_t id = MAP_INDEX(&naming->label_of_name, (uintptr_t)label.name, label.kind,
                            &naming->labels, label);
    names_check(&naming->names, id);
    return id;
}

const char *labels_format(struct naming *naming, const char *format, ...)
{
    char buffer[NAME_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer, sizeof buffer, format, arguments);
    va_end(arguments);
    const char *interned = names_intern(&naming->names, buffer);
    return interned ? interned : "";
}

const char *labels_shorten(struct naming *naming, const char *name)
{
    char buffer[NAME_BYTES];
    struct text text = TEXT_IN(buffer);
    name_add_function(&text, name, PART_COLUMNS);
    return labels_format(naming, "%s", text.data);
}
