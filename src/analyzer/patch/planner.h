/* This folder plans the patches for allocators inside programs and libraries, as
 * shared/format/patch_plan.h describes them. It only reads files, and may use analyzer/symbols.
 *
 * entries.h finds the functions, flow.h says how they behave, relocation.h makes room for a jump in
 * each, and plan.h puts that together. This header finds a module's symbols and remembers its plan.
 */
#pragma once

#include "analyzer/patch/plan.h"
#include "analyzer/symbols/files/finder.h"
#include "analyzer/util/map.h"

/* A zeroed planner is ready. The caller may add to finder.directories, and set finder.root. */
struct planner {
    struct finder finder;
    struct map plan_of_file;
    ARRAY(struct module_plan *) plans;
};

/* Gives the plan for the file that `open_path` leads to, which lasts as long as the planner. `path`
 * is where the module's debug file is looked for. Returns 0 or -errno. */
int planner_plan(struct planner *planner, const char *open_path, const char *path,
                 const struct module_plan **plan);

void planner_free(struct planner *planner);
