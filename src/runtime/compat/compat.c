/* This folder lets one build of a shared runtime load on glibc 2.17 and later, and on musl. It may
 * use runtime/loader. Static archives leave it out, and link to whichever libc the program has.
 *
 * Each function here hides one of libc's that cannot be imported everywhere, and looks the real one
 * up by name when it is first called. glibc 2.34 gave new versions to all that it moved out of
 * libpthread and libdl, and before that a program need not have those libraries at all. */
#include "runtime/loader/symbol_table.h"
#include "runtime/os/atomic.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

struct query {
    const char *name;
    void *address;
};

static int search_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct query *query = context;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Dyn) *dynamic = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC && dynamic != _DYNAMIC)
            query->address = symbols_address(dynamic, module->dlpi_addr, query->name);
    }
    return query->address != NULL;
}

/* Every other folder may call the functions here, so this cannot use loader/symbols.h. */
static void *find(const char *name)
{
    struct query query = {.name = name};
    dl_iterate_phdr(search_module, &query);
    return query.address;
}

/* The compiler takes these functions' visibility from libc's headers. */
#define HIDE(name) __asm__(".hidden " #name)

/* Declares `real`, which is NULL as long as no loaded library defines the function. */
#define FIND_REAL(name)                                                                            \
    HIDE(name);                                                                                    \
    static __typeof__(name) *known;                                                                \
    __typeof__(name) *real = LOAD(known);                                                          \
    if (!real)                                                                                     \
    STORE(known, real = find(#name))

/* With glibc, the next two functions are small wrappers that are linked into each library. */
extern __attribute__((weak)) int __cxa_at_quick_exit(void (*handler)(void), void *library);

int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
    /* The preload hooks this name, so a plain reference would not tell whether libc has it. */
    int (*with_library)(void (*)(void), void (*)(void), void (*)(void), void *) =
        find("__register_atfork");
    if (with_library)
        return with_library(prepare, parent, child, NULL);
    FIND_REAL(pthread_atfork);
    return real(prepare, parent, child);
}

int at_quick_exit(void (*handler)(void))
{
    if (__cxa_at_quick_exit)
        return __cxa_at_quick_exit(handler, NULL);
    FIND_REAL(at_quick_exit);
    return real(handler);
}

static __typeof__(pthread_setspecific) *set_specific;

/* Without libpthread there is one thread, and there are no keys. The runtime's only key is then
 * made when a new thread needs it, after some library has brought libpthread in. */
#define DEFERRED_KEY ((pthread_key_t)-1)
static pthread_key_t late_key = DEFERRED_KEY;
static void (*late_destructor)(void *);

int pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
    FIND_REAL(pthread_key_create);
    STORE(late_destructor, destructor);
    *key = DEFERRED_KEY;
    if (!real)
        return 0;
    STORE(set_specific, find("pthread_setspecific"));
    return real(key, destructor);
}

int pthread_setspecific(pthread_key_t key, const void *value)
{
    HIDE(pthread_setspecific);
    /* Threads that race here each make a key, which does no harm. */
    if (key == DEFERRED_KEY && (key = LOAD_ACQUIRE(late_key)) == DEFERRED_KEY) {
        if (pthread_key_create(&key, LOAD(late_destructor)) != 0 || key == DEFERRED_KEY)
            return ENOSYS;
        PUBLISH(late_key, key);
    }
    return LOAD(set_specific)(key, value);
}

int pthread_getcpuclockid(pthread_t thread, clockid_t *clock)
{
    FIND_REAL(pthread_getcpuclockid);
    return real ? real(thread, clock) : ENOSYS;
}

/* Only the agent calls this, and only with glibc, whose libc can load libdl by itself. */
void *dlsym(void *scope, const char *name)
{
    void *(*open_library)(const char *path, int flags) = find("__libc_dlopen_mode");
    if (open_library)
        open_library("libdl.so.2", RTLD_NOW);
    FIND_REAL(dlsym);
    return real ? real(scope, name) : NULL;
}
