#include "runtime/api/watcher.h"

#include "runtime/api/overlap.h"
#include "runtime/api/scopes.h"
#include "runtime/api/user_hooks.h"
#include "runtime/tracker/controls.h"

static void releasing(uintptr_t address, bool is_move)
{
    struct thread *thread = tracker_current() ? api_enter() : NULL;
    if (!thread)
        return;
    bool was_announced = overlap_note_releasing(thread, address);
    if (!is_move)
        scopes_note_free(thread, address);
    tracker_leave();
    if (!was_announced)
        user_hooks_call(thread, USER_HOOK_FREE, address);
}

static void acquired(uintptr_t old_address, uintptr_t address, size_t bytes,
                     const struct caller *caller)
{
    struct thread *thread = tracker_current() ? api_enter() : NULL;
    if (!thread)
        return;
    bool has_failed = !address && bytes;
    if (old_address && !has_failed)
        scopes_note_free(thread, old_address);
    if (address && !this_thread.untracked) {
        overlap_note_acquired(thread, address, bytes);
        if (!controls_are_paused())
            scopes_note_allocation(thread, address, bytes, caller);
    }
    tracker_leave();
    user_hooks_call(thread, USER_HOOK_ALLOC, has_failed ? old_address : address);
}

void watcher_install(void)
{
    static const struct watcher watcher = {releasing, acquired};
    if (!LOAD(controls.watcher)) {
        SET_BITS(controls.detours, CONTROLS_WATCHED);
        PUBLISH(controls.watcher, &watcher);
    }
}

int api_scope_begin(heaptally_scope **begun)
{
    watcher_install();
    return scopes_begin(begun);
}

int api_hooks_set(const heaptally_hooks *given)
{
    if (given)
        watcher_install();
    return user_hooks_set(given);
}
