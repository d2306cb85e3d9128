#include "runtime/os/sandbox.h"

#include "runtime/os/atomic.h"

#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

enum {
    MOST_FILTERS = SANDBOX_NO_FILTER,
    MOST_INSTRUCTIONS = 32768, /* The kernel's limit for all filters of one thread. */
    POLL_NS = 1000 * 1000,
    MOST_POLLS = 2000,
};

struct filter {
    const struct sock_filter *code;
    uint32_t length;
    enum sandbox_scope scope;
    bool is_withdrawn;
};

/* Filters are only appended, so a count of filters describes a *view* of the list. The storage is
 * static, because a filter may forbid mmap. Pages that stay unused cost nothing. */
static struct {
    uint32_t count;
    uint32_t instruction_count;
    long pid;
    void (*on_loss)(void);
    struct filter filters[MOST_FILTERS];
    OWN_CACHE_LINE int32_t holders[MOST_FILTERS + 1]; /* The threads that hold each view. */
    struct sock_filter instructions[MOST_INSTRUCTIONS];
} sandbox;

/* Views are stored plus one, so that 0 means none. */
static __thread __attribute__((tls_model("initial-exec"))) struct {
    uint64_t installed, installed_after_vfork; /* One bit for each filter. */
    uint8_t first_view; /* The thread may have inherited any filter that existed by then. */
    uint8_t held_view;

} thread;

/* A holder counts itself and then reads the number of filters. An adder writes that number and then
 * reads the counts. Sequential consistency makes sure that one of them sees the other. */
bool sandbox_hold(void)
{
    if (thread.held_view)
        return false;
    for (;;) {
        uint32_t view = LOAD(sandbox.count);
        __atomic_fetch_add(&sandbox.holders[view], 1, __ATOMIC_SEQ_CST);
        if (view == __atomic_load_n(&sandbox.count, __ATOMIC_SEQ_CST)) {
            thread.first_view = thread.first_view ? thread.first_view : view + 1;
            thread.held_view = view + 1;
            SIGNAL_FENCE();
            return true;
        }
        FETCH_ADD(sandbox.holders[view], -1);
    }
}

void sandbox_release(bool is_outermost)
{
    uint8_t held_view = is_outermost ? EXCHANGE(thread.held_view, 0) : 0;
    if (held_view)
        FETCH_ADD(sandbox.holders[held_view - 1], -1);
}

/* One bit for each filter in the view that binds this thread. A filter for all threads also spreads
 * those that its installer had before. */
static uint64_t binding_filters(uint32_t view)
{
    uint64_t binding = thread.installed_after_vfork;
    bool binds_the_rest = false;
    for (uint32_t i = view; i-- > 0;) {
        const struct filter *filter = &sandbox.filters[i];
        if (LOAD(filter->is_withdrawn) || filter->scope == SANDBOX_VFORK_CHILD)
            continue;
        binds_the_rest |=
            filter->scope == SANDBOX_ALL_THREADS || !thread.first_view || i + 1 < thread.first_view;
        binding |= (binds_the_rest ? UINT64_MAX : thread.installed) & 1ULL << i;
    }
    return binding;
}

static bool filters_permit(uint64_t filters, long number, const long *arguments)
{
    for (uint64_t left = filters; left; left &= left - 1) {
        const struct filter *filter = &sandbox.filters[__builtin_ctzll(left)];
        if (seccomp_filter_outcomes(filter->code, filter->length, number, arguments) !=
            SECCOMP_ALLOWS)
            return false;
    }
    return true;
}

static __attribute__((noinline)) bool view_permits(uint32_t view, long number,
                                                   const long *arguments)
{
    return filters_permit(binding_filters(view), number, arguments);
}

bool sandbox_permits(long number, const long arguments[SECCOMP_ARGUMENTS])
{
    uint8_t held_view = LOAD(thread.held_view);
    uint32_t view = held_view ? held_view - 1U : LOAD_ACQUIRE(sandbox.count);
    return LIKELY(view == 0 && !thread.installed_after_vfork) ||
           view_permits(view, number, arguments);
}

bool sandbox_permits_every_thread(long number)
{
    for (uint32_t i = 0; i < LOAD_ACQUIRE(sandbox.count); i++) {
        if (!LOAD(sandbox.filters[i].is_withdrawn) && !filters_permit(1ULL << i, number, NULL))
            return false;
    }
    return true;
}

/* libc knows the thread's ID, and builds the ID of its CPU clock from that without a system call.
 */
