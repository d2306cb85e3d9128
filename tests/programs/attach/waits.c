/* Waits in the named way until SIGUSR1 comes, and then checks that nothing else disturbed it:
 * errno, dlerror, the signal mask and the alternate stack. "spin" holds values in the vector
 * registers and the red zone instead of waiting. "timed" sleeps for two seconds. */
#include "testing.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>

enum { HOUR = 3600, VECTORS = 16, VECTOR_BYTES = 32, RED_ZONE_BYTES = 128 };

static volatile sig_atomic_t is_signalled;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void on_signal(int number)
{
    is_signalled = number;
    pthread_mutex_unlock(&mutex);
}

#if defined(__x86_64__)
#define EACH_VECTOR ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"

SITE static void spin_with(const char *before, char *after)
{
    __asm__ volatile(EACH_VECTOR "vmovdqu 32*\\n(%0), %%ymm\\n\n.endr\n"
                                 ".irp n,0,1,2,3\nvmovdqu %%ymm\\n, -128+32*\\n(%%rsp)\n.endr\n"
                                 "1: pause\ncmpl $0, %2\nje 1b\n" EACH_VECTOR
                                 "vmovdqu %%ymm\\n, 32*\\n(%1)\n.endr\n"
                                 ".irp n,0,1,2,3\nvmovdqu -128+32*\\n(%%rsp), %%ymm0\n"
                                 "vmovdqu %%ymm0, 512+32*\\n(%1)\n.endr\n"
                     :
                     : "r"(before), "r"(after), "m"(is_signalled)
                     : "memory", "cc");
}

static void spin(void)
{
    char before[VECTORS * VECTOR_BYTES], after[sizeof before + RED_ZONE_BYTES];
    for (size_t i = 0; i < sizeof before; i++)
        before[i] = (char)(i % 251 + 1);
    spin_with(before, after);
    REQUIRE(memcmp(before, after, sizeof before) == 0);
    REQUIRE(memcmp(before, after + sizeof before, RED_ZONE_BYTES) == 0);
}
#else
static void spin(void)
{
    while (!is_signalled) {
    }
}
#endif

static void fill_memory(void)
{
    static char bytes[4 << 20]; /* Too little to be reported as memory that was not seen. */
    while (!is_signalled)
        memset(keep(bytes), 1, sizeof bytes);
}

static void wait_for_mutex(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);
    REQUIRE(is_signalled);
}

static long wait_on_socket(void)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){HOUR, 0},
               sizeof(struct timeval));
    return recv(ends[0], &(char){0}, 1, 0);
}

static long wait_in(const char *way)
{
    struct timespec hour = {.tv_sec = HOUR};
    sigset_t none;
    sem_t semaphore;
    sigemptyset(&none);
    sem_init(&semaphore, 0, 0);
    return !strcmp(way, "read")           ? read(0, &(char){0}, 1)
           : !strcmp(way, "nanosleep")    ? nanosleep(&hour, NULL)
           : !strcmp(way, "poll")         ? poll(NULL, 0, HOUR * 1000)
           : !strcmp(way, "ppoll")        ? ppoll(NULL, 0, &hour, &none)
           : !strcmp(way, "sigsuspend")   ? sigsuspend(&none)
           : !strcmp(way, "sigtimedwait") ? sigtimedwait(&none, NULL, &hour)
           : !strcmp(way, "semaphore")    ? sem_wait(&semaphore)
           : !strcmp(way, "socket")       ? wait_on_socket()
           : !strcmp(way, "epoll") ? epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1)
                                   : pause();
}

int main(int count, char **arguments)
{
    static char alternate[1 << 16];
    REQUIRE(count == 2);
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    REQUIRE(!dlopen("libnowhere.so", RTLD_NOW));
    REQUIRE(write(1, "ready\n", 6) == 6);

    errno = EDOM;
    if (!strcmp(arguments[1], "spin"))
        spin();
    else if (!strcmp(arguments[1], "memset"))
        fill_memory();
    else if (!strcmp(arguments[1], "mutex"))
        wait_for_mutex();
    else if (!strcmp(arguments[1], "timed"))
        REQUIRE(nanosleep(&(struct timespec){.tv_sec = 2}, NULL) == 0);
    else
        REQUIRE(wait_in(arguments[1]) == -1 && errno == EINTR && is_signalled && (errno = EDOM));
    REQUIRE(*(volatile int *)&errno == EDOM);

    const char *message = dlerror();
    REQUIRE(message && strstr(message, "libnowhere.so"));
    stack_t stack;
    REQUIRE(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == alternate && !stack.ss_flags);
    sigprocmask(SIG_SETMASK, NULL, &mask);
    REQUIRE(sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGTERM));
}
