/* Allocates on stacks that are small, switched or deep, and below frames that cannot be unwound. */
#include "hazards.h"

#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE_BYTES = 4096 };

DEFINE_SITE(inner, 100)

static SITE void outer(void)
{
    keep(inner());
}

/* Any access beyond either end faults. */
static char *fenced_stack(size_t bytes)
{
    char *start = mmap(NULL, bytes + 2 * PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(start + PAGE_BYTES, bytes, PROT_READ | PROT_WRITE) == 0);
    return start + PAGE_BYTES;
}

static void run_coroutine(char *stack, size_t bytes)
{
    ucontext_t home;
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    coroutine.uc_link = &home;
    makecontext(&coroutine, outer, 0);
    REQUIRE(swapcontext(&home, &coroutine) == 0);
}

static void coroutines(void)
{
    for (size_t i = 1; i <= 10; i++) {
        char *stack = fenced_stack(i * PAGE_BYTES);
        run_coroutine(stack, i * PAGE_BYTES);
        REQUIRE(mprotect(stack, i * PAGE_BYTES, PROT_NONE) == 0);
    }
}

/* The child starts its tracker on that one page. */
static void one_page_in_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        run_coroutine(fenced_stack(PAGE_BYTES), PAGE_BYTES);
        _exit(0);
    }
    require_success(child);
}

static void *call_outer(void *unused)
{
    (void)unused;
    outer();
    return keep(NULL);
}

static void smallest_thread(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    REQUIRE(pthread_create(&thread, &attributes, call_outer, NULL) == 0);
    join(thread);
}

static SITE void handle(int signal)
{
    (void)signal;
    outer();
    keep(NULL);
}

static SITE void signal_stack(void)
{
    const stack_t stack = {.ss_sp = fenced_stack(16 * PAGE_BYTES), .ss_size = 16 * PAGE_BYTES};
    REQUIRE(sigaltstack(&stack, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    REQUIRE(raise(SIGUSR1) == 0);
}

static SITE void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        outer();
    keep(NULL);
}

static void very_deep(void)
{
    recurse(100000);
}

/* Each calls its first argument with the second in the frame pointer. One has no unwind data, and
 * the other's says that its caller is found through the frame pointer. */
void without_data(void (*function)(void), uintptr_t frame_pointer);
void with_wrong_data(void (*function)(void), uintptr_t frame_pointer);
#define CALL_FIRST_ARGUMENT "push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; ret\n"
__asm__(".text\n"
        "without_data:\n" CALL_FIRST_ARGUMENT "with_wrong_data:\n"
        ".cfi_startproc; .cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16\n" CALL_FIRST_ARGUMENT
        ".cfi_endproc");

static void call_with_garbage(void (*call)(void (*)(void), uintptr_t))
{
    uintptr_t fence = (uintptr_t)fenced_stack(PAGE_BYTES) + PAGE_BYTES;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    const uintptr_t garbage[] = {0, 1, fence, fence - 8, here + (32 << 20), 1ULL << 63, -16, -24};
    for (size_t i = 0; i < COUNT_OF(garbage); i++)
        call(outer, garbage[i]);
}

static void no_unwind_data(void)
{
    call_with_garbage(without_data);
}

static void wrong_unwind_data(void)
{
    call_with_garbage(with_wrong_data);
}

/* The register points into a list on the stack, whose items look like frames: each has a link, and
 * then a number, a pointer to the heap or a pointer to a function. */
static void data_like_frames(void)
{
    uintptr_t items[8][2];
    srand(1);
    for (int round = 0; round < 5000; round++) {
        for (size_t i = 0; i < COUNT_OF(items); i++) {
            const uintptr_t values[] = {(uintptr_t)rand(), (uintptr_t)sbrk(0) - rand() % 9999,
                                        (uintptr_t)outer, (uintptr_t)puts};
            items[i][0] = i + 1 < COUNT_OF(items) ? (uintptr_t)items[i + 1] : 0;
            items[i][1] = values[rand() % COUNT_OF(values)];
        }
        without_data(outer, (uintptr_t)keep(items));
    }
}

static void generated_code(void)
{
    /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
    const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    char *page = fenced_stack(PAGE_BYTES);
    void *start = memcpy(page + PAGE_BYTES - sizeof code, code, sizeof code);
    REQUIRE(mprotect(page, PAGE_BYTES, PROT_EXEC) == 0);
    ((void (*)(void (*)(void)))start)(outer);
}

int main(int argc, char **argv)
{
    OFFER_SCENARIO(coroutines);
    OFFER_SCENARIO(one_page_in_child);
    OFFER_SCENARIO(smallest_thread);
    OFFER_SCENARIO(signal_stack);
    OFFER_SCENARIO(very_deep);
    OFFER_SCENARIO(no_unwind_data);
    OFFER_SCENARIO(wrong_unwind_data);
    OFFER_SCENARIO(data_like_frames);
    OFFER_SCENARIO(generated_code);
    return 2;
}
