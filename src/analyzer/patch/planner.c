#include "analyzer/patch/planner.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct module_plan no_allocator = {.plan.magic = PATCH_PLAN_MAGIC};

/* A program waits for its plans, so nothing is downloaded for them. */
static void find_debug_file(struct planner *planner, const struct elf_file *binary,
                            const char *path, struct module_files *files)
{
    struct profile_module module = {.path = path, .file_bytes = (uint64_t)binary->status.st_size};
    module.build_id_bytes = binary->build_id.count < sizeof module.build_id
                                ? (uint32_t)binary->build_id.count
                                : sizeof module.build_id;
    if (module.build_id_bytes)
        memcpy(module.build_id, binary->build_id.bytes, module.build_id_bytes);
    planner->finder.debuginfod.was_loaded = true;
    finder_find_module(&planner->finder, &module, files);
}

static const struct module_plan *make_plan(struct planner *planner, const struct elf_file *binary,
                                           const char *path)
{
    struct module_files files = {0};
    if (!elf_file_has_symbols(binary))
        find_debug_file(planner, binary, path, &files);
    struct module_plan *plan = calloc(1, sizeof *plan);
    bool is_made = plan && plan_make(binary, &files.debug, plan);
    module_files_close(&files);
    if (is_made && plan->plan.outcome != FORMAT_PATCH_NONE && ARRAY_APPEND(&planner->plans, plan))
        return plan;
    bool has_none = is_made && plan->plan.outcome == FORMAT_PATCH_NONE;
    if (plan)
        free(plan->allocator_code.items);
    free(plan);
    return has_none ? &no_allocator : NULL;
}

int planner_plan(struct planner *planner, const char *open_path, const char *path,
                 const struct module_plan **plan)
{
    struct stat status;
    if (stat(open_path, &status) != 0)
        return -errno;
    /* A build may write a new program to the same inode, but that changes its time. */
    uint64_t file = map_hash(status.st_dev, status.st_ino);
    uint64_t time = map_hash((uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec);
    *plan = (const struct module_plan *)map_get(&planner->plan_of_file, file, time);
    if (*plan)
        return 0;
    struct elf_file binary = {0};
    int result = elf_file_open(&binary, open_path);
    if (result < 0)
        return result;
    *plan = make_plan(planner, &binary, path);
    elf_file_close(&binary);
    return *plan && map_put(&planner->plan_of_file, file, time, (uintptr_t)*plan) ? 0 : -ENOMEM;
}

void planner_free(struct planner *planner)
{
    for (size_t i = 0; i < planner->plans.count; i++) {
        free(planner->plans.items[i]->allocator_code.items);
        free(planner->plans.items[i]);
    }
    free(planner->plans.items);
    map_free(&planner->plan_of_file);
    finder_free(&planner->finder);
}
