/* Does what daemons do, in its working directory, and then makes the profile grow. */
#include "stack_tree.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { DESCRIPTORS = 1010, NOBODY = 65534 };

DEFINE_SITE(at_start, 1000)
DEFINE_SITE(at_end, 2000)
DEFINE_SITE(in_worker, 500)

static void serve(void)
{
    visit_stacks(10);
    at_end();
}

static void fork_worker(void)
{
    pid_t child = fork();
    if (child == 0)
        exit(!in_worker());
    require_success(child);
}

/* Every number that heaptally might have had now leads to the host's data. */
static void descriptors(void)
{
    REQUIRE(close_range(0, ~0U, 0) == 0);
    REQUIRE(open("data", O_RDWR) == 0);
    for (int fd = 1; fd < DESCRIPTORS; fd++)
        REQUIRE(dup(0) == fd);
    serve();
    pid_t child = fork();
    if (child == 0)
        in_worker();
    else
        require_success(child);
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        REQUIRE(lseek(fd, 0, SEEK_CUR) == 0);
}

static void no_descriptor_left(void)
{
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    serve();
}

static void directory(void)
{
    REQUIRE(chdir("jail") == 0 && clearenv() == 0);
    umask(0);
    serve();
    fork_worker();
}

static void root(void)
{
    REQUIRE(chroot("jail") == 0 && chdir("/") == 0);
    serve();
    fork_worker();
}

/* In a namespace with one user, losing the rights to the directory has to stand in. */
static void user(void)
{
    if (setuid(NOBODY) != 0) {
        struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
        struct __user_cap_data_struct none[2] = {0};
        REQUIRE(syscall(SYS_capset, &header, none) == 0);
    }
    REQUIRE(open("new", O_CREAT | O_WRONLY, 0600) < 0);
    serve();
    fork_worker();
}

static void detached(void)
{
    REQUIRE(daemon(0, 1) == 0);
    serve();
}

static void locked_memory(void)
{
    printf("%d\n", mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT));
    serve();
}

int main(int argc, char **argv)
{
    at_start();
    OFFER_SCENARIO(descriptors);
    OFFER_SCENARIO(no_descriptor_left);
    OFFER_SCENARIO(directory);
    OFFER_SCENARIO(root);
    OFFER_SCENARIO(user);
    OFFER_SCENARIO(detached);
    OFFER_SCENARIO(locked_memory);
    return 2;
}
