/* Where each version of CPython keeps what the runtime reads. The offsets hold for 64 bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Offsets within objects count from the end of the head that every object starts with, because
 * free-threaded and reference-tracing builds have a longer head. */
enum {
    PYTHON_HEAD_BYTES = 16,
    PYTHON_LONG_HEAD_BYTES = 32,
    PYTHON_OBJECT_TYPE = -8,
    PYTHON_OBJECT_LENGTH = 0,
    PYTHON_BYTES_DATA = 16,
    PYTHON_STRING_STATE = 16,
    PYTHON_TYPE_BASIC_SIZE = 16,
    PYTHON_TYPE_DEALLOC = 32,
    PYTHON_TYPE_MEMBERS = 224,
    PYTHON_TYPE_BYTES = 392, /* What every version has. */
    PYTHON_DICTIONARY_WATCHERS = 8,
};

/* Each call of the evaluation loop leaves a mark on the C stack, which says where its Python frames
 * belong among the native ones. */
enum python_marks {
    PYTHON_ONE_CFRAME_EACH, /* 3.10: every frame has a call, and a CFrame, of its own. */
    PYTHON_CFRAME_EACH_RUN, /* 3.11: a _PyCFrame points to the innermost frame of its call. */
    PYTHON_ENTRY_FRAMES,    /* From 3.12: the chain of frames passes through the C stack. */
};

struct python_layout {
    uint8_t minor_version;
    enum python_marks marks;
    /* In the thread state: the CFrame, and the innermost frame. If `frame` is 0, the CFrame has it.
     */
    uint16_t cframe, frame;
    uint16_t cframe_frame, cframe_previous;
    /* In a frame. `copy_index` says which copy of the bytecode a free-threaded frame runs. */
    uint16_t previous, code, position, owner, copy_index;
    /* In a code object, after the head. 3.10 has no qualified name, and its bytecode is elsewhere.
     */
    uint16_t first_line, file, name, line_table, first_traceable, copies, code_bytes;
    uint16_t ascii_bytes;   /* Of an ASCII string before its letters, after the head. */
    uint16_t compact_bytes; /* The same for other strings. */
    uint8_t kind_shift;     /* Of a string's state. */
};

static inline uintptr_t python_word(uintptr_t address)
{
    return __atomic_load_n((const uintptr_t *)address, __ATOMIC_RELAXED);
}

static inline int32_t python_int(uintptr_t address)
{
    return *(const int32_t *)address;
}

/* Whether this version, as in PY_VERSION_HEX, is one whose layout is known. */
bool python_layout_is_known(uint32_t version);

/* The layout that agrees with the interpreter's own description of its code objects, or NULL.
 * It reads nothing that could fault. */
const struct python_layout *python_layout_find(uint32_t version, uintptr_t code_type,
                                               uintptr_t type_type, uint32_t *head_bytes);
