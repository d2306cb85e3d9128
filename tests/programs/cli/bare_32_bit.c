/* Ends with status 7. It needs no 32-bit libc to be installed. */
void _start(void);

void _start(void)
{
    __asm__ volatile("int $0x80" : : "a"(1), "b"(7));
}
