/* Under each lock of libc and libgcc: allocates, and waits for another thread that allocates at a
 * stack never seen before. The argument is a build of plugin.c. */
#include "stack_tree.h"

#include <dlfcn.h>
#include <link.h>
#include <locale.h>
#include <semaphore.h>
#include <time.h>
#include <unwind.h>

void __register_frame(void *entries);

DEFINE_SITE(under_lock, 100)

static sem_t asked, answered;

static void *help(void *unused)
{
    (void)unused;
    for (unsigned path = 0;; path++) {
        sem_wait(&asked);
        descend(path, 8);
        sem_post(&answered);
    }
    return NULL;
}

static void work(void)
{
    under_lock();
    sem_post(&asked);
    sem_wait(&answered);
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info;
    (void)size;
    (void)unused;
    work();
    return 1;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *unused)
{
    (void)context;
    (void)unused;
    work();
    return _URC_END_OF_STACK;
}

void host_on_load(void)
{
    work();
}

/* As a JIT does. At the next unwinding, libgcc sorts the entries and allocates under its mutex. */
static void register_frames(void)
{
    static uint32_t entries[] = {12, 0, 0x78010001, 0x10, 20, 20, 0x1000, 0, 16, 0, 0};
    __register_frame(entries);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    start_thread(help, NULL);

    dl_iterate_phdr(visit_module, NULL);
    REQUIRE(dlopen(argv[1], RTLD_NOW));
    register_frames();
    _Unwind_Backtrace(visit_frame, NULL);

    flockfile(stderr);
    work();
    funlockfile(stderr);

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, work);

    pthread_atfork(work, work, NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    require_success(child);

    /* These allocate under locks of their own. */
    REQUIRE(setenv("TZ", "UTC0", 1) == 0 && setlocale(LC_ALL, "C.UTF-8"));
    tzset();
}
