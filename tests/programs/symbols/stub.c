/* Allocates from code that no symbol covers, as a signal handler does when it interrupts the PLT.
 */
#include <stdlib.h>

void *allocate_in_stub(size_t bytes);

/* Without a .size directive, the symbol covers no address. */
__asm__(".text\n"
        "allocate_in_stub:\n"
        ".cfi_startproc\n"
#ifdef __x86_64__
        "push %rax\n"
        ".cfi_adjust_cfa_offset 8\n"
        "call malloc@PLT\n"
        "pop %rdx\n"
#else
        "stp x29, x30, [sp, -16]!\n"
        ".cfi_adjust_cfa_offset 16\n"
        ".cfi_offset 30, -8\n"
        "bl malloc\n"
        "ldp x29, x30, [sp], 16\n"
#endif
        "ret\n"
        ".cfi_endproc\n");

int main(void)
{
    return allocate_in_stub(1001) == NULL;
}
