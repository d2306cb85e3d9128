#include "analyzer/process/attach/patching.h"

#include "analyzer/process/attach/code_editor.h"
#include "analyzer/process/procfs/procfs.h"
#include "shared/format/attach.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

enum { MOST_ATTEMPTS = 100 };

/* map_files needs privileges, but like exe it still leads to a file that was replaced. */
static const struct module_plan *plan_for(struct patching *patching,
                                          const struct procfs_mapping *mapping)
{
    char path[PATH_MAX + 64];
    const struct module_plan *plan;
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, patching->pid,
             mapping->start, mapping->end);
    if (planner_plan(patching->planner, path, mapping->path, &plan) == 0)
        return plan;
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/exe", patching->pid);
    if (stat(path, &status) != 0 || status.st_ino != mapping->inode)
        snprintf(path, sizeof path, "/proc/%d/root%s", patching->pid, mapping->path);
    return planner_plan(patching->planner, path, mapping->path, &plan) == 0 ? plan : NULL;
}

static void note_module(struct patching *patching, const struct module_plan *plan,
                        uint64_t code_address)
{
    for (size_t i = 0; i < patching->modules.count; i++) {
        struct planned_module *known = &patching->modules.items[i];
        if (known->plan == plan && known->code_address == code_address) {
            known->is_present = true;
            return;
        }
    }
    struct planned_module module = {code_address, plan, .is_present = true};
    if (!ARRAY_APPEND(&patching->modules, module) ||
        !(plan->plan.flags & PATCH_PLAN_REPLACES_MALLOC))
        return;
    uint64_t load_bias = code_address - plan->code_address;
    for (size_t i = 0; i < plan->allocator_code.count; i++) {
        const struct patch_range *range = &plan->allocator_code.items[i];
        struct code_range in_process = {load_bias + range->start, load_bias + range->end};
        if (!ARRAY_APPEND(&patching->malloc_code, in_process))
            return;
    }
}

bool patching_survey(struct patching *patching)
{
    struct procfs_maps maps;
    struct procfs_mapping mapping;
    struct error ignored;
    if (procfs_maps_open(&maps, patching->pid, &ignored) < 0)
        return false;
    snprintf(patching->planner->finder.root, sizeof patching->planner->finder.root, "/proc/%d/root",
             patching->pid);
    while (procfs_maps_next(&maps, &mapping)) {
        const struct module_plan *plan =
            mapping.executable && mapping.inode ? plan_for(patching, &mapping) : NULL;
        if (plan && plan->plan.outcome != FORMAT_PATCH_NONE &&
            plan->code_offset - mapping.offset < mapping.end - mapping.start)
            note_module(patching, plan, mapping.start + plan->code_offset - mapping.offset);
    }
    procfs_maps_close(&maps);

    /* A library that has gone is forgotten, so that it is patched again if it comes back. */
    bool has_work = false;
    size_t kept = 0;
    for (size_t i = 0; i < patching->modules.count; i++) {
        struct planned_module module = patching->modules.items[i];
        if (!module.is_present)
            continue;
        has_work |= !module.is_settled;
        module.is_present = false;
        patching->modules.items[kept++] = module;
    }
    patching->modules.count = kept;
    return has_work;
}

struct exchange {
    const struct injection *injection;
    patching_request *request;
    const void *context;
    uint64_t address;
    struct attach_patching data;
};

/* Hands the data to the agent with a request, and reads it back. */
static bool exchange_data(struct exchange *exchange, enum attach_action action)
{
    const struct target *target = exchange->injection->target;
    return target_write(target, exchange->address, &exchange->data, sizeof exchange->data) &&
           exchange->request(exchange->context, action) &&
           target_read(target, exchange->address, &exchange->data, sizeof exchange->data);
}

static int patch_module(struct patching *patching, struct planned_module *module,
                        struct exchange *exchange)
{
    struct attach_patching *data = &exchange->data;
    data->code_address = module->code_address;
    data->plan = module->plan->plan;
    if (patching->is_declined) {
        data->plan.count = 0;
        data->plan.outcome = FORMAT_PATCH_DECLINED;
    }
    if (!exchange_data(exchange, ATTACH_BUILD_PATCHES) || data->jump_count > PATCH_MOST_PATCHES ||
        !ARRAY_RESERVE(&patching->jumps, patching->jumps.count + data->jump_count))
        return -EIO;
    int result =
        code_editor_run(exchange->injection, data->jumps, data->jump_count, EDIT_WRITE_JUMPS);
    if (result == -EAGAIN && ++module->attempts < MOST_ATTEMPTS)
        return result;
    for (size_t i = 0; result == 0 && i < data->jump_count; i++)
        patching->jumps.items[patching->jumps.count++] = data->jumps[i];
    if (result < 0)
        data->outcome =
            result == -EPERM ? FORMAT_PATCH_NOT_PERMITTED : FORMAT_PATCH_THREAD_IN_THE_WAY;
    module->is_settled = true;
    return exchange_data(exchange, ATTACH_NOTE_PATCHES) ? 0 : -EIO;
}

int patching_apply(struct patching *patching, const struct injection *injection,
                   patching_request *request, const void *context)
{
    struct exchange exchange = {
        injection, request, context, request(context, ATTACH_FIND_PATCHING), {0}};
    int result = exchange.address ? 0 : -EIO;
    for (size_t i = 0; i < patching->modules.count && result == 0; i++) {
        if (!patching->modules.items[i].is_settled)
            result = patch_module(patching, &patching->modules.items[i], &exchange);
    }
    return result;
}

int patching_undo(struct patching *patching, const struct injection *injection)
{
    return code_editor_run(injection, patching->jumps.items, patching->jumps.count,
                           EDIT_RESTORE_CODE);
}
