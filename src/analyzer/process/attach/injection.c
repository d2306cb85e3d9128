#include "analyzer/process/attach/injection.h"

#include "analyzer/util/clock.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <time.h>
#include <wchar.h>

#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))

enum { GLIBC_SETXID_SIGNAL = 33, LOCK_PATIENCE_NS = 50 * 1000 * 1000 };

/* To block a fault would reset the program's handler for it. And a thread that calls setuid waits
 * for all others to take its signal, with a lock held that dlopen needs. */
static const uint64_t blocked_signals =
    ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP) |
      SIGNAL_BIT(GLIBC_SETXID_SIGNAL));

enum { FRAME_FOR_ERRNO, FRAME_FOR_DLERROR, FRAME_FOR_PROGRAM, FRAME_COUNT };

/* What goes on the thread's stack, below its red zone. Calls run below the first frame. */
struct stack_area {
    uint8_t frames[FRAME_COUNT][PROCESSOR_FRAME_BYTES];
    struct thread_locals locals;
    uint8_t scratch[LOAN_SCRATCH_BYTES];
    _Alignas(64) uint8_t vectors[PROCESSOR_VECTOR_BYTES];
};

static uint64_t errno_address(const struct loan *loan)
{
    return loan->tracee->position.thread_pointer + loan->target->errno_offset;
}

/* Where libc has no such variable, a word of the area stands in. */
static uint64_t dlerror_address(const struct loan *loan)
{
    if (!loan->target->dlerror_offset)
        return loan->first_frame + offsetof(struct stack_area, locals.dlerror_state);
    return loan->tracee->position.thread_pointer + loan->target->dlerror_offset;
}

/* The frame calls wmemcpy, since memcpy's symbol is that of a resolver, and goes on to the next. */
static void pack_copying_frame(const struct loan *loan, struct stack_area *area, size_t index,
                               uint64_t to, size_t from_offset, size_t bytes)
{
    struct signal_frame frame = {loan->target->sigreturn, loan->tracee->registers, blocked_signals,
                                 .vectors = 0};
    struct call copy = {loan->target->functions[LIBC_WMEMCPY].start,
                        {to, loan->first_frame + from_offset, bytes / sizeof(wchar_t)}};
    processor->start_call(&frame.registers, &copy,
                          loan->first_frame + (index + 1) * PROCESSOR_FRAME_BYTES);
    processor->pack_frame(&frame, area->frames[index]);
}

static void pack_last_frame(const struct loan *loan, struct stack_area *area)
{
    const struct tracee *tracee = loan->tracee;
    struct signal_frame frame = {loan->target->sigreturn, tracee->registers, loan->signal_mask,
                                 loan->first_frame + offsetof(struct stack_area, vectors)};
    if (position_is_waiting(&tracee->position)) {
        uint8_t code[PROCESSOR_CODE_BYTES] = {0};
        target_read(loan->target, tracee->position.pc - sizeof code, code, sizeof code);
        processor->rewind(&frame.registers, code);
    }
    processor->pack_frame(&frame, area->frames[FRAME_FOR_PROGRAM]);
}

static bool write_area(const struct loan *loan)
{
    struct stack_area area = {.locals = loan->locals};
    memcpy(area.vectors, loan->vectors, loan->vector_bytes);
    pack_copying_frame(loan, &area, FRAME_FOR_ERRNO, errno_address(loan),
                       offsetof(struct stack_area, locals.error_number),
                       sizeof area.locals.error_number);
    pack_copying_frame(loan, &area, FRAME_FOR_DLERROR, dlerror_address(loan),
                       offsetof(struct stack_area, locals.dlerror_state),
                       sizeof area.locals.dlerror_state);
    pack_last_frame(loan, &area);
    return processor->pack_vectors(area.vectors) &&
           target_write(loan->target, loan->first_frame, &area, sizeof area);
}

static int save_state(struct loan *loan)
{
    struct thread_locals *locals = &loan->locals;
    loan->vector_bytes = sizeof loan->vectors;
    int result = tracee_get_set(loan->tracee, processor->vector_register_set, loan->vectors,
                                &loan->vector_bytes);
    if (result == 0)
        result = (int)tracee_request(loan->tracee, PTRACE_GETSIGMASK, sizeof loan->signal_mask,
                                     (uintptr_t)&loan->signal_mask);
    if (result < 0)
        return result;
    bool is_saved = loan->vector_bytes < sizeof loan->vectors &&
                    target_read(loan->target, errno_address(loan), &locals->error_number,
                                sizeof locals->error_number) &&
                    target_read(loan->target, dlerror_address(loan), &locals->dlerror_state,
                                sizeof locals->dlerror_state) &&
                    write_area(loan);
    return is_saved ? 0 : -EFAULT;
}

static void set_signal_mask(const struct loan *loan, uint64_t mask)
{
    tracee_request(loan->tracee, PTRACE_SETSIGMASK, sizeof mask, (uintptr_t)&mask);
}

