#include "runtime/interpose/patch/processor.h"

#include "runtime/interpose/patch/sites.h"
#include "runtime/tracker/state.h"

void (*processor_on_throw)(void);

#ifdef __x86_64__

#include <cpuid.h>

bool processor_allows_patches(void)
{
    unsigned eax, ebx, ecx = 0, edx;
    uintptr_t shadow_stack = 0;
    __asm__ volatile("rdsspq %0" : "+r"(shadow_stack)); /* This does nothing without one. */
    return !shadow_stack && __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_OSXSAVE;
}

static __attribute__((used)) void call_handler(struct saved_call *call)
{
    call->site->careful_handler(call);
}

/* The mask 0xe6 chooses the SSE, AVX and AVX-512 registers, which end within 2,688 bytes. xsave
 * needs the 64 bytes after the first 512 to be zero. */
__asm__(".pushsection .text\n"
        ".globl processor_call_carefully\n"
        ".hidden processor_call_carefully\n"
        ".type processor_call_carefully, @function\n"
        "processor_call_carefully:\n"
        ".cfi_startproc\n"
        ".cfi_def_cfa_offset 16\n"
        "    endbr64\n"
        "    push %rbp\n"
        ".cfi_def_cfa_offset 24\n"
        ".cfi_offset %rbp, -24\n"
        "    mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        ".irp name, rax, r11, r10, r9, r8, rcx, rdx, rsi, rdi\n"
        "    push %\\name\n"
        ".endr\n"
        "    mov %rsp, %rdi\n"
        "    sub $2688, %rsp\n"
        "    and $-64, %rsp\n"
        "    xor %edx, %edx\n"
        ".irp offset, 512, 520, 528, 536, 544, 552, 560, 568\n"
        "    mov %rdx, \\offset(%rsp)\n"
        ".endr\n"
        "    mov $0xe6, %eax\n"
        "    xsave (%rsp)\n"
        "    call call_handler\n"
        "    xor %edx, %edx\n"
        "    mov $0xe6, %eax\n"
        "    xrstor (%rsp)\n"
        "    lea -72(%rbp), %rsp\n"
        ".irp name, rdi, rsi, rdx, rcx, r8, r9, r10, r11, rax, rbp\n"
        "    pop %\\name\n"
        ".endr\n"
        ".cfi_def_cfa %rsp, 16\n"
        ".cfi_restore %rbp\n"
        "    add $8, %rsp\n"
        ".cfi_def_cfa_offset 8\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size processor_call_carefully, . - processor_call_carefully\n"
        ".popsection");

/* The personality routine, which the C++ library calls when an exception passes the frame. A
 * cleanup in C would need libgcc's. */
static __attribute__((used)) int unmark_thread(int version, int actions)
{
    enum { CLEANUP_PHASE = 2, CONTINUE_UNWINDING = 8 };
    if (version != 1 || !(actions & CLEANUP_PHASE))
        return CONTINUE_UNWINDING;
    this_thread.is_in_allocator = false;
    if (processor_on_throw)
        processor_on_throw();
    return CONTINUE_UNWINDING;
}

__asm__(".pushsection .text\n"
        ".globl processor_call_throwing\n"
        ".hidden processor_call_throwing\n"
        ".type processor_call_throwing, @function\n"
        "processor_call_throwing:\n"
        ".cfi_startproc\n"
        ".cfi_personality 0x1b, unmark_thread\n"
        "    push %rcx\n"
        ".cfi_adjust_cfa_offset 8\n"
        "    call *%rcx\n"
        "    pop %rcx\n"
        ".cfi_adjust_cfa_offset -8\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size processor_call_throwing, . - processor_call_throwing\n"
        ".popsection");

#else

bool processor_allows_patches(void)
{
    return false;
}

void processor_call_carefully(void) {}

void *processor_call_throwing(uintptr_t a0, uintptr_t a1, uintptr_t a2, uintptr_t a3, uintptr_t a4,
                              uintptr_t a5)
{
    (void)a4, (void)a5;
    return ((void *(*)(uintptr_t, uintptr_t, uintptr_t))a3)(a0, a1, a2);
}

#endif
