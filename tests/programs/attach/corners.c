/* Reaches a checkpoint in a place where attaching is not safe, and another after leaving it. */
#include "testing.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

static sem_t has_entered, may_leave;

static int wait_in_callback(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)info, (void)size, (void)context;
    checkpoint();
    return 1;
}

static int wait_for_main(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)info, (void)size, (void)context;
    sem_post(&has_entered);
    sem_wait(&may_leave);
    return 1;
}

static void *hold_the_loader(void *unused)
{
    dl_iterate_phdr(wait_for_main, NULL);
    return unused;
}

/* The first thread is at a safe point, but the holder of a lock waits for it. */
static void be_awaited(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, hold_the_loader, NULL) == 0);
    sem_wait(&has_entered);
    checkpoint();
    sem_post(&may_leave);
    pthread_join(thread, NULL);
}

static void *open_library(void *path)
{
    REQUIRE(dlopen(path, RTLD_NOW));
    return NULL;
}

/* The first thread is at a safe point, while the other runs a constructor. */
static void open_library_beside(char *path)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, open_library, path) == 0);
    pthread_join(thread, NULL);
}

static void wait_in_handler(int number)
{
    (void)number;
    checkpoint(); /* NOLINT(bugprone-signal-handler) */
}

static ssize_t wait_in_stream(void *cookie, const char *text, size_t bytes)
{
    static int calls;
    (void)cookie;
    if (memmem(text, bytes, "Arena", 5) && calls++ == 0)
        checkpoint();
    return (ssize_t)bytes;
}

/* malloc_stats prints with the arena locked. */
static void wait_in_allocator(void)
{
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = wait_in_stream});
    setvbuf(stderr, NULL, _IONBF, 0);
    malloc_stats();
}

static void wait_in_coroutine(void)
{
    char stack[8192];
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, checkpoint, 0);
    swapcontext(&outer, &inner);
}

static void filter(unsigned call, unsigned action)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) == 0);
}

static void restrict_calls(const char *how)
{
    if (!strcmp(how, "strict"))
        REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    else if (!strcmp(how, "killing-filter"))
        filter(SYS_openat, SECCOMP_RET_KILL_PROCESS);
    else if (!strcmp(how, "refusing-filter"))
        filter(SYS_mremap, SECCOMP_RET_ERRNO | EPERM);
    else
        filter(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
    checkpoint();
}

static void run_under_filter(char **command)
{
    filter(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
    execv(command[0], command);
}

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    const char *corner = arguments[1];
    signal(SIGUSR1, wait_in_handler);
    if (!strcmp(corner, "callback"))
        dl_iterate_phdr(wait_in_callback, NULL);
    else if (!strcmp(corner, "awaited"))
        be_awaited();
    else if (!strcmp(corner, "handler"))
        raise(SIGUSR1);
    else if (!strcmp(corner, "allocator"))
        wait_in_allocator();
    else if (!strcmp(corner, "coroutine"))
        wait_in_coroutine();
    else if (!strcmp(corner, "constructor"))
        open_library(arguments[2]);
    else if (!strcmp(corner, "other-constructor"))
        open_library_beside(arguments[2]);
    else if (!strcmp(corner, "run-under-filter"))
        run_under_filter(arguments + 2);
    else
        restrict_calls(corner);
    checkpoint();
    syscall(SYS_exit, 0);
}
