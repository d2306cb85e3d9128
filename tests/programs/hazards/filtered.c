/* Filters system calls, as sandboxes and service managers do.
 *
 *     filtered inherited COMMAND...   runs a command that is killed for mincore
 *     filtered itself                 allows itself little more than memory, then allocates */
#include "stack_tree.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void install(const int *calls, size_t count, uint32_t for_these, uint32_t for_others)
{
    struct sock_filter code[64] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    for (size_t i = 0; i < count; i++)
        code[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i], count - i, 0);
    code[count + 1] = (struct sock_filter)BPF_STMT(BPF_RET, for_others);
    code[count + 2] = (struct sock_filter)BPF_STMT(BPF_RET, for_these);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
                    &(struct sock_fprog){count + 3, code}) == 0);
}

/* These are enough for a complete profile. The last three are the program's own. */
static const int needed[] = {SYS_clock_gettime,  SYS_futex,  SYS_getpid, SYS_gettid,
                             SYS_madvise,        SYS_mmap,   SYS_mremap, SYS_prctl,
                             SYS_rt_sigprocmask, SYS_tgkill, SYS_brk,    SYS_getrandom,
                             SYS_exit_group};

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    if (strcmp(argv[1], "inherited") == 0) {
        install((int[]){SYS_mincore}, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
        return execv(argv[2], argv + 2);
    }
    install(needed, COUNT_OF(needed), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    visit_stacks(12);
}
