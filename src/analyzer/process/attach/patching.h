/* Patches the allocators inside a running process's modules, and undoes that. The plans are made
 * while the process runs, the agent builds their sites, and code_editor.h writes the jumps. */
#pragma once

#include "analyzer/patch/planner.h"
#include "analyzer/process/attach/injection.h"

struct planned_module {
    uint64_t code_address; /* In the process. */
    const struct module_plan *plan;
    unsigned attempts;
    bool is_settled; /* Its outcome is in the profile. */
    bool is_present;
};

/* Starts zeroed, but for the first three. */
struct patching {
    pid_t pid;
    struct planner *planner;
    bool is_declined; /* The plans only tell where the allocators' code is. */

    ARRAY(struct planned_module) modules;
    ARRAY(struct patch_jump) jumps; /* Those that have been written. */
    /* The code of allocators that serve malloc. A thread that is in it must not call dlopen. */
    code_ranges malloc_code;
};

/* Plans for the modules that the process has now. Returns whether any waits for patching_apply. */
bool patching_survey(struct patching *patching);

/* Sends one request to the agent, and returns the address of its struct attach_patching, or 0. */
typedef uint64_t patching_request(const void *context, uint32_t action);

/* Both return 0 or -errno, and -EAGAIN if they are to be called again. */
int patching_apply(struct patching *patching, const struct injection *injection,
                   patching_request *request, const void *context);
int patching_undo(struct patching *patching, const struct injection *injection);
