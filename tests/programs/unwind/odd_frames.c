/* Allocates at the end of seeded random chains of every kind of frame, so that stale words from one
 * stack lie in wait for the next: frames of varying size, realigned ones, ones that use the frame
 * pointer as a plain register, callbacks from libc, and signal handlers on either stack. */
#include "testing.h"

#include <alloca.h>
#include <signal.h>
#include <stdint.h>

static uint64_t state = 1;
static int depth_left;

static unsigned pick(unsigned bound)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33) % bound;
}

static SITE void descend(void);

static SITE void plain(void)
{
    descend();
    keep(NULL);
}

static SITE void variable_size(void)
{
    keep(alloca(16 + 16 * pick(8)));
    descend();
    keep(NULL);
}

/* Only some calls of these two make the frame larger, and by a constant or for a while. */
static SITE void sometimes_larger(void)
{
    for (unsigned more = pick(3); more; more--)
        keep(alloca(32));
    descend();
    keep(NULL);
}

static SITE void array_in_a_scope(void)
{
    if (pick(4)) {
        char array[16 + 16 * pick(8)];
        keep(array);
        descend();
    }
    keep(NULL);
}

static SITE void realigned(void)
{
    _Alignas(64) char aligned[64];
    keep(aligned);
    keep(alloca(16 + 16 * pick(4)));
    descend();
    keep(NULL);
}

static SITE void many_registers(void)
{
    void *a = keep(NULL), *b = keep(a), *c = keep(b), *d = keep(c), *e = keep(d), *f = keep(e);
    descend();
    __asm__ volatile("" : : "r"(a), "r"(b), "r"(c), "r"(d), "r"(e), "r"(f));
}

static int compare_by_descending(const void *one, const void *other)
{
    descend();
    return one < other;
}

static SITE void through_libc(void)
{
    int pair[2] = {0};
    qsort(pair, 2, sizeof *pair, compare_by_descending);
}

static void handle(int signal)
{
    (void)signal;
    plain();
}

static SITE void through_signal(void)
{
    raise(pick(2) ? SIGUSR1 : SIGUSR2);
    keep(NULL);
}

static SITE void descend(void)
{
    static void (*const kinds[])(void) = {
        plain, variable_size, sometimes_larger, array_in_a_scope, many_registers, through_libc};
    if (depth_left <= 0 || pick(4) == 0)
        free(keep(malloc(8)));
    for (unsigned calls = pick(8) ? 1 : 2; calls && depth_left-- > 0; calls--) {
        unsigned rare = pick(64);
        (rare == 0 ? through_signal : rare == 1 ? realigned : kinds[pick(6)])();
    }
    keep(NULL);
}

int main(void)
{
    enum { SIGNAL_STACK_BYTES = 1 << 20 };
    stack_t stack = {.ss_sp = malloc(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES};
    REQUIRE(sigaltstack(&stack, NULL) == 0);
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_NODEFER};
    REQUIRE(sigaction(SIGUSR1, &action, NULL) == 0);
    action.sa_flags |= SA_ONSTACK;
    REQUIRE(sigaction(SIGUSR2, &action, NULL) == 0);
    for (int round = 0; round < 10000; round++) {
        depth_left = (int)pick(round % 16 ? 6 : 80);
        descend();
    }
    return 0;
}
