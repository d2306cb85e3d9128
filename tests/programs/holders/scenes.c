/* Situations for a scan of the running process. The argument names one. Each says when it is ready,
 * checks itself after the next line of input, and loses exactly one block of 1,234 bytes. */
#include "testing.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct node {
    struct node *next, *previous;
    char *text;
};

struct list {
    struct node *first;
};

struct list list;
void **volatile table;
static atomic_bool is_over;
static volatile sig_atomic_t child_signals;

static SITE void lose_one(void)
{
    memset(keep(malloc(1234)), 0, 1234);
}

static SITE void wipe_stack(void)
{
    char room[16 << 10] = {0};
    keep(room);
}

static void wait_for_scans(void)
{
    lose_one();
    wipe_stack();
    checkpoint();
}

static SITE struct node *new_node(void)
{
    struct node *node = calloc(1, sizeof *node);
    node->text = strdup("A-SECRET-OF-THE-PROGRAM");
    return node;
}

static SITE void grow_list(int count)
{
    for (int i = 0; i < count; i++) {
        struct node *node = new_node();
        if ((node->next = list.first))
            node->next->previous = node;
        list.first = node;
    }
}

static void long_list(void)
{
    grow_list(200000);
    wait_for_scans();
}

/* Keeps moving the only pointers to its nodes, between registers and blocks that realloc moves. */
static void *shuffle(void *unused)
{
    struct node **nodes = calloc(64, sizeof(struct node *));
    for (size_t round = 0; !is_over; round++) {
        struct node *old = nodes[round % 64];
        nodes[round % 64] = new_node();
        if (old) {
            REQUIRE(strcmp(old->text, "A-SECRET-OF-THE-PROGRAM") == 0);
            free(old->text);
            free(old);
        }
        nodes = realloc(nodes, 64 * sizeof(struct node *) + round % 7 * 3000);
    }
    return unused;
}

static void count_child_signal(int number)
{
    (void)number;
    child_signals++;
}

static void busy(void)
{
    pthread_t threads[3];
    signal(SIGCHLD, count_child_signal);
    for (int i = 0; i < 3; i++)
        REQUIRE(pthread_create(&threads[i], NULL, shuffle, NULL) == 0);
    wait_for_scans();
    is_over = true;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    REQUIRE(!child_signals && waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static SITE void hand_to_kernel(void)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = malloc(2001)};
    int ends[2];
    REQUIRE(pipe(ends) == 0 && epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event) == 0);
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = malloc(65536), .ss_size = 65536}, NULL) == 0);
}

static SITE void hide_in_mappings(void)
{
    const int advice[] = {MADV_DONTFORK, MADV_WIPEONFORK, MADV_NORMAL};
    for (int i = 0; i < 3; i++) {
        int flags = MAP_ANONYMOUS | (advice[i] == MADV_NORMAL ? MAP_SHARED : MAP_PRIVATE);
        void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags, -1, 0);
        REQUIRE(madvise(page, 4096, advice[i]) == 0);
        *page = malloc(3001);
    }
    void **reserved = mmap(NULL, 1UL << 32, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(reserved != MAP_FAILED);
    reserved[(1UL << 32) / sizeof *reserved - 1] = malloc(4001);
    table = (void **)((unsigned long)malloc(5001) | 0xbeefUL << 48);
}

static void odd_roots(void)
{
    hand_to_kernel();
    hide_in_mappings();
    wait_for_scans();
}

static void *write_much(void *end)
{
    static char bytes[1 << 20];
    REQUIRE(write(*(int *)end, bytes, sizeof bytes) == sizeof bytes);
    return NULL;
}

static void in_transfer(void)
{
    int ends[2];
    pthread_t thread;
    char bytes[4096];
    REQUIRE(pipe(ends) == 0 && pthread_create(&thread, NULL, write_much, &ends[1]) == 0);
    ssize_t total = read(ends[0], bytes, sizeof bytes);
    wait_for_scans();
    while (total < 1 << 20)
        total += read(ends[0], bytes, sizeof bytes);
    pthread_join(thread, NULL);
}

static void may_not_fork(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    grow_list(1000);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) == 0);
    wait_for_scans();
}

/* The table is older than the tracking, and has the only pointers to newer blocks. */
static void fill_old_table(void)
{
    for (int i = 0; i < 100; i++)
        table[i] = calloc(1, 10000);
    wait_for_scans();
}

static void attached(void)
{
    table = calloc(100, sizeof *table);
    checkpoint();
    fill_old_table();
}

static void forked(void)
{
    int status;
    table = calloc(100, sizeof *table);
    if (fork() == 0)
        fill_old_table();
    else
        REQUIRE(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"long_list", long_list},      {"busy", busy},         {"odd_roots", odd_roots},
                  {"in_transfer", in_transfer},  {"attached", attached}, {"forked", forked},
                  {"may_not_fork", may_not_fork}};
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
}
