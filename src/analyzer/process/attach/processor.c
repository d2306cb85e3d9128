#include "analyzer/process/attach/processor.h"

#if defined(__x86_64__)

#include <cpuid.h>
#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum {
    SYSCALL_INSTRUCTION_BYTES = 2,
    MOVE_TO_EAX = 0xb8,
    DIRECTION_FLAG = 1 << 10,
    /* Within a frame: padding, the return address, and the kernel's shorter ucontext. */
    RETURN_ADDRESS_OFFSET = 8,
    CONTEXT_OFFSET = 16,
    CONTEXT_BYTES = offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t),
    /* The layout of XSAVE. */
    SOFTWARE_BYTES_OFFSET = 464,
    FEATURES_OFFSET = 512,
    LEAST_XSAVE_BYTES = 576,
    LEGACY_FEATURES = 2,
    XSAVE_CPUID_LEAF = 0xd,
};

static struct position locate(const struct registers *registers)
{
    const struct user_regs_struct *named = &registers->named;
    return (struct position){
        .pc = named->rip,
        .sp = named->rsp,
        .thread_pointer = named->fs_base,
        .syscall = (int)named->orig_rax,
        .result = (long)named->rax,
        .second_argument = named->rsi,
    };
}

static void list_for_dwarf(const struct registers *registers,
                           uint64_t values[PROCESSOR_DWARF_REGISTERS])
{
    const struct user_regs_struct *r = &registers->named;
    const uint64_t listed[PROCESSOR_DWARF_REGISTERS] = {
        r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8,
        r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip};
    memcpy(values, listed, sizeof listed);
}

static void set_syscall(struct registers *registers, long number)
{
    registers->named.orig_rax = number;
}

static void set_result(struct registers *registers, long result)
{
    registers->named.rax = result;
}

static void rewind_syscall(struct registers *registers, const uint8_t code[PROCESSOR_CODE_BYTES])
{
    struct user_regs_struct *named = &registers->named;
    named->rip -= SYSCALL_INSTRUCTION_BYTES;
    named->rax = named->orig_rax;
    /* After an earlier restart, only the code still knows which call it was. */
    uint32_t number;
    const uint8_t *operand =
        code + PROCESSOR_CODE_BYTES - SYSCALL_INSTRUCTION_BYTES - sizeof number;
    memcpy(&number, operand, sizeof number);
    if (named->rax == SYS_restart_syscall && operand[-1] == MOVE_TO_EAX)
        named->rax = number;
}

static void start_call(struct registers *registers, const struct injected_call *call,
                       uint64_t frame)
{
    struct user_regs_struct *named = &registers->named;
    named->rip = call->function;
    named->rsp = frame + RETURN_ADDRESS_OFFSET;
    named->rdi = call->arguments[0];
    named->rsi = call->arguments[1];
    named->rdx = call->arguments[2];
    named->rcx = call->arguments[3];
    named->rax = 0;
    named->orig_rax = -1;
    named->eflags &= ~DIRECTION_FLAG;
}

static void end_call(struct registers *registers, uint64_t sigreturn, uint64_t frame)
{
    start_call(registers, &(struct injected_call){.function = sigreturn}, frame);
    registers->named.rsp = frame + CONTEXT_OFFSET;
}

