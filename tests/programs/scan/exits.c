/* Awkward moments for the scan. In each, lose_one leaks 1,234 bytes and nothing else is lost. */
#include "scan/lost.h"

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { PAGE = 4096, WORKERS = 4 };

static void *volatile held;
static atomic_int ready;

static SITE void *lose_one(void)
{
    return NEW(1234);
}

static SITE void *hold_one(void)
{
    return NEW(100);
}

static void leak(void)
{
    lose_one();
    scrub_stack();
}

static void *leak_and_go(void *unused)
{
    leak();
    return unused;
}

static void start_and_wait(void *(*function)(void *), int count)
{
    ready = 0;
    for (int i = 0; i < count; i++)
        start(function, NULL);
    while (ready < count)
        usleep(1000);
}

/* The children are known only to a block that is nearly always in the middle of realloc. */
static void *keep_moving(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    void **children = NEW(64);
    for (int i = 0; i < 8; i++)
        children[i] = hold_one();
    ready++;
    for (size_t i = 0;; i++) {
        children = realloc(children, 64 << i % 14);
        void *old = children[i % 8];
        children[i % 8] = hold_one();
        free(old);
    }
    return unused;
}

static void *allocate_briefly(void *block)
{
    free(block);
    return NULL;
}

static void *keep_spawning(void *unused)
{
    for (ready++;;)
        finish(start(allocate_briefly, hold_one()));
    return unused;
}

static void busy(void)
{
    leak();
    start_and_wait(keep_moving, WORKERS);
    start_and_wait(keep_spawning, 1);
}

static void *sleep_undisturbed(void *unused)
{
    ready++;
    poll(NULL, 0, -1);
    _exit(43);
    return unused;
}

static void sleepers(void)
{
    leak();
    start_and_wait(sleep_undisturbed, 200);
}

static void *block_past_libc(void *unused)
{
    uint64_t all = UINT64_MAX;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all);
    return sleep_undisturbed(unused);
}

static void unstoppable(void)
{
    leak();
    start_and_wait(block_past_libc, 1);
}

static void *outlive(void *first_thread)
{
    finish((pthread_t)first_thread);
    leak();
    return NULL;
}

static void first_thread_gone(void)
{
    held = hold_one();
    start(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}

static void *exit_with_others(void *unused)
{
    for (ready++; ready < WORKERS;) {
    }
    _exit(0);
    return unused;
}

static void many_exits(void)
{
    leak();
    for (int i = 0; i < WORKERS; i++)
        start(exit_with_others, NULL);
    for (;;)
        pause();
}

static void guard_a_block(void)
{
    char *guarded = held = aligned_alloc(PAGE, 3 * PAGE);
    memset(guarded, 0, 3 * PAGE);
    *(void **)(guarded + 2 * PAGE) = hold_one();
    REQUIRE(mprotect(guarded + PAGE, PAGE, PROT_NONE) == 0);
    int file = memfd_create("short", 0);
    REQUIRE(mmap(NULL, 8 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) != MAP_FAILED);
}

static void unreadable(void)
{
    guard_a_block();
    void **sealed = mmap(NULL, 4UL << 30, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    sealed[400000000] = hold_one();
    REQUIRE(mprotect(sealed, 4UL << 30, PROT_READ) == 0);
    leak();
}

static void end_now(void)
{
    exit(0);
}

static void on_coroutine(void)
{
    static ucontext_t context;
    void *volatile local = hold_one();
    finish(start(leak_and_go, NULL));
    REQUIRE(getcontext(&context) == 0);
    context.uc_stack = (stack_t){.ss_sp = NEW(65536), .ss_size = 65536};
    makecontext(&context, end_now, 0);
    setcontext(&context);
    keep(local);
}

static void by_error(void)
{
    void (*volatile fail)(int, const char *, ...) = errx;
    void *local = hold_one();
    leak();
    close(2);
    fail(0, "failed");
    keep(local);
}

/* One of the child's blocks hangs from a block that it inherited, and one from a freed block. */
static void with_child(pid_t (*make_child)(void))
{
    void **inherited = held = hold_one();
    if (make_child() == 0) {
        inherited[5] = hold_one();
        void *volatile *freed = NEW(512);
        freed[40] = lose_one();
        free((void *)freed);
        exit(0);
    }
    REQUIRE(wait(NULL) > 0);
    leak();
}

static pid_t fork_past_libc(void)
{
    return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void forked(void)
{
    with_child(fork);
}

static void cloned(void)
{
    with_child(fork_past_libc);
}

static void end_on_signal(int number)
{
    (void)number;
    _exit(0);
}

/* The handler's stack has 2 KiB to spare, above a page that cannot be touched. */
static void on_small_stack(void)
{
    size_t bytes = getauxval(AT_MINSIGSTKSZ) + 2048;
    char *area =
        mmap(NULL, PAGE + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(area, PAGE, PROT_NONE) == 0);
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = area + PAGE, .ss_size = bytes}, NULL) == 0);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = end_on_signal, .sa_flags = SA_ONSTACK},
              NULL);
    void *volatile local = hold_one();
    finish(start(leak_and_go, NULL));
    raise(SIGTERM);
    keep(local);
}

static void no_memory(void)
{
    leak();
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){PAGE, PAGE}) == 0);
}

static void no_descriptors(void)
{
    leak();
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
}

/* As after a daemon has dropped its rights: the process may no longer read its own page table. */
static void undumpable(void)
{
    guard_a_block();
    leak();
    REQUIRE(getuid() != 0 || setuid(65534) == 0);
    REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
}

/* The new block takes the freed one's place, and the program never writes to it. */
static void reused(void)
{
    void *volatile *freed = malloc(512);
    freed[40] = lose_one();
    free((void *)freed);
    held = malloc(512);
}

static void untracked(void)
{
    void (*begin)(void) = dlsym(RTLD_DEFAULT, "heaptally_untracked_begin");
    leak();
    begin();
    held = hold_one();
}

/* Its nodes have many sizes, and are linked in no order. */
static void long_list(void)
{
    enum { NODES = 1 << 20, ODD_STRIDE = 7919 };
    struct node **nodes = NEW(NODES * sizeof(struct node *));
    for (size_t i = 0; i < NODES; i++)
        nodes[i] = NEW(sizeof(struct node) + random() % 64);
    for (size_t i = 0; i < NODES; i++) {
        struct node *node = nodes[i * ODD_STRIDE % NODES];
        node->next = held;
        held = node;
    }
    free(nodes);
    leak();
}

#define SCENE(name)                                                                                \
    if (strcmp(arguments[1], #name) == 0)                                                          \
    name()

int main(int count, char **arguments)
{
    REQUIRE(count == 2);
    SCENE(busy);
    SCENE(sleepers);
    SCENE(unstoppable);
    SCENE(first_thread_gone);
    SCENE(many_exits);
    SCENE(unreadable);
    SCENE(undumpable);
    SCENE(on_coroutine);
    SCENE(by_error);
    SCENE(forked);
    SCENE(cloned);
    SCENE(on_small_stack);
    SCENE(no_memory);
    SCENE(no_descriptors);
    SCENE(reused);
    SCENE(untracked);
    SCENE(long_list);
    return 0;
}
