/* Takes memory in many ways. Each argument is a step; those that take memory end in =MIB. */
#include "testing.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { MIB = 1 << 20, THREADS = 32, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };
enum { WRITABLE = PROT_READ | PROT_WRITE };

#ifndef STATIC_MIB
#define STATIC_MIB 1
#endif

static char static_data[STATIC_MIB * MIB];
static void *latest_mapping;
static pthread_barrier_t barrier;

static void *touch(void *start, size_t bytes)
{
    REQUIRE(start && start != MAP_FAILED);
    return keep(memset(keep(start), 1, bytes));
}

static void fill_heap(size_t bytes, size_t block_bytes)
{
    for (size_t i = 0; i < bytes / block_bytes; i++)
        touch(malloc(block_bytes), block_bytes);
}

/* Each round leaves holes that are too small for the next, so the heap ends up four times its peak.
 */
static void fragment(size_t bytes)
{
    for (size_t block_bytes = 256; block_bytes <= 2048; block_bytes *= 2) {
        void **chain = NULL;
        for (size_t i = 0; i < bytes / 4 / block_bytes; i++) {
            void **block = touch(malloc(block_bytes), block_bytes);
            if (i % (4096 / 256) == 0)
                continue;
            *block = chain;
            chain = block;
            touch(malloc(8), 8);
        }
        for (void **next; chain; chain = next) {
            next = *chain;
            free(chain);
        }
    }
}

static void *fragment_and_wait(void *bytes)
{
    fragment((size_t)bytes);
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void *use_stack_and_wait(void *bytes)
{
    touch(alloca((size_t)bytes + 1), (size_t)bytes);
    keep(malloc(100));
    pthread_barrier_wait(&barrier);
    pause();
    return NULL;
}

static void start_threads(void *(*function)(void *), size_t bytes)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&thread, NULL, function, (void *)(bytes / THREADS)) == 0);
    pthread_barrier_wait(&barrier);
}

/* As in an interpreter, one array keeps moving, and mappings take the places that it leaves. */
static void grow_between_mappings(size_t bytes)
{
    void *array = NULL;
    for (size_t mapped = MIB; mapped <= bytes; mapped += MIB) {
        array = touch(realloc(array, mapped / 8), mapped / 8);
        touch(mmap(NULL, MIB, WRITABLE, ANONYMOUS, -1, 0), MIB);
    }
}

static void read_mapped_file(size_t bytes)
{
    int file = memfd_create("data", 0);
    REQUIRE(ftruncate(file, (off_t)bytes) == 0);
    munmap(touch(mmap(NULL, bytes, WRITABLE, MAP_SHARED, file, 0), bytes), bytes);
}

static void go_on_in_child(void)
{
    pid_t child = fork();
    if (child == 0)
        return;
    REQUIRE(waitpid(child, NULL, 0) == child);
    exit(0);
}

static void use_plugin(void *library)
{
    REQUIRE(library);
    ((void (*)(void))dlsym(library, "take"))();
}

static void take_step(const char *step, const char *value)
{
    size_t bytes = strtoul(value, NULL, 10) * MIB;
#define IS(name) (strcmp(step, name) == 0)
    if (IS("small"))
        fill_heap(bytes, 100);
    else if (IS("tiny")) /* These take eight times their size with glibc. */
        fill_heap(bytes / 8, 4);
    else if (IS("medium"))
        fill_heap(bytes, 200 << 10);
    else if (IS("large"))
        fill_heap(bytes, bytes);
    else if (IS("moving"))
        grow_between_mappings(bytes);
    else if (IS("aligned"))
        for (size_t i = 0; i < bytes / 4096; i++)
            touch(aligned_alloc(4096, 64), 64);
    else if (IS("fragment"))
        fragment(bytes);
    else if (IS("arenas"))
        start_threads(fragment_and_wait, bytes);
    else if (IS("stacks"))
        start_threads(use_stack_and_wait, bytes);
    else if (IS("reserve"))
        latest_mapping = mmap(NULL, bytes, WRITABLE, ANONYMOUS, -1, 0);
    else if (IS("touch"))
        touch(latest_mapping, bytes);
    else if (IS("map"))
        latest_mapping = touch(mmap(NULL, bytes, WRITABLE, ANONYMOUS, -1, 0), bytes);
    else if (IS("unmap"))
        munmap(latest_mapping, bytes);
    else if (IS("syscall"))
        touch((void *)syscall(SYS_mmap, NULL, bytes, WRITABLE, ANONYMOUS, -1, 0), bytes);
    else if (IS("sbrk"))
        touch(sbrk((intptr_t)bytes), bytes);
    else if (IS("static"))
        touch(static_data, bytes);
    else if (IS("file"))
        read_mapped_file(bytes);
    else if (IS("fork"))
        go_on_in_child();
    else if (IS("dlopen"))
        use_plugin(dlopen(value, RTLD_NOW));
    else if (IS("deepbind"))
        use_plugin(dlopen(value, RTLD_NOW | RTLD_DEEPBIND));
    else if (IS("try"))
        keep(dlopen(value, RTLD_NOW));
    else if (IS("probe"))
        REQUIRE(!dlopen(value, RTLD_NOW | RTLD_DEEPBIND));
    else if (IS("dlmopen"))
        use_plugin(dlmopen(LM_ID_NEWLM, value, RTLD_NOW));
    else if (IS("kill"))
        raise(SIGKILL);
    else if (IS("wait"))
        checkpoint();
    else
        REQUIRE(!"a known step");
}

int main(int count, char **steps)
{
    for (int i = 1; i < count; i++) {
        char *value = strchrnul(steps[i], '=');
        if (*value)
            *value++ = '\0';
        take_step(steps[i], value);
    }
    return 0;
}
