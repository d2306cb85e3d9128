/* Preloaded into heaptally: kills the command and its tracer after the FUSE-th request of ptrace
 * that changes a thread. Of the many stops at system calls, only every STRIDE-th counts. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/types.h>
#include <unistd.h>

/* After the names of sys/ptrace.h, whose declaration of ptrace has no fixed parameters. */
enum { GETREGS = 12, SYSCALL = 24, GETREGSET = 0x4204, GETSIGMASK = 0x420a, SYSCALL_INFO = 0x420e };
enum { STRIDE = 13 };

long ptrace(int request, pid_t tid, void *address, void *data)
{
    static int steps, syscall_stops;
    long result = ((__typeof__(ptrace) *)dlsym(RTLD_NEXT, "ptrace"))(request, tid, address, data);
    if (request == GETREGS || request == GETREGSET || request == GETSIGMASK ||
        request == SYSCALL_INFO || (request == SYSCALL && syscall_stops++ % STRIDE))
        return result;
    const char *length = getenv("FUSE");
    if (length && ++steps == atoi(length)) {
        kill(getppid(), SIGKILL);
        kill(getpid(), SIGKILL);
    }
    return result;
}
