#include "runtime/interpose/agent/patching.h"

#include "runtime/interpose/agent/hooks.h"
#include "runtime/interpose/agent/recorder.h"
#include "runtime/interpose/patch/wrappers.h"
#include "runtime/tracker/modules.h"

static struct attach_patching shared;

/* Calls to a library that came with the program and has its malloc are redirected already. */
static bool is_redirected(const struct link_map *module)
{
    for (size_t i = 0; i < hook_count; i++) {
        if (hooks[i].module == module && strcmp(hooks[i].name, "malloc") == 0)
            return module != loader_get()->program;
    }
    return false;
}

static void build_sites(void)
{
    struct loaded_object object;
    const struct patched_module *module = NULL;
    shared.outcome = FORMAT_PATCH_NONE;
    if (loader_find(shared.code_address, &object) && !is_redirected(object.link_map))
        shared.outcome = sites_build(&object, &shared.plan, &patch_wrappers, &module);
    shared.jump_count = module ? module->count : 0;
    for (size_t i = 0; i < shared.jump_count; i++)
        shared.jumps[i] = module->sites[i].jump;
}

static void note_outcome(void)
{
    struct thread *thread = shared.outcome == FORMAT_PATCH_NONE ? NULL : tracker_enter();
    if (!thread)
        return;
    struct format_module *record = modules_record_at(thread->tracker, shared.code_address + 1);
    if (record)
        SET_BITS(record->flags, format_patch_flags(shared.outcome));
    tracker_leave();
}

enum attach_outcome patching_serve(struct attach_request *request)
{
    if (!attachment_enter())
        return ATTACH_FAILED;
    request->patching = (uintptr_t)&shared;
    if (request->action == ATTACH_BUILD_PATCHES)
        build_sites();
    else if (request->action == ATTACH_NOTE_PATCHES)
        note_outcome();
    attachment_leave();
    return ATTACH_DONE;
}
