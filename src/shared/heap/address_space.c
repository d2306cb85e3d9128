#include "shared/heap/address_space.h"

#include "shared/heap/block_table.h"
#include "shared/heap/memory_list.h"

#include <string.h>

enum { MOST_MEMORY_LISTS = 1 << 16, MOST_MAPPINGS = 1 << 24 };

#define WORDS_IN(type) (sizeof(type) / sizeof(uint64_t))

static bool read_record(const struct word_reader *reader, uintptr_t address, void *record,
                        size_t bytes)
{
    uint64_t words[WORDS_IN(struct address_space)];
    if (!reader->read(reader->context, address, words, bytes / sizeof *words))
        return false;
    memcpy(record, words, bytes);
    return true;
}

bool address_space_read(const struct word_reader *reader, uintptr_t block_table,
                        struct address_space *space)
{
    uint64_t address, layout;
    *space = (struct address_space){0};
    return reader->read(reader->context, block_table + offsetof(struct block_table, address_space),
                        &address, 1) &&
           reader->read(reader->context, address, &layout, 1) && layout &&
           layout <= ADDRESS_SPACE_LAYOUT &&
           read_record(reader, address, space,
                       layout == 1 ? offsetof(struct address_space, thread_state_offset)
                                   : sizeof *space);
}

static void visit_own(uintptr_t start, size_t bytes, mapping_visitor *visit, void *context)
{
    visit(context,
          &(struct mapping){.start = start, .end = start + bytes, .owner = MAPPING_OF_HEAPTALLY});
}

static bool visit_memory_list(const struct word_reader *reader, uintptr_t list,
                              mapping_visitor *visit, void *context)
{
    size_t claimed;
    if (!read_record(reader, list + offsetof(struct memory_list, claimed), &claimed,
                     sizeof claimed))
        return false;
    visit_own(list, sizeof(struct memory_list), visit, context);
    for (size_t i = 0; i < claimed && i < MEMORY_LIST_CAPACITY; i++) {
        struct memory_entry entry;
        uintptr_t address = list + offsetof(struct memory_list, mappings) + i * sizeof entry;
        if (!read_record(reader, address, &entry, sizeof entry))
            return false;
        if (entry.start)
            visit_own(entry.start, entry.bytes, visit, context);
    }
    return true;
}

static bool visit_memory(const struct word_reader *reader, uintptr_t link, mapping_visitor *visit,
                         void *context)
{
    for (size_t i = 0; i < MOST_MEMORY_LISTS; i++) {
        uintptr_t list;
        if (!read_record(reader, link, &list, sizeof list))
            return false;
        if (!list)
            return true;
        if (!visit_memory_list(reader, list, visit, context))
            return false;
        link = list + offsetof(struct memory_list, next_of_all);
    }
    return false;
}

/* A node that was reused under the walk may lead back, to mappings that have been visited. */
static bool visit_list(const struct word_reader *reader, struct mapping_node node,
                       mapping_visitor *visit, void *context)
{
    uintptr_t visited_end = 0;
    for (size_t i = 0; node.next[0] && i < MOST_MAPPINGS; i++) {
        if (!read_record(reader, (uintptr_t)node.next[0], &node, sizeof node))
            return false;
        if (node.mapping.start >= visited_end && node.mapping.start < node.mapping.end) {
            visit(context, &node.mapping);
            visited_end = node.mapping.end;
        }
    }
    return true;
}

bool address_space_visit(const struct word_reader *reader, const struct address_space *space,
                         mapping_visitor *visit, void *context)
{
    return visit_memory(reader, space->memory_lists, visit, context) &&
           visit_list(reader, space->head, visit, context);
}
