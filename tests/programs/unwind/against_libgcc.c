/* A preload that runs heaptally's unwinder on every allocation of a real program, and compares one
 * stack in COMPARE_EVERY with libgcc's, and every stack that the memo recognizes with the walk. It
 * prints its counts to stderr at exit. */
#include "runtime/unwind/arch.h"
#include "runtime/unwind/memo.h"
#include "testing.h"

#include <sys/mman.h>
#include <unwind.h>

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *block, size_t bytes);

#ifndef MAX_FRAMES
#define MAX_FRAMES 128
#endif
#ifndef COMPARE_EVERY
#define COMPARE_EVERY 1
#endif

static long compared_stacks, compared_frames, differing_stacks;
static __thread __attribute__((tls_model("initial-exec"))) struct {
    struct unwinder *unwinder;
    long calls;
    bool is_busy;
    /* The stack as a user of `unchanged` sees it. */
    uintptr_t *path;
} self;

struct reference {
    uintptr_t first_pc;
    uint32_t count;
    uintptr_t pcs[MAX_FRAMES + 1];
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    struct reference *reference = argument;
    int is_interrupted;
    uintptr_t pc = _Unwind_GetIPInfo(context, &is_interrupted);
    pc = arch_code_address(pc);
    if (pc && (reference->count || pc == reference->first_pc))
        reference->pcs[reference->count++] = pc + (is_interrupted != 0);
    return reference->count > MAX_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void compare(const struct unwind_stack *stack, uintptr_t first_pc)
{
    struct reference reference = {.first_pc = first_pc};
    _Unwind_Backtrace(add_frame, &reference);
    bool is_cut = reference.count > MAX_FRAMES;
    bool is_same = stack->count == reference.count - is_cut &&
                   stack->end == (is_cut ? UNWIND_TRUNCATED : UNWIND_COMPLETE);
    for (uint32_t i = 0; is_same && i < stack->count; i++)
        is_same = self.path[stack->count - 1 - i] == reference.pcs[i];
    FETCH_ADD(compared_stacks, 1);
    FETCH_ADD(compared_frames, stack->count);
    if (!is_same && FETCH_ADD(differing_stacks, 1) == 0) {
        dprintf(2, "%u frames and end %d, but libgcc has %u:\n", stack->count, stack->end,
                reference.count);
        for (uint32_t i = 0; i < stack->count && i < reference.count; i++)
            dprintf(2, "%#lx %#lx\n", self.path[stack->count - 1 - i], reference.pcs[i]);
    }
}

static uint32_t digest_of(const struct unwind_stack *stack)
{
    uint64_t digest = stack->end;
    for (uint32_t i = 0; i < stack->count; i++)
        digest = (digest + self.path[i]) * 0x9e3779b97f4a7c15;
    return (uint32_t)(digest >> 32) | 1;
}

static void *map(size_t bytes)
{
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start != MAP_FAILED);
    return start;
}

static void check(struct caller caller)
{
    if (self.is_busy)
        return;
    self.is_busy = true;
    SIGNAL_FENCE();
    if (!self.unwinder) {
        self.unwinder = map(unwinder_bytes(MAX_FRAMES));
        self.path = map(MAX_FRAMES * sizeof *self.path);
        unwinder_init(self.unwinder, MAX_FRAMES, gettid() == getpid());
        self.unwinder->memo = map(sizeof(struct stack_memo));
    }
    uint32_t recognized = memo_find(self.unwinder->memo, self.unwinder, &caller);
    struct unwind_stack stack = unwind(self.unwinder, &caller);
    for (uint32_t i = stack.unchanged; i < stack.count; i++)
        self.path[i] = stack.frames[i].site->return_address;
    if (!recognized)
        memo_add(self.unwinder->memo, self.unwinder, &caller, digest_of(&stack));
    else if (recognized != digest_of(&stack) && FETCH_ADD(differing_stacks, 1) == 0)
        dprintf(2, "the memo took one stack for another\n");
    if (self.calls++ % COMPARE_EVERY == 0)
        compare(&stack, caller.pc);
    SIGNAL_FENCE();
    self.is_busy = false;
}

#pragma GCC visibility push(default)

void *malloc(size_t bytes)
{
    check(CALLER());
    return __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes)
{
    loader_note_calloc(bytes, __builtin_return_address(0));
    check(CALLER());
    return __libc_calloc(count, bytes);
}

void *realloc(void *block, size_t bytes)
{
    check(CALLER());
    return __libc_realloc(block, bytes);
}

__attribute__((constructor)) static void watch_loader(void)
{
    loader_watch();
}

__attribute__((destructor)) static void print_counts(void)
{
    dprintf(2, "stacks=%ld frames=%ld differing=%ld\n", compared_stacks, compared_frames,
            differing_stacks);
}
