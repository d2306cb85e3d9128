/* Interrupts heaptally at each of its instructions, by the processor's trap flag, with a handler
 * that allocates or forks. Instructions of the allocator are left alone: it would not survive. */
#include "hazards.h"

#include <dlfcn.h>
#include <signal.h>
#include <ucontext.h>

enum { TRAP_FLAG = 0x100, ROUNDS = 3 };

static struct dl_find_object hooks;
static void (*action)(uintptr_t offset);
static volatile bool is_stepping, is_child;
static long interruptions, candidates, forks, stride;

DEFINE_SITE(in_handler, 64)
DEFINE_SITE(in_child, 500)
DEFINE_SITE(freed, 200)
DEFINE_SITE(kept, 1000)
DEFINE_SITE(afterwards, 5000)
DEFINE_SITE(large, 16 << 20)

static void on_trap(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    ucontext_t *interrupted = context;
    greg_t *registers = interrupted->uc_mcontext.gregs;
    void *pc = (void *)registers[REG_RIP];
    /* No ordinary signal arrives where heaptally has blocked them. */
    bool is_blocked = sigismember(&interrupted->uc_sigmask, SIGUSR1);
    if (is_stepping && !is_blocked && pc >= hooks.dlfo_map_start && pc < hooks.dlfo_map_end) {
        interruptions++;
        action((char *)pc - (char *)hooks.dlfo_map_start);
    }
    registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (is_stepping ? TRAP_FLAG : 0);
}

static void allocate(uintptr_t offset)
{
    (void)offset;
    free(in_handler());
}

/* First events take many thousands of instructions, mostly in loops: each address is tried once. */
static bool is_new_address(uintptr_t offset)
{
    static bool was_tried[1 << 20];
    bool is_new = !was_tried[offset];
    was_tried[offset] = true;
    return is_new;
}

static void fork_and_return(uintptr_t offset)
{
    if (!is_new_address(offset) || ++candidates % stride != 0)
        return;
    pid_t child = ++forks % 2 ? fork() : _Fork();
    if (child != 0) {
        require_success(child);
        return;
    }
    is_child = true;
    is_stepping = false;
    if (forks % 7 == 0)
        free(in_handler());
}

static void end_child(void)
{
    if (!is_child)
        return;
    if (forks % 7 <= 1)
        in_child();
    _exit(0);
}

static SITE void *resize(void *block)
{
    return keep(realloc(block, 300));
}

static void *step_through_events(void *rounds)
{
    is_stepping = true;
    raise(SIGTRAP);
    for (size_t i = 0; i < (size_t)rounds && !is_child; i++) {
        free(resize(freed()));
        kept();
    }
    if (!is_child)
        free(large());
    is_stepping = false;
    end_child();
    return afterwards();
}

static void allocating(void)
{
    action = allocate;
    step_through_events((void *)ROUNDS);
    /* A new thread is interrupted during its admission too. */
    join(start_thread(step_through_events, (void *)ROUNDS));
}

static void forking(void)
{
    action = fork_and_return;
    step_through_events((void *)2);
}

static void run(void (*scenario)(void))
{
    REQUIRE(_dl_find_object(dlsym(RTLD_DEFAULT, "malloc"), &hooks) == 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    scenario();
    char line[16];
    REQUIRE(write(1, line, snprintf(line, sizeof line, "%ld\n", interruptions)) > 0);
}

int main(int argc, char **argv)
{
    stride = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    run(strcmp(argv[1], "forking") == 0 ? forking : allocating);
}
