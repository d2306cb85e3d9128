#include "runtime/unwind/eh_frame.h"

struct index_entry {
    int32_t function, entry; /* Both from the start of the header. */
};

static struct cursor cursor_at(const struct eh_frame *eh_frame, uintptr_t address)
{
    bool is_outside = address < eh_frame->start || address > eh_frame->end;
    return (struct cursor){.at = address, .end = eh_frame->end, .failed = is_outside};
}

static struct index_entry index_at(struct cursor index, uint64_t position)
{
    struct index_entry entry;
    memcpy(&entry, (const void *)(index.at + position * sizeof entry), sizeof entry);
    return entry;
}

/* The entry of the last function that starts at or before the address, or 0. */
static uintptr_t search_index(const struct eh_frame *eh_frame, uintptr_t address)
{
    struct cursor header = cursor_at(eh_frame, eh_frame->header);
    uint8_t version = cursor_byte(&header);
    uint8_t section_encoding = cursor_byte(&header);
    uint8_t count_encoding = cursor_byte(&header);
    uint8_t index_encoding = cursor_byte(&header);
    cursor_number(&header, section_encoding);
    uint64_t count = cursor_pointer(&header, count_encoding);
    struct cursor index = cursor_take(&header, count * sizeof(struct index_entry));
    if (index.failed || version != 1 || index_encoding != (POINTER_FROM_HEADER | POINTER_S32) ||
        count == 0 || count > UINT32_MAX)
        return 0;

    /* The step is a conditional move, because no branch could be predicted here. */
    int64_t wanted = (int64_t)(address - eh_frame->header);
    uint64_t low = 0;
    for (uint64_t half; (half = count / 2); count -= half)
        low += index_at(index, low + half).function <= wanted ? half : 0;
    return eh_frame->header + (uintptr_t)index_at(index, low).entry;
}

static struct cursor entry_at(const struct eh_frame *eh_frame, uintptr_t address)
{
    struct cursor cursor = cursor_at(eh_frame, address);
    uint64_t bytes = cursor_unsigned(&cursor, 4);
    if (bytes == UINT32_MAX)
        bytes = cursor_unsigned(&cursor, 8);
    return cursor_take(&cursor, bytes);
}

/* Each letter of the augmentation string has its operands in `data`. */
static bool read_augmentation(struct cursor letters, struct cursor data,
                              struct eh_function *function)
{
    for (uint8_t letter; (letter = cursor_byte(&letters));) {
        if (letter == 'R')
            function->pointer_encoding = cursor_byte(&data);
        else if (letter == 'P')
            cursor_number(&data, cursor_byte(&data));
        else if (letter == 'L')
            cursor_byte(&data);
        else if (letter == 'S')
            function->is_signal_trampoline = true;
        else if (letter != 'B' && letter != 'G')
            return false;
    }
    return !data.failed;
}

static bool read_common_entry(struct cursor entry, struct eh_function *function, bool *is_augmented)
{
    uint64_t id = cursor_unsigned(&entry, 4);
    uint8_t version = cursor_byte(&entry);
    struct cursor letters = entry;
    while (cursor_byte(&entry)) {
    }
    function->code_alignment = cursor_uleb(&entry);
    function->data_alignment = cursor_sleb(&entry);
    function->return_register = version == 1 ? cursor_byte(&entry) : cursor_uleb(&entry);

    uint8_t first_letter = cursor_byte(&letters);
    *is_augmented = first_letter == 'z';
    if (*is_augmented &&
        !read_augmentation(letters, cursor_take(&entry, cursor_uleb(&entry)), function))
        return false;
    function->common_instructions = entry;
    return !entry.failed && id == 0 && (version == 1 || version == 3) &&
           (*is_augmented || first_letter == 0);
}

bool eh_frame_find(const struct eh_frame *eh_frame, uintptr_t address, struct eh_function *function)
{
    *function = (struct eh_function){0};
    if (!eh_frame->header)
        return false;
    struct cursor entry = entry_at(eh_frame, search_index(eh_frame, address));
    uintptr_t link = entry.at;
    uintptr_t common = link - cursor_unsigned(&entry, 4);
    bool is_augmented;
    if (entry.failed || !read_common_entry(entry_at(eh_frame, common), function, &is_augmented))
        return false;
    function->start = cursor_pointer(&entry, function->pointer_encoding);
    function->code_bytes = cursor_number(&entry, function->pointer_encoding);
    if (is_augmented)
        cursor_take(&entry, cursor_uleb(&entry));
    function->instructions = entry;
    return !entry.failed && address - function->start < function->code_bytes;
}
