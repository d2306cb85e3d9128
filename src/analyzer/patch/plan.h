/* Makes the plan for one module. */
#pragma once

#include "analyzer/symbols/files/elf_file.h"
#include "analyzer/util/array.h"
#include "shared/format/patch_plan.h"

struct module_plan {
    struct patch_plan plan; /* Its outcome is FORMAT_PATCH_NONE if no allocator was found. */
    uint64_t code_address, code_offset; /* Of its first code, in memory and in the file. */
    char culprit[64];                   /* The function that could not be patched, or "". */
    /* The functions that run inside the allocator, even if it is not patched. The owner frees the
     * items. */
    ARRAY(struct patch_range) allocator_code;
};

/* `debug` may be closed. Returns false if there is no memory. */
bool plan_make(const struct elf_file *binary, const struct elf_file *debug,
               struct module_plan *result);
