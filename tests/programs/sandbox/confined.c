/* usage: confined WAY allow|deny NUMBER,... [COMMAND...]
 *
 * Installs a seccomp filter that kills, in one of several ways, and then allocates. With "allow",
 * the filter also allows the few calls that this program makes itself. */
#include "hazards/stack_tree.h"

#include <alloca.h>
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

DEFINE_SITE(before, 1000)
DEFINE_SITE(after, 2000)

static int calls[512] = {SYS_write, SYS_exit, SYS_exit_group, SYS_sched_yield};
static size_t call_count;
static uint32_t for_these = SECCOMP_RET_KILL_PROCESS, for_others = SECCOMP_RET_ALLOW;
static struct sock_filter code[2 * COUNT_OF(calls) + 2];
static struct sock_fprog filter = {0, code};
static char **command;

static void build_filter(const char *kind, char *numbers)
{
    if (strcmp(kind, "allow") == 0) {
        call_count = 4;
        for_these = SECCOMP_RET_ALLOW;
        for_others = SECCOMP_RET_KILL_PROCESS;
    }
    for (char *number = strtok(numbers, ","); number; number = strtok(NULL, ","))
        calls[call_count++] = (int)strtol(number, NULL, 10);
    code[filter.len++] =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < call_count; i++) {
        code[filter.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i], 0, 1);
        code[filter.len++] = (struct sock_filter)BPF_STMT(BPF_RET, for_these);
    }
    code[filter.len++] = (struct sock_filter)BPF_STMT(BPF_RET, for_others);
}

static void install(unsigned flags)
{
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter) == 0);
}

static void say_done(void)
{
    REQUIRE(write(1, "done\n", 5) == 5);
}

static void work(void)
{
    visit_stacks(8);
    after();
    say_done();
}

static void by_prctl(void)
{
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    work();
}

static void by_seccomp(void)
{
    install(0);
    work();
}

static void by_raw_prctl(void)
{
    REQUIRE(syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    work();
}

static void by_libseccomp(void)
{
    scmp_filter_ctx context = seccomp_init(for_others);
    for (size_t i = 0; i < call_count; i++)
        REQUIRE(seccomp_rule_add(context, for_these, calls[i], 0) == 0);
    REQUIRE(seccomp_load(context) == 0);
    work();
}

/* As Tor's filter does. */
static void by_arguments(void)
{
    scmp_filter_ctx context = seccomp_init(for_others);
    for (size_t i = 0; i < call_count; i++)
        REQUIRE(seccomp_rule_add(context, for_these, calls[i], 0) == 0);
    REQUIRE(seccomp_rule_add(context, for_these, SYS_mmap, 1,
                             SCMP_A3(SCMP_CMP_EQ, MAP_PRIVATE | MAP_ANONYMOUS)) == 0);
    REQUIRE(seccomp_rule_add(context, for_these, SYS_rt_sigprocmask, 1,
                             SCMP_A0(SCMP_CMP_EQ, SIG_SETMASK)) == 0);
    REQUIRE(seccomp_load(context) == 0);
    keep(alloca(opaque(64 << 10)));
    visit_stacks(14);
    say_done();
}

static void strictly(void)
{
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    work();
    syscall(SYS_exit, 0);
}

static void with_much_work(void)
{
    install(0);
    visit_stacks(17);
    say_done();
}

/* The kernel rejects these filters, so they must not hinder the runtime. */
static void in_vain(void)
{
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 1 << 30, &filter) == -1);
    REQUIRE(errno == EINVAL);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, 8) == -1 && errno == EFAULT);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, NULL}) == -1);
    visit_stacks(17);
    say_done();
}

