/* Does what each line of stdin says, and answers "ready". */
#include "testing.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

#ifdef OWN_MALLOC
void *__libc_malloc(size_t bytes);

void *malloc(size_t bytes)
{
    return __libc_malloc(bytes);
}
#endif

static void *early[100];
static void *library;
static void *(*volatile allocate_through_data)(size_t) = malloc;

/* 100 blocks and 100,000 bytes stay. */
SITE static void leak(void)
{
    for (int i = 0; i < 100; i++)
        keep(malloc(1000));
}

/* 7 blocks and 2,800 bytes stay. */
SITE static void use_the_family(void)
{
    void *block;
    keep(calloc(10, 10));
    keep(realloc(keep(malloc(5)), 200));
    REQUIRE(posix_memalign(&block, 64, 300) == 0);
    keep(aligned_alloc(16, 400));
    keep(memalign(32, 500));
    keep(reallocarray(NULL, 6, 100));
    keep(allocate_through_data(700));
    free(keep(malloc(50)));
}

/* 1 block and 10 bytes stay. */
SITE static void ask_libc(void)
{
    keep(strdup(keep("123456789")));
}

static void work(void)
{
    for (size_t i = 0; i < sizeof early / sizeof *early; i++) {
        free(early[i]);
        early[i] = NULL;
    }
    leak();
    use_the_family();
    ask_libc();
}

static void use_library(const char *name, int flags)
{
    library = dlopen(name, flags);
    REQUIRE(library);
    ((void (*)(void))dlsym(library, "plugin_work"))();
}

static void work_in_child(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        work();
        exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void say_where_malloc_is(void)
{
    Dl_info info;
    REQUIRE(dladdr(allocate_through_data, &info) && dlsym(RTLD_DEFAULT, "malloc") == keep(malloc));
    dprintf(1, "%s\n", info.dli_fname);
}

static void obey(const char *verb, const char *operand)
{
    if (!strcmp(verb, "work"))
        work();
    else if (!strcmp(verb, "open"))
        use_library(operand, RTLD_LAZY);
    else if (!strcmp(verb, "deepbind"))
        use_library(operand, RTLD_LAZY | RTLD_DEEPBIND);
    else if (!strcmp(verb, "close"))
        REQUIRE(dlclose(library) == 0);
    else if (!strcmp(verb, "where"))
        say_where_malloc_is();
    else if (!strcmp(verb, "child"))
        work_in_child();
    else if (!strcmp(verb, "become-child") && fork() != 0)
        pause();
    else if (!strcmp(verb, "chroot"))
        REQUIRE(chroot(operand) == 0);
    else if (!strcmp(verb, "setuid"))
        REQUIRE(setuid(atoi(operand)) == 0);
    else if (!strcmp(verb, "exec"))
        execlp("cat", "cat", NULL);
    else if (!strcmp(verb, "exit"))
        exit(3);
    else if (!strcmp(verb, "_exit"))
        _exit(4);
}

static void *serve(void *unused)
{
    for (char line[4096];;) {
        REQUIRE(write(1, "ready\n", 6) == 6);
        ssize_t length = read(0, line, sizeof line);
        REQUIRE(length >= 0);
        if (length == 0)
            exit(0);
        line[length - 1] = '\0';
        char *operand = line;
        const char *verb = strsep(&operand, " ");
        obey(verb, operand ? operand : "");
    }
    return unused;
}

int main(int count, char **arguments)
{
    for (size_t i = 0; i < sizeof early / sizeof *early; i++)
        early[i] = keep(malloc(3000));
    pthread_t thread;
    if (count > 1 && !strcmp(arguments[1], "without-main")) {
        REQUIRE(pthread_create(&thread, NULL, serve, NULL) == 0);
        pthread_exit(NULL);
    }
    serve(NULL);
}
