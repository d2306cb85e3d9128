/* A bump allocator whose malloc starts with the instructions that -DSTART names. It changes only
 * %rax, and main counts on that, as GCC lets callers do. Each start also checks its own effect. */
#include "hazards/hazards.h"

#define PLAIN "nop; nop; nop; nop; nop"
#define LANDING "endbr64; " PLAIN
#define RELATIVE_WITH_CONSTANT "cmpl $7, seven(%rip); jne fail"
#define SHORT_BRANCH "test %rsp, %rsp; jnz 1f; ud2; 1:"
#define SHORT_JUMP "jmp 1f; nop; nop; nop; 1:"
#define DIRECT_CALL                                                                                \
    "push %rdi; call where; 2: lea 2b(%rip), %rdi; cmp %rax, %rdi; jne fail; pop %rdi"
#define CALL_THROUGH_MEMORY "call *where_pointer(%rip)"
/* None of the following can be patched. */
#define LOOP_INTO_START "xor %eax, %eax; 1: inc %eax; cmp $3, %eax; jne 1b"
#define LOOP_TO_START "nop; nop; nop; nop; nop; test %rsp, %rsp; jz malloc"
#define FAR_JUMP_INTO_START                                                                        \
    "nop; 1: " PLAIN "; .pushsection .text.unlikely; .skip 300, 0x90; jmp 1b; .popsection"
#define TABLE_INTO_START                                                                           \
    "nop; 1: " PLAIN "; lea 2f(%rip), %rax; .pushsection .rodata; 2: .long 1b - 2b; .popsection"
#define COUNTED_LOOP "jrcxz 1f; nop; nop; nop; nop; 1:"

#ifndef START
#define START PLAIN
#endif

/* With a call through memory in malloc, its callers have to follow the calling convention. */
#ifdef CHANGES_REGISTERS
#define ALIGN "push %%rax; .cfi_adjust_cfa_offset 8\n"
#define UNALIGN "pop %%rdi; .cfi_adjust_cfa_offset -8\n"
#else
#define CHANGES_REGISTERS 0
#define ALIGN
#define UNALIGN
#endif

__attribute__((used, aligned(16))) static char arena[1 << 20];
__attribute__((used)) static char *top = arena;

__asm__(".data; seven: .long 7; where_pointer: .quad where; .text\n"
        ".type where, @function; where: mov (%rsp), %rax; ret; fail: ud2; .size where, . - where\n"
        ".globl malloc, free; .type malloc, @function; .type free, @function; .p2align 4\n"
        "malloc:\n" START "\n"
        "    lea 15(%rdi), %rax; and $-16, %rax; xadd %rax, top(%rip); ret\n"
        ".size malloc, . - malloc; .p2align 4\n"
        "free: ret; .size free, . - free; .p2align 4\n");

/* Fills the registers that a call may usually change, calls with a misaligned stack, and sums up.
 */
static SITE long kept_registers(void)
{
    long sum;
    __asm__ volatile(
        ".irp name, rcx, rdx, rsi, r8, r9, r10, r11; mov $1, %%\\name; .endr\n"
        ".irp number, 0, 1, 2, 7, 15; movq %%rcx, %%xmm\\number; .endr\n" ALIGN
        "mov $1000, %%edi; call malloc\n"
        "mov $2000, %%edi; call malloc\n"
        "mov %%rax, %%rdi; mov $1, %%eax; call free\n" UNALIGN
        ".irp name, rcx, rdx, rsi, r8, r9, r10, r11; add %%\\name, %%rax; .endr\n"
        ".irp number, 0, 1, 2, 7, 15; movq %%xmm\\number, %%rcx; add %%rcx, %%rax; .endr"
        : "=a"(sum)
        :
        : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm7",
          "xmm15", "memory");
    return sum;
}

int main(void)
{
    long sum = kept_registers();
    REQUIRE(sum == 13 || CHANGES_REGISTERS);
    return 0;
}
