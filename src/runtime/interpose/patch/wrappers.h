/* The wrappers that patched functions lead to. The preload and the agent each include this in one
 * file, with their recorder, and pass `patch_wrappers` to sites_build. */
#pragma once

#include "runtime/interpose/common/entry_call.h"
#include "runtime/interpose/patch/sites.h"

/* One entry point often calls another, so even a `new` has to mark the thread. */
static ALWAYS_INLINE void *patch_wrap(struct entry_call call)
{
    if (call.shape == ENTRY_NEW) {
        call.shape = ENTRY_ALLOCATE;
        call.a3 = (uintptr_t)call.function;
        call.function = processor_call_throwing;
    }
    return entry_wrap(&call);
}

#define PATCH_CALL(shape, signature, ...)                                                          \
    ((struct entry_call){shape, signature, (entry_function *)site, __VA_ARGS__,                    \
                         .heap_visitor = site->heap_visitor})

#define PATCH_DEFINE_WRAPPER(name, shape, signature)                                               \
    static __attribute__((noinline)) void *patch_wrap_##name(PATCH_PARAMETERS)                     \
    {                                                                                              \
        return patch_wrap(PATCH_CALL(shape, signature, a0, a1, a2, a3, a4, 0));                    \
    }
#define PATCH_DEFINE_USUAL(name, kind, signature)                                                  \
    PATCH_DEFINE_WRAPPER(name, ENTRY_##kind, signature)

PATCH_USUAL_FORMS(PATCH_DEFINE_USUAL)
PATCH_DEFINE_WRAPPER(ANY, site->shape, site->signature)

static void patch_wrap_saved(struct saved_call *saved)
{
    const struct patch_site *site = saved->site;
    const uintptr_t *a = saved->arguments;
    struct caller caller = {saved->return_address, (uintptr_t)(saved + 1), saved->frame_pointer};
    void *result = patch_wrap(
        PATCH_CALL(site->shape, site->signature, a[0], a[1], a[2], a[3], a[4], a[5], &caller));
    if (site->shape != ENTRY_FREE && site->shape != ENTRY_DESTROY)
        saved->result = (uintptr_t)result;
}

#define PATCH_WRAPPER_ENTRY(name, ...) patch_wrap_##name,
static struct patch_wrappers patch_wrappers = {
    {PATCH_USUAL_FORMS(PATCH_WRAPPER_ENTRY) patch_wrap_ANY, patch_wrap_MALLOC, patch_wrap_FREE,
     patch_wrap_FREE},
    patch_wrap_saved};