/* The registers with which the thread would next run the chain. */
static struct registers homeward(const struct loan *loan)
{
    struct registers registers = loan->tracee->registers;
    processor->end_call(&registers, loan->target->sigreturn, loan->first_frame);
    return registers;
}

int loan_begin(struct loan *loan, const struct target *target, const struct tracee *tracee,
               uint64_t deadline_ns)
{
    uint64_t area = tracee->position.sp - processor->red_zone_bytes - sizeof(struct stack_area);
    area -= area % _Alignof(struct stack_area);
    *loan = (struct loan){.target = target,
                          .tracee = tracee,
                          .deadline_ns = deadline_ns,
                          .scratch = area + offsetof(struct stack_area, scratch),
                          .first_frame = area};
    struct registers registers = homeward(loan);
    int result = save_state(loan);
    if (result == 0)
        result = tracee_put_registers(tracee, &registers);
    if (result < 0)
        return result;
    set_signal_mask(loan, blocked_signals);
    /* dlopen would free a message that the program has yet to read. */
    target_write(target, dlerror_address(loan), &(uint64_t){0}, sizeof(uint64_t));
    return 0;
}

/* Brings the thread from the entry or exit of a system call to the kind of stop at which it was
 * borrowed. A call cannot be left out, as seccomp would object, so getpid takes its place. */
static int park(const struct loan *loan)
{
    struct registers registers = homeward(loan);
    struct stop stop;
    processor->set_syscall(&registers, SYS_getpid);
    tracee_put_registers(loan->tracee, &registers);
    tracee_advance(loan->tracee, 0);
    /* However late it is, it takes no more than being scheduled. */
    return tracee_wait(loan->tracee, UINT64_MAX, &stop);
}

enum progress { CALL_GOES_ON, CALL_HAS_RETURNED, CALL_WAS_INTERRUPTED };

static enum progress follow_syscall(struct loan *loan)
{
    struct __ptrace_syscall_info info = {0};
    struct registers registers = homeward(loan);
    tracee_request(loan->tracee, PTRACE_GET_SYSCALL_INFO, sizeof info, (uintptr_t)&info);
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY && info.entry.nr == SYS_rt_sigreturn &&
        info.stack_pointer == processor->locate(&registers).sp)
        return CALL_HAS_RETURNED;
    if (info.op != PTRACE_SYSCALL_INFO_EXIT)
        return CALL_GOES_ON;
    loan->last_syscall_result = info.exit.rval;
    return info.exit.rval == RESTART_IF_ALLOWED ? CALL_WAS_INTERRUPTED : CALL_GOES_ON;
}

static int wait_patiently(const struct loan *loan, bool may_abandon, struct stop *stop)
{
    if (may_abandon) {
        int result = tracee_wait(loan->tracee, clock_ns(CLOCK_MONOTONIC) + LOCK_PATIENCE_NS, stop);
        if (result != -ETIMEDOUT)
            return result;
        tracee_request(loan->tracee, PTRACE_INTERRUPT, 0, 0);
    }
    return tracee_wait(loan->tracee, loan->deadline_ns, stop);
}

static int run_call(struct loan *loan, const struct call *call, bool may_abandon)
{
    struct registers registers = loan->tracee->registers;
    processor->start_call(&registers, call, loan->first_frame);
    tracee_put_registers(loan->tracee, &registers);
    for (struct stop stop = {.kind = STOP_INTERRUPTED};;) {
        tracee_request(loan->tracee, stop.kind == STOP_SUSPENDED ? PTRACE_LISTEN : PTRACE_SYSCALL,
                       0, stop.signal);
        int result = wait_patiently(loan, may_abandon, &stop);
        if (result < 0)
            return result;
        enum progress progress = stop.kind == STOP_AT_SYSCALL ? follow_syscall(loan) : CALL_GOES_ON;
        if (progress == CALL_HAS_RETURNED)
            return park(loan);
        if (progress == CALL_WAS_INTERRUPTED && may_abandon) {
            result = park(loan);
            return result < 0 ? result : -EWOULDBLOCK;
        }
    }
}

int loan_call(struct loan *loan, struct call call)
{
    if (!loan->failure)
        loan->failure = run_call(loan, &call, false);
    return loan->failure;
}

int loan_try_call(struct loan *loan, struct call call)
{
    int result = loan->failure ? loan->failure : run_call(loan, &call, true);
    loan->failure = result == -EWOULDBLOCK ? 0 : result;
    return result;
}

/* The registers come last: until then the chain would still do the rest. */
void loan_return(const struct loan *loan)
{
    const struct thread_locals *locals = &loan->locals;
    if (loan->failure)
        return;
    target_write(loan->target, errno_address(loan), &locals->error_number,
                 sizeof locals->error_number);
    target_write(loan->target, dlerror_address(loan), &locals->dlerror_state,
                 sizeof locals->dlerror_state);
    if (tracee_put_set(loan->tracee, processor->vector_register_set, loan->vectors,
                       loan->vector_bytes) < 0)
        return;
    set_signal_mask(loan, loan->signal_mask);
    tracee_put_registers(loan->tracee, &loan->tracee->registers);
}
