/* Allocates at every stage of a program's life but main. Linked with early_library.c. */
#include "hazards.h"

#include <dlfcn.h>
#include <limits.h>

int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *module);
extern void *__dso_handle;
void *library_block(void);

DEFINE_SITE(before_libc, 101)
DEFINE_SITE(in_constructor, 102)
DEFINE_SITE(in_thread_local_destructor, 103)
DEFINE_SITE(in_key_destructor, 104)
DEFINE_SITE(in_exit_handler, 105)
DEFINE_SITE(in_destructor, 106)
DEFINE_SITE(in_last_flush, 107)
DEFINE_SITE(freed_in_last_flush, 108)

static pthread_key_t key;

static void preinitialize(void)
{
    before_libc();
}

__attribute__((section(".preinit_array"),
               used)) static void (*const earliest)(void) = preinitialize;

__attribute__((constructor)) static void construct(void)
{
    in_constructor();
}

__attribute__((destructor)) static void destruct(void)
{
    in_destructor();
}

static void handle_exit(void)
{
    in_exit_handler();
}

static void destroy_thread_local(void *unused)
{
    (void)unused;
    in_thread_local_destructor();
}

/* Setting the key again brings this back for as many rounds as libc allows. */
static void destroy_key(void *value)
{
    in_key_destructor();
    pthread_setspecific(key, value);
}

static void *leave_destructors(void *unused)
{
    (void)unused;
    __cxa_thread_atexit_impl(destroy_thread_local, NULL, &__dso_handle);
    pthread_setspecific(key, &key);
    return NULL;
}

/* libc flushes streams after the last exit handler. */
static ssize_t flush(void *block, const char *data, size_t bytes)
{
    in_last_flush();
    free(block);
    return write(1, data, bytes);
}

int main(void)
{
    REQUIRE(errno == 0 && !dlerror() && library_block());
    REQUIRE(!dlsym(RTLD_DEFAULT, "no_such_symbol"));
    free(keep(malloc(1 << 22)));
    REQUIRE(strstr(dlerror(), "no_such_symbol"));

    pthread_key_create(&key, destroy_key);
    join(start_thread(leave_destructors, NULL));
    atexit(handle_exit);
    fputs("last\n",
          fopencookie(freed_in_last_flush(), "w", (cookie_io_functions_t){.write = flush}));
    return 7;
}
