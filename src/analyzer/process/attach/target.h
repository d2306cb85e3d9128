/* A process that is to be attached to: its memory, its modules, and the places in its C library.
 * Looking at it does not stop it. */
#pragma once

#include "analyzer/util/array.h"
#include "analyzer/util/error.h"

#include <elfutils/libdwfl.h>
#include <sys/types.h>

struct code_range {
    uint64_t start, end;
};

static inline bool code_range_holds(struct code_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

typedef ARRAY(struct code_range) code_ranges;

enum libc_function {
    LIBC_CLOSE,
    LIBC_DLADDR,
    LIBC_DL_ITERATE_PHDR,
    LIBC_DLOPEN,
    LIBC_ERRNO_LOCATION,
    LIBC_MALLOC,
    LIBC_MEMFD_CREATE,
    LIBC_MUTEX_LOCK,
    LIBC_SOCKETPAIR,
    LIBC_START_MAIN,
    LIBC_SYSCALL,
    LIBC_WMEMCPY,
    LIBC_FUNCTION_COUNT,
};

struct target {
    pid_t tid;         /* A living thread, through which /proc shows the process. */
    const char *title; /* For messages: "process 4242 (app)". */
    int memory;        /* /proc/PID/mem. Reads fail after the process calls exec. */
    Dwfl *modules;

    struct code_range libc;
    struct code_range functions[LIBC_FUNCTION_COUNT];
    uint64_t sigreturn;
    /* Before glibc 2.34, this library held a part of libc, with its own way out of a handler. */
    struct code_range libpthread;
    uint64_t libpthread_sigreturn;
    int64_t errno_offset, dlerror_offset; /* From the thread pointer. The second may be 0: none. */
    /* Code that may hold a lock which loading or running the agent needs. */
    code_ranges forbidden;
    uint64_t agent_entry; /* 0 while the agent is not loaded. */
};

/* Fails with -EAGAIN if the process is still starting, and with -ENOTSUP if it is of a kind that
 * cannot be attached to. Call target_close either way. `malloc_code` is that of the
 * allocators inside its modules, or NULL. */
int target_open(struct target *target, pid_t tid, const char *title, const code_ranges *malloc_code,
                struct error *error);
/* Opens only the memory and the modules, which works for any kind of program. */
int target_open_modules(struct target *target, pid_t tid, const char *title, struct error *error);
void target_close(struct target *target);

/* The address of a symbol of libc or of the loader, or 0. */
uint64_t target_find_in_glibc(const struct target *target, const char *name);

/* Takes note of the libraries that have come or gone, the agent among them. */
bool target_refresh(struct target *target);

bool target_forbids(const struct target *target, uint64_t address);

bool target_read(const struct target *target, uint64_t address, void *buffer, size_t bytes);
bool target_write(const struct target *target, uint64_t address, const void *buffer, size_t bytes);
/* Whether the process still runs the program that target_open saw. */
bool target_is_current(const struct target *target);
