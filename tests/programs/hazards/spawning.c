/* Starts another process or program in each way that there is. */
#include "hazards.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/syscall.h>

DEFINE_SITE(before, 1000)
DEFINE_SITE(after, 2000)
DEFINE_SITE(in_child, 500)
DEFINE_SITE(in_new_program, 700)

static char *self;
static void *inherited;

#define ARGUMENTS ((char *[]){self, "new_program", NULL})

static int be_child(void *unused)
{
    (void)unused;
    free(inherited);
    in_child();
    _exit(0);
}

static void follow(pid_t child)
{
    if (child == 0)
        be_child(NULL);
    require_success(child);
}

static void by_fork(void)
{
    follow(fork());
}

static void by_bare_fork(void)
{
    follow(_Fork());
}

static void by_system_call(void)
{
    follow((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
}

static void by_clone(void)
{
    static _Alignas(16) char stack[64 << 10];
    require_success(clone(be_child, stack + sizeof stack, SIGCHLD, NULL));
}

static void *fork_here(void *unused)
{
    (void)unused;
    by_fork();
    return NULL;
}

static void by_fork_in_thread(void)
{
    join(start_thread(fork_here, NULL));
}

/* The grandchild is an orphan by the time that it allocates. */
static void by_double_fork(void)
{
    int go[2];
    int done[2];
    char byte;
    REQUIRE(pipe(go) == 0 && pipe(done) == 0);
    pid_t child = fork();
    if (child == 0 && setsid() > 0 && fork() == 0 && read(go[0], &byte, 1) == 1)
        be_child(NULL);
    if (child == 0)
        _exit(0);
    require_success(child);
    REQUIRE(write(go[1], "", 1) == 1 && close(done[1]) == 0 && read(done[0], &byte, 1) == 0);
}

/* NOLINTBEGIN(clang-analyzer-unix.Vfork): shells do allocate after vfork. */
static void by_vfork(void)
{
    pid_t child = vfork();
    if (child == 0) {
        free(keep(malloc(100)));
        execv("/no/such/program", ARGUMENTS);
        execv(self, ARGUMENTS);
        _exit(1);
    }
    require_success(child);
}

/* The child of vfork is the first to allocate in the memory of the child of fork. */
static void by_fork_then_vfork(void)
{
    pid_t child = fork();
    if (child == 0) {
        pid_t borrower = vfork();
        if (borrower == 0) {
            free(keep(malloc(100)));
            _exit(1);
        }
        waitpid(borrower, NULL, 0);
    }

    follow(child);
}
/* NOLINTEND(clang-analyzer-unix.Vfork) */

static void by_fork_and_exec(void)
{
    pid_t child = fork();
    if (child == 0)
        execv(self, ARGUMENTS);
    require_success(child);
}

static void by_posix_spawn(void)
{
    pid_t child;
    REQUIRE(posix_spawn(&child, "/no/such/program", NULL, NULL, ARGUMENTS, environ) == ENOENT);
    REQUIRE(posix_spawn(&child, self, NULL, NULL, ARGUMENTS, environ) == 0);
    require_success(child);
}

static void by_system(void)
{
    REQUIRE(setenv("SELF", self, 1) == 0 && system("\"$SELF\" new_program") == 0);
}

static void try_exec(const char *way, const char *path)
{
    if (strcmp(way, "execve") == 0)
        execve(path, ARGUMENTS, environ);
    else if (strcmp(way, "execv") == 0)
        execv(path, ARGUMENTS);
    else if (strcmp(way, "execvp") == 0)
        execvp(path, ARGUMENTS);
    else if (strcmp(way, "execvpe") == 0)
        execvpe(path, ARGUMENTS, environ);
    else if (strcmp(way, "execl") == 0)
        execl(path, self, "new_program", NULL);
    else if (strcmp(way, "execlp") == 0)
        execlp(path, self, "new_program", NULL);
    else if (strcmp(way, "execle") == 0)
        execle(path, self, "new_program", NULL, environ);
    else if (strcmp(way, "execveat") == 0)
        execveat(AT_FDCWD, path, ARGUMENTS, environ, 0);
    else if (strcmp(way, "fexecve") == 0)
        fexecve(open(path, O_RDONLY), ARGUMENTS, environ);
}

static int run_scenario(int argc, char **argv)
{
    OFFER_SCENARIO(by_fork);
    OFFER_SCENARIO(by_bare_fork);
    OFFER_SCENARIO(by_system_call);
    OFFER_SCENARIO(by_clone);
    OFFER_SCENARIO(by_fork_in_thread);
    OFFER_SCENARIO(by_double_fork);
    OFFER_SCENARIO(by_vfork);
    OFFER_SCENARIO(by_fork_then_vfork);
    OFFER_SCENARIO(by_fork_and_exec);
    OFFER_SCENARIO(by_posix_spawn);
    OFFER_SCENARIO(by_system);

    try_exec(argv[1], "/dev/null");
    REQUIRE(errno == EACCES);
    if (argc > 2)
        checkpoint();
    after();
    try_exec(argv[1], self);
    return 2;
}

int main(int argc, char **argv)
{
    self = argv[0];
    if (strcmp(argv[1], "new_program") == 0)
        return !in_new_program();
    inherited = before();
    int status = run_scenario(argc, argv);
    after();
    return status;
}
