#include "runtime/lost/exit_point.h"

#include "runtime/output/host.h"
#include "runtime/tracker/state.h"

enum { MOST_FRAMES = 32, EXIT_CODE_BYTES = 64 };

static struct exit_point noted;
static uint32_t noted_tid;

/* If several threads exit at once, the first one's point is kept. A child of vfork shares this
 * memory, and must not note its own. */
void exit_point_note(const struct exit_point *point)
{
    const struct tracker *tracker = tracker_current();
    if (!tracker || !tracker->options.find_lost || tracker->pid != SYS_CALL(getpid))
        return;
    uint32_t tid = (uint32_t)SYS_CALL(gettid), holder = 0;
    if (REPLACE(noted_tid, holder, tid) || holder == tid)
        noted = *point;
}

/* After main has returned, libc calls exit past the hooks. Then only libc's frames lie between exit
 * and the outermost one. Returns that frame's stack pointer, or 0 if the stack is different. */
static uintptr_t outermost_sp_after_main(const struct caller *caller, uintptr_t libc_exit)
{
    static struct memory memory;
    struct unwinder *unwinder =
        memory_map(&memory, unwinder_bytes(MOST_FRAMES), MEMORY_WIPED_ON_FORK);
    if (!unwinder)
        return 0;
    unwinder_init(unwinder, MOST_FRAMES,
                  host_is_first_thread(SYS_CALL(gettid) == SYS_CALL(getpid)));
    struct unwind_stack stack = unwind(unwinder, caller);
    for (uint32_t i = 1; stack.end == UNWIND_COMPLETE && i < stack.count; i++) {
        const struct module *module = stack.frames[i].site->module;
        if (!module->number || libc_exit < module->start || libc_exit >= module->end)
            break;
        if (stack.frames[i].site->return_address - libc_exit <= EXIT_CODE_BYTES)
            return stack.frames[0].sp;
    }
    return 0;
}

void exit_point_refine(struct exit_point *point, const struct caller *caller, uintptr_t libc_exit)
{
    if (LOAD(noted_tid) == SYS_CALL(gettid)) {
        *point = noted;
        return;
    }
    uintptr_t sp = outermost_sp_after_main(caller, libc_exit);
    if (sp)
        *point = (struct exit_point){.sp = sp};
}