static void pack_frame(const struct signal_frame *frame, uint8_t packed[PROCESSOR_FRAME_BYTES])
{
    const struct user_regs_struct *named = &frame->registers.named;
    ucontext_t context = {
        /* The kernel ignores these invalid flags, and so keeps the thread's alternate stack. */
        .uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
        .uc_mcontext.fpregs = (fpregset_t)frame->vectors,
        .uc_mcontext.gregs = {[REG_R8] = named->r8,
                              [REG_R9] = named->r9,
                              [REG_R10] = named->r10,
                              [REG_R11] = named->r11,
                              [REG_R12] = named->r12,
                              [REG_R13] = named->r13,
                              [REG_R14] = named->r14,
                              [REG_R15] = named->r15,
                              [REG_RDI] = named->rdi,
                              [REG_RSI] = named->rsi,
                              [REG_RBP] = named->rbp,
                              [REG_RBX] = named->rbx,
                              [REG_RDX] = named->rdx,
                              [REG_RAX] = named->rax,
                              [REG_RCX] = named->rcx,
                              [REG_RSP] = named->rsp,
                              [REG_RIP] = named->rip,
                              [REG_EFL] = named->eflags,
                              [REG_CSGSFS] = named->cs | named->ss << 48},
    };
    memcpy(&context.uc_sigmask, &frame->signal_mask, sizeof frame->signal_mask);
    memcpy(packed + RETURN_ADDRESS_OFFSET, &frame->sigreturn, sizeof frame->sigreturn);
    memcpy(packed + CONTEXT_OFFSET, &context, CONTEXT_BYTES);
}

/* ptrace gives room for every feature of the processor. A frame that is larger than the thread's
 * own would lose all but the SSE state, so it covers only the features that are in use. */
static bool pack_vectors(uint8_t vectors[PROCESSOR_VECTOR_BYTES])
{
    const uint32_t end_mark = FP_XSTATE_MAGIC2;
    uint64_t features;
    uint32_t bytes = LEAST_XSAVE_BYTES;
    memcpy(&features, vectors + FEATURES_OFFSET, sizeof features);
    for (unsigned feature = LEGACY_FEATURES; feature < 64; feature++) {
        unsigned size, offset, unused;
        if (features >> feature & 1 &&
            __get_cpuid_count(XSAVE_CPUID_LEAF, feature, &size, &offset, &unused, &unused) &&
            offset + size > bytes)
            bytes = offset + size;
    }
    if (bytes + sizeof end_mark > PROCESSOR_VECTOR_BYTES)
        return false;
    struct _fpx_sw_bytes description = {
        .magic1 = FP_XSTATE_MAGIC1,
        .extended_size = bytes + sizeof end_mark,
        .xstate_bv = features | ((1 << LEGACY_FEATURES) - 1),
        .xstate_size = bytes,
    };
    memcpy(vectors + SOFTWARE_BYTES_OFFSET, &description, sizeof description);
    memcpy(vectors + bytes, &end_mark, sizeof end_mark);
    return true;
}

static uint64_t find_errno_word(const uint8_t code[PROCESSOR_CODE_BYTES], uint64_t address)
{
    static const uint8_t load_to_rax[] = {0x48, 0x8b, 0x05}; /* mov distance(%rip), %rax */
    int32_t distance;
    const uint8_t *load =
        memmem(code, PROCESSOR_CODE_BYTES - sizeof distance, load_to_rax, sizeof load_to_rax);
    if (!load)
        return 0;
    memcpy(&distance, load + sizeof load_to_rax, sizeof distance);
    return address + (load - code) + sizeof load_to_rax + sizeof distance + distance;
}

#define SIGRETURN_CODE "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05" /* mov $15, %rax; syscall */

const struct processor *const processor = &(const struct processor){
    .vector_register_set = NT_X86_XSTATE,
    .red_zone_bytes = 128,
    .sigreturn_code = SIGRETURN_CODE,
    .sigreturn_code_bytes = sizeof SIGRETURN_CODE - 1,
    .dwarf_sp = 7,
    .dwarf_preserved = 1 << 3 | 1 << 6 | 1 << 7 | 0xf << 12,
    .list_for_dwarf = list_for_dwarf,
    .locate = locate,
    .set_syscall = set_syscall,
    .set_result = set_result,
    .rewind = rewind_syscall,
    .start_call = start_call,
    .end_call = end_call,
    .pack_frame = pack_frame,
    .pack_vectors = pack_vectors,
    .find_errno_word = find_errno_word,
};

#else

const struct processor *const processor = NULL;

#endif
