/* Keeps the runtime within its host's seccomp filters.
 *
 * Each filter is copied here before the kernel installs it. Every system call of the runtime is
 * checked against the copies that bind the calling thread, and a call that they would not allow is
 * not made. */
#pragma once

#include "runtime/os/arch.h"
#include "shared/base/seccomp_filter.h"

#include <errno.h>
#include <stdbool.h>

/* The error of a call that was not made. No call of the runtime gives it for another reason. */
enum { SANDBOX_REFUSED = ECANCELED };

/* What SYS_CALL expands to. getpid and gettid are answered even if they are refused. */
long sandbox_syscall(long number, long a, long b, long c, long d, long e, long f);

/* Whether a call would be made. With NULL: whatever its arguments are. */
bool sandbox_permits(long number, const long arguments[SECCOMP_ARGUMENTS]);
#define SANDBOX_PERMITS(name, ...)                                                                 \
    sandbox_permits(SYS_##name, (const long[SECCOMP_ARGUMENTS]){__VA_ARGS__})

/* The same for any thread and any arguments. */
bool sandbox_permits_every_thread(long number);

/* Between these two, another thread puts no filter on this one, so what is permitted stays so.
 * Pass the result of the first to the second. */
bool sandbox_hold(void);
void sandbox_release(bool is_outermost);

/* Lets about a millisecond pass without a system call, for a thread that may not sleep. */
static inline void sandbox_spin(void)
{
    for (int i = 0; i < 1 << 21; i++)
        __asm__ volatile("");
}

/* Says that a refused call has cost the profile something. Calls the function that was set. */
void sandbox_note_loss(void);
void sandbox_call_on_loss(void (*function)(void));

enum { SANDBOX_NO_FILTER = 64 };

enum sandbox_scope {
    SANDBOX_THREAD, /* The calling thread, and the threads that it makes from now on. */
    SANDBOX_ALL_THREADS,
    /* The caller alone, which shares its memory with its parent but not its filters. */
    SANDBOX_VFORK_CHILD,
};

/* Adds a filter that the calling thread is about to install, and returns its number. An empty one
 * forbids everything. Only one thread may be adding at a time. */
unsigned sandbox_add(const struct sock_filter *code, size_t length, enum sandbox_scope scope);
/* Waits, for about two seconds at most, for the threads that began a hold before that. */
void sandbox_await_holders(unsigned number);
/* For a filter that the kernel has rejected. */
void sandbox_withdraw(unsigned number);

/* A child of vfork swaps its filters for 0 as it leaves, and swaps them back if exec fails. */
uint64_t sandbox_swap_vfork_filters(uint64_t filters);

/* Sets the answer to a refused getpid. */
void sandbox_remember_pid(long pid);

/* Visits the filters that bind the calling thread. */
typedef void sandbox_visitor(void *context, const struct sock_filter *code, size_t length);
void sandbox_visit(sandbox_visitor *visit, void *context);
