/* usage: inject fail|keep_failing|kill N COMMAND...
 *
 * Runs a command, and meddles with the Nth system call that its first thread makes from the code of
 * heaptally. Prints that call's number first, if it came. The host's own calls are left alone. */
#include "hazards.h"

#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

static bool is_in_runtime(pid_t child, uintptr_t address)
{
    static uintptr_t start, end;
    char line[4096];
    snprintf(line, sizeof line, "/proc/%d/maps", child);
    FILE *maps = end ? NULL : fopen(line, "r");
    while (maps && fgets(line, sizeof line, maps)) {
        if (strstr(line, "libheaptally") && strstr(line, " r-xp "))
            REQUIRE(sscanf(line, "%lx-%lx", &start, &end) == 2);
    }
    if (maps)
        fclose(maps);
    return address >= start && address < end;
}

static bool can_fail(unsigned long call)
{
    return call != SYS_getpid && call != SYS_getppid && call != SYS_gettid &&
           call != SYS_rt_sigprocmask;
}

/* Runs to the next entry to or exit from a call. Ends as the child does. */
static struct user_regs_struct next_stop(pid_t child)
{
    int status = 0;
    do {
        REQUIRE(ptrace(PTRACE_SYSCALL, child, 0, 0) == 0 && waitpid(child, &status, 0) == child);
        if (!WIFSTOPPED(status))
            exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
        REQUIRE(WSTOPSIG(status) % 0x80 == SIGTRAP);
    } while (WSTOPSIG(status) == SIGTRAP);
    struct user_regs_struct registers;
    REQUIRE(ptrace(PTRACE_GETREGS, child, 0, &registers) == 0);
    return registers;
}

static void set_register(pid_t child, size_t offset, long value)
{
    REQUIRE(ptrace(PTRACE_POKEUSER, child, offset, value) == 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    bool keeps_failing = strcmp(argv[1], "keep_failing") == 0;
    long calls_left = strtol(argv[2], NULL, 10);
    pid_t child = fork();
    if (child == 0 && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
        execv(argv[3], argv + 3);
    REQUIRE(child > 0 && waitpid(child, NULL, 0) == child);
    const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    REQUIRE(ptrace(PTRACE_SETOPTIONS, child, 0, options) == 0);
    for (;;) {
        struct user_regs_struct entry = next_stop(child);
        bool is_counted = is_in_runtime(child, entry.rip) && can_fail(entry.orig_rax);
        calls_left -= is_counted;
        bool is_chosen = is_counted && calls_left == 0;
        bool fails = is_chosen || (is_counted && calls_left < 0 && keeps_failing);
        if (is_chosen)
            dprintf(1, "call %llu\n", entry.orig_rax);
        if (is_chosen && strcmp(argv[1], "kill") == 0)
            return kill(child, SIGKILL) || waitpid(child, NULL, 0) != child;
        if (fails)
            set_register(child, offsetof(struct user_regs_struct, orig_rax), -1);
        next_stop(child);
        if (fails)
            set_register(child, offsetof(struct user_regs_struct, rax), -ENOMEM);
    }
}
