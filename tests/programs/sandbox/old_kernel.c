/* usage: old_kernel NEWEST_ADVICE COMMAND...
 *
 * Runs a command for which the kernel lacks the system calls and ptrace requests that came after
 * Linux 4.18, and any madvise advice above the given one. */
#include "testing.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL(code) BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | (code))
#define ALLOW BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);
    struct sock_filter code[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JGT, SYS_rseq, 0, 1),
        FAIL(ENOSYS),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_madvise, 0, 4),
        LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JGT, strtoul(argv[1], NULL, 10), 0, 1),
        FAIL(EINVAL),
        ALLOW,
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 0, 3),
        LOAD(args[0]),
        BPF_JUMP(BPF_JMP | BPF_JGT, PTRACE_SECCOMP_GET_METADATA, 0, 1),
        FAIL(EIO),
        ALLOW,
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  &(struct sock_fprog){sizeof code / sizeof *code, code}) == 0);
    return execvp(argv[2], argv + 2);
}