static long remembered_tid(void)
{
    clockid_t clock;
    return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~clock >> 3 : LOAD(sandbox.pid);
}

/* A child of vfork must not pass for its parent. */
static long answer_refused(long number)
{
    if (number == SYS_getpid)
        return thread.installed_after_vfork ? 0 : LOAD(sandbox.pid);
    return number == SYS_gettid ? remembered_tid() : -SANDBOX_REFUSED;
}

long sandbox_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    bool is_outermost = sandbox_hold();
    long result = sandbox_permits(number, (const long[]){a, b, c, d, e, f})
                      ? arch_syscall(number, a, b, c, d, e, f)
                      : answer_refused(number);
    sandbox_release(is_outermost);
    return result;
}

void sandbox_note_loss(void)
{
    void (*function)(void) = LOAD(sandbox.on_loss);
    if (function)
        function();
}

void sandbox_call_on_loss(void (*function)(void))
{
    STORE(sandbox.on_loss, function);
}

/* Threads that each install the same filter share one copy. */
static uint32_t find_copy(const struct sock_filter *code, size_t length, enum sandbox_scope scope)
{
    uint32_t number = 0;
    for (; number < sandbox.count; number++) {
        const struct filter *filter = &sandbox.filters[number];
        if (!filter->is_withdrawn && filter->scope == scope && filter->length == length &&
            (!length || memcmp(filter->code, code, length * sizeof *code) == 0))
            break;
    }
    return number;
}

/* When the storage is used up, an empty filter stands for the real one. */
static void append(const struct sock_filter *code, size_t length, enum sandbox_scope scope)
{
    bool is_last = sandbox.count == MOST_FILTERS - 1;
    struct sock_filter *copy = sandbox.instructions + sandbox.instruction_count;
    if (is_last || length > MOST_INSTRUCTIONS - sandbox.instruction_count)
        length = 0;
    if (length)
        memcpy(copy, code, length * sizeof *code);
    sandbox.instruction_count += length;
    sandbox.filters[sandbox.count] =
        (struct filter){copy, length, is_last ? SANDBOX_ALL_THREADS : scope, .is_withdrawn = false};
    __atomic_fetch_add(&sandbox.count, 1, __ATOMIC_SEQ_CST);
}

unsigned sandbox_add(const struct sock_filter *code, size_t length, enum sandbox_scope scope)
{
    remembered_tid(); /* The first call looks libc's function up, under the loader's lock. */
    uint64_t *installed =
        scope == SANDBOX_VFORK_CHILD ? &thread.installed_after_vfork : &thread.installed;
    uint32_t count = sandbox.count;
    uint32_t number = scope == SANDBOX_ALL_THREADS ? count : find_copy(code, length, scope);
    if (number == MOST_FILTERS)
        return SANDBOX_NO_FILTER;
    if (number == count)
        append(code, length, scope);
    *installed |= 1ULL << number;
    /* Other threads rely on an entry that existed already, so it must not be withdrawn. */
    return number == count ? number : SANDBOX_NO_FILTER;
}

void sandbox_await_holders(unsigned number)
{
    const struct timespec pause = {.tv_nsec = POLL_NS};
    const long arguments[SECCOMP_ARGUMENTS] = {(long)&pause};
    for (unsigned view = 0, polls = 0;
         view <= number && number < MOST_FILTERS && polls < MOST_POLLS;) {
        if (__atomic_load_n(&sandbox.holders[view], __ATOMIC_SEQ_CST) <= 0) {
            view++;
            continue;
        }
        if (filters_permit(binding_filters(number), SYS_nanosleep, arguments))
            arch_syscall(SYS_nanosleep, arguments[0], 0, 0, 0, 0, 0);
        else
            sandbox_spin();
        polls++;
    }
}

void sandbox_withdraw(unsigned number)
{
    if (number < MOST_FILTERS - 1)
        STORE(sandbox.filters[number].is_withdrawn, true);
}

uint64_t sandbox_swap_vfork_filters(uint64_t filters)
{
    return EXCHANGE(thread.installed_after_vfork, filters);
}

void sandbox_remember_pid(long pid)
{
    STORE(sandbox.pid, pid);
}

void sandbox_visit(sandbox_visitor *visit, void *context)
{
    for (uint64_t left = binding_filters(LOAD_ACQUIRE(sandbox.count)); left; left &= left - 1) {
        const struct filter *filter = &sandbox.filters[__builtin_ctzll(left)];
        visit(context, filter->code, filter->length);
    }
}