/* As Python's ctypes does it. */
static void by_lookup_in_libc(void)
{
    __typeof__(prctl) *function = dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl");
    REQUIRE(function && function(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    work();
}

static void before_attach(void)
{
    install(0);
    checkpoint();
    work();
}

static void after_attach(void)
{
    checkpoint();
    with_much_work();
}

static int phase, ready_count;

static void await(const int *word, int value)
{
    while (__atomic_load_n(word, __ATOMIC_ACQUIRE) < value)
        sched_yield();
}

/* New stacks keep the runtime making system calls. */
static void *keep_busy(void *unused)
{
    free(leaf());
    __atomic_fetch_add(&ready_count, 1, __ATOMIC_RELEASE);
    for (unsigned path = 0; !__atomic_load_n(&phase, __ATOMIC_ACQUIRE); path++)
        descend(path, 20);
    __atomic_fetch_add(&ready_count, 1, __ATOMIC_RELEASE);
    await(&phase, 2);
    return unused;
}

static void on_busy_threads(void)
{
    for (int i = 0; i < 3; i++)
        start_thread(keep_busy, NULL);
    await(&ready_count, 3);
    install(SECCOMP_FILTER_FLAG_TSYNC);
    work();
    __atomic_store_n(&phase, 1, __ATOMIC_RELEASE);
    await(&ready_count, 6);
}

static void *confine_and_wait(void *unused)
{
    install(0);
    __atomic_store_n(&ready_count, 1, __ATOMIC_RELEASE);
    await(&phase, 1);
    return unused;
}

static void on_another_thread(void)
{
    start_thread(confine_and_wait, NULL);
    await(&ready_count, 1);
    visit_stacks(17);
    say_done();
}

static void *work_in_thread(void *unused)
{
    work();
    return unused;
}

static void before_a_thread(void)
{
    install(0);
    join(start_thread(work_in_thread, NULL));
}

static void after_fork(void)
{
    pid_t child = fork();
    if (child == 0)
        by_seccomp();
    else
        require_success(child);
}

static void before_fork(void)
{
    install(0);
    pid_t child = fork();
    if (child == 0)
        work();
    else
        require_success(child);
}

static void after_vfork(void)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0) {
        install(0); /* NOLINT(clang-analyzer-unix.Vfork) */
        execv(command[0], command);
        _exit(1);
    }
    require_success(child);
    visit_stacks(17);
}

static char **first_environment;

static void before_exec(void)
{
    install(0);
    REQUIRE(execve(command[0], command, first_environment) == 0);
}

static void before_spawn(void)
{
    pid_t child;
    install(0);
    REQUIRE(posix_spawn(&child, command[0], NULL, NULL, command, first_environment) == 0);
    require_success(child);
}

static void before_system(void)
{
    install(0);
    REQUIRE(system(command[0]) == 0); /* NOLINT(cert-env33-c) */
}

int main(int argc, char **argv, char **environment)
{
    REQUIRE(argc > 3);
    command = argv + 4;
    first_environment = environment;
    build_filter(argv[2], argv[3]);
    /* From here on, malloc needs no system call. */
    mallopt(M_TOP_PAD, 16 << 20);
    free(keep(malloc(100000)));
    before();
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    OFFER_SCENARIO(by_prctl);
    OFFER_SCENARIO(by_seccomp);
    OFFER_SCENARIO(by_raw_prctl);
    OFFER_SCENARIO(by_libseccomp);
    OFFER_SCENARIO(by_lookup_in_libc);
    OFFER_SCENARIO(before_attach);
    OFFER_SCENARIO(after_attach);
    OFFER_SCENARIO(by_arguments);
    OFFER_SCENARIO(strictly);
    OFFER_SCENARIO(with_much_work);
    OFFER_SCENARIO(in_vain);
    OFFER_SCENARIO(on_busy_threads);
    OFFER_SCENARIO(on_another_thread);
    OFFER_SCENARIO(before_a_thread);
    OFFER_SCENARIO(after_fork);
    OFFER_SCENARIO(before_fork);
    OFFER_SCENARIO(after_vfork);
    OFFER_SCENARIO(before_exec);
    OFFER_SCENARIO(before_spawn);
    OFFER_SCENARIO(before_system);
    return 2;
}
