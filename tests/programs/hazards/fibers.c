/* Allocates on fibers whose stacks have no guards, adjoin other stacks, and come and go. */
#include "hazards.h"

#include <alloca.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE_BYTES = 4096, STACK_BYTES = 32 * PAGE_BYTES, POOL_STACKS = 8, ROUNDS = 2000 };

DEFINE_SITE(inner, 100)

static char *map(size_t bytes)
{
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start != MAP_FAILED);
    return start;
}

static void take_away(char *stack)
{
    REQUIRE(mprotect(stack, STACK_BYTES, PROT_NONE) == 0);
}

static void give_back(char *stack)
{
    REQUIRE(mprotect(stack, STACK_BYTES, PROT_READ | PROT_WRITE) == 0);
}

static void run_fiber(char *stack, size_t bytes, void (*function)(void))
{
    ucontext_t home;
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    fiber.uc_link = &home;
    makecontext(&fiber, function, 0);
    REQUIRE(swapcontext(&home, &fiber) == 0);
}

static SITE void large_frame(void)
{
    char buffer[2 * PAGE_BYTES];
    keep(buffer);
    keep(inner());
}

static SITE void entry(void)
{
    large_frame();
    keep(NULL);
}

/* Calls its first argument with the second in the frame pointer, through which its unwind data
 * claims that the caller is found. */
void with_wrong_data(void (*function)(void), char *frame_pointer);
__asm__(".text\nwith_wrong_data:\n"
        ".cfi_startproc; .cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16\n"
        "push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; ret\n"
        ".cfi_endproc");

static char *pool, *stray_pointer;

static SITE void misleading_entry(void)
{
    with_wrong_data(entry, stray_pointer);
    keep(NULL);
}

/* The thread has the pool's last stack. The one below is used and taken away, and a fiber below
 * that leads the unwinder into it. */
static void *use_stacks_below(void *unused)
{
    stray_pointer = pool + STACK_BYTES + PAGE_BYTES;
    run_fiber(pool + STACK_BYTES, STACK_BYTES, entry);
    run_fiber(pool, STACK_BYTES, entry);
    take_away(pool + STACK_BYTES);
    entry();
    run_fiber(pool, STACK_BYTES, misleading_entry);
    return keep(unused);
}

static void below_thread_stack(void)
{
    pool = map((size_t)3 * STACK_BYTES);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstack(&attributes, pool + (size_t)2 * STACK_BYTES, STACK_BYTES) == 0);
    REQUIRE(pthread_create(&thread, &attributes, use_stacks_below, NULL) == 0);
    join(thread);
}

/* The same stack again and again, while the memory that it wrongly leads to comes and goes. */
static void vanishing_neighbour(void)
{
    pool = map((size_t)2 * STACK_BYTES);
    stray_pointer = pool + STACK_BYTES + PAGE_BYTES;
    for (int round = 0; round < ROUNDS; round++) {
        (round % 8 == 7 ? take_away : give_back)(pool + STACK_BYTES);
        run_fiber(pool, STACK_BYTES, misleading_entry);
    }
}

static uint64_t random_state = 1;

static SITE void varying_entry(void)
{
    keep(alloca(1 + next_random(&random_state) % 4 * PAGE_BYTES));
    entry();
    keep(NULL);
}

/* Stacks of varying size return to the same addresses, and only one is readable at a time. */
static void reused_pool(void)
{
    pool = map((size_t)POOL_STACKS * STACK_BYTES);
    for (size_t i = 0; i < POOL_STACKS; i++)
        take_away(pool + i * STACK_BYTES);
    for (int round = 0; round < ROUNDS; round++) {
        char *stack = pool + (size_t)(next_random(&random_state) % POOL_STACKS) * STACK_BYTES;
        size_t unused_bytes = (size_t)(next_random(&random_state) % 4) * PAGE_BYTES;
        give_back(stack);
        REQUIRE(mprotect(stack + STACK_BYTES - unused_bytes, unused_bytes, PROT_NONE) == 0);
        run_fiber(stack, STACK_BYTES - unused_bytes, round % 3 ? entry : varying_entry);
        take_away(stack);
    }
}

int main(int argc, char **argv)
{
    OFFER_SCENARIO(below_thread_stack);
    OFFER_SCENARIO(vanishing_neighbour);
    OFFER_SCENARIO(reused_pool);
    return 2;
}
