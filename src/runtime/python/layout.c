#include "runtime/python/layout.h"

#include "runtime/os/sys.h"

#include <string.h>

/* clang-format off */
static const struct python_layout layouts[] = {
    {10, .marks = PYTHON_ONE_CFRAME_EACH, .cframe = 48, .frame = 24, .cframe_previous = 8,
     .previous = 24, .code = 32, .position = 96,
     .first_line = 24, .file = 88, .name = 96, .line_table = 104, .code_bytes = 160,
     .ascii_bytes = 32, .compact_bytes = 56, .kind_shift = 2},
    {11, .marks = PYTHON_CFRAME_EACH_RUN, .cframe = 56, .cframe_frame = 8, .cframe_previous = 16,
     .previous = 48, .code = 32, .position = 56,
     .first_line = 56, .file = 96, .name = 112, .line_table = 120, .first_traceable = 152,
     .code_bytes = 168, .ascii_bytes = 32, .compact_bytes = 56, .kind_shift = 2},
    {12, .marks = PYTHON_ENTRY_FRAMES, .cframe = 56, .cframe_frame = 0,
     .previous = 8, .code = 0, .position = 56, .owner = 70,
     .first_line = 52, .file = 96, .name = 112, .line_table = 120, .first_traceable = 160,
     .code_bytes = 176, .ascii_bytes = 24, .compact_bytes = 40, .kind_shift = 2},
    {13, .marks = PYTHON_ENTRY_FRAMES, .frame = 72,
     .previous = 8, .code = 0, .position = 56, .owner = 70,
     .first_line = 52, .file = 96, .name = 112, .line_table = 120, .first_traceable = 168,
     .code_bytes = 184, .ascii_bytes = 24, .compact_bytes = 40, .kind_shift = 2},
    {14, .marks = PYTHON_ENTRY_FRAMES, .frame = 72,
     .previous = 8, .code = 0, .position = 56, .owner = 74,
     .first_line = 52, .file = 96, .name = 112, .line_table = 120, .first_traceable = 176,
     .code_bytes = 192, .ascii_bytes = 24, .compact_bytes = 40, .kind_shift = 2},
    /* Free-threaded. That build of 3.13 differs from the usual one only in its objects' heads. */
    {14, .marks = PYTHON_ENTRY_FRAMES, .frame = 72,
     .previous = 8, .code = 0, .position = 56, .owner = 78, .copy_index = 72,
     .first_line = 52, .file = 96, .name = 112, .line_table = 120, .first_traceable = 176,
     .copies = 192, .code_bytes = 200, .ascii_bytes = 24, .compact_bytes = 40, .kind_shift = 8},
};
/* clang-format on */

enum { LAYOUT_COUNT = sizeof layouts / sizeof *layouts, MOST_MEMBERS = 64 };

/* Structures still change between alpha and beta releases. */
static bool is_version_of(const struct python_layout *layout, uint32_t version)
{
    enum { RELEASE_CANDIDATE = 0xc };
    return version >> 16 == (3U << 8 | layout->minor_version) &&
           (version >> 4 & 0xf) >= RELEASE_CANDIDATE;
}

bool python_layout_is_known(uint32_t version)
{
    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        if (is_version_of(&layouts[i], version))
            return true;
    }
    return false;
}

/* 0 where nothing can be read. */
static uintptr_t probe(uintptr_t address)
{
    return address && sys_is_readable(address) ? python_word(address) : 0;
}

/* PyMemberDef */
struct member {
    const char *name;
    int type;
    uintptr_t offset;
    int flags;
    const char *doc;
};

/* Whether a type's table of attributes has each of these at its offset. */
static bool has_members(const struct member *members, const struct member *wanted, size_t count)
{
    size_t found = 0;
    for (const struct member *member = members; member < members + MOST_MEMBERS; member++) {
        uintptr_t name = probe((uintptr_t)&member->name);
        if (!probe(name))
            break;
        uintptr_t offset = probe((uintptr_t)&member->offset);
        for (size_t i = 0; i < count; i++)
            found += offset == wanted[i].offset && sys_is_readable(name + sizeof name) &&
                     strcmp(member->name, wanted[i].name) == 0;
    }
    return found == count;
}

static bool describes(const struct python_layout *layout, uintptr_t code_type, uint32_t head_bytes)
{
    const struct member wanted[] = {
        {"co_firstlineno", .offset = head_bytes + layout->first_line},
        {"co_filename", .offset = head_bytes + layout->file},
        {layout->minor_version == 10 ? "co_name" : "co_qualname",
         .offset = head_bytes + layout->name},
        {"co_linetable", .offset = head_bytes + layout->line_table},
    };
    uintptr_t type = code_type + head_bytes;
    return probe(type + PYTHON_TYPE_BASIC_SIZE) == head_bytes + layout->code_bytes &&
           has_members((const struct member *)probe(type + PYTHON_TYPE_MEMBERS), wanted,
                       sizeof wanted / sizeof *wanted);
}

const struct python_layout *python_layout_find(uint32_t version, uintptr_t code_type,
                                               uintptr_t type_type, uint32_t *head_bytes)
{
    bool is_short = probe(code_type + PYTHON_HEAD_BYTES + PYTHON_OBJECT_TYPE) == type_type;
    *head_bytes = is_short ? PYTHON_HEAD_BYTES : PYTHON_LONG_HEAD_BYTES;
    if (probe(code_type + *head_bytes + PYTHON_OBJECT_TYPE) != type_type)
        return NULL;
    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        if (is_version_of(&layouts[i], version) && describes(&layouts[i], code_type, *head_bytes))
            return &layouts[i];
    }
    return NULL;
}
