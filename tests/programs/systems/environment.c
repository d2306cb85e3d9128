/* Prints its environment on x86, with 32 or 64 bits. It needs a loader, but no libc. */
static long call_kernel(long number_32, long number_64, long first, long second, long third)
{
    long result;
#ifdef __i386__
    (void)number_64;
    __asm__ volatile("int $0x80"
                     : "=a"(result)
                     : "a"(number_32), "b"(first), "c"(second), "d"(third)
                     : "memory");
#else
    (void)number_32;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number_64), "D"(first), "S"(second), "d"(third)
                     : "memory", "rcx", "r11");
#endif
    return result;
}

static void print(const volatile char *text)
{
    for (; *text; text++)
        call_kernel(4, 1, 1, (long)text, 1);
}

/* The stack holds the count of arguments, the arguments, a null pointer and the environment. */
static __attribute__((used)) void start(char **stack)
{
    for (char **entry = stack + (long)stack[0] + 2; *entry; entry++) {
        print(*entry);
        print("\n");
    }
    call_kernel(1, 60, 0, 0, 0);
}

#ifdef __i386__
__asm__(".globl _start\n_start: push %esp\ncall start");
#else
__asm__(".globl _start\n_start: mov %rsp, %rdi\ncall start");
#endif
