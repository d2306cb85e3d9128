#include "analyzer/process/attach/injection.h"

#include "analyzer/util/clock.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <time.h>
#include <wchar.h>

#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))

enum { GLIBC_SETXID_SIGNAL = 33, LOCK_PATIENCE_NS = 50 * 1000 * 1000 };

/* Blocking a fault's signal would reset the program's handler for it. And a thread that calls
 * setuid waits for all others to take its signal, with a lock held that dlopen needs. */
static const uint64_t blocked_signals =
    ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP) |
      SIGNAL_BIT(GLIBC_SETXID_SIGNAL));

enum { FRAME_FOR_ERRNO, FRAME_FOR_DLERROR, FRAME_FOR_PROGRAM, FRAME_COUNT };

/* What goes on the thread's stack, below its red zone. Calls run below the first frame. */
struct stack_area {
    uint8_t frames[FRAME_COUNT][PROCESSOR_FRAME_BYTES];
    struct thread_locals locals;
    uint8_t scratch[INJECTION_SCRATCH_BYTES];
    _Alignas(64) uint8_t vectors[PROCESSOR_VECTOR_BYTES];
};

static uint64_t errno_address(const struct injection *injection)
{
    return injection->tracee->position.thread_pointer + injection->target->errno_offset;
}

/* Where libc has no such variable, a word of the stack area is used instead. */
static uint64_t dlerror_address(const struct injection *injection)
{
    if (!injection->target->dlerror_offset)
        return injection->first_frame + offsetof(struct stack_area, locals.dlerror_state);
    return injection->tracee->position.thread_pointer + injection->target->dlerror_offset;
}

/* Packs a frame that copies a saved value back, and then returns into the next frame. It calls
 * wmemcpy, because memcpy's symbol is that of a resolver. */
static void pack_copying_frame(const struct injection *injection, struct stack_area *area,
                               size_t index, uint64_t to, size_t from_offset, size_t bytes)
{
    struct signal_frame frame = {injection->target->sigreturn, injection->tracee->registers,
                                 blocked_signals, .vectors = 0};
    struct injected_call copy = {
        injection->target->functions[LIBC_WMEMCPY].start,
        {to, injection->first_frame + from_offset, bytes / sizeof(wchar_t)}};
    processor->start_call(&frame.registers, &copy,
                          injection->first_frame + (index + 1) * PROCESSOR_FRAME_BYTES);
    processor->pack_frame(&frame, area->frames[index]);
}

static void pack_last_frame(const struct injection *injection, struct stack_area *area)
{
    const struct tracee *tracee = injection->tracee;
    struct signal_frame frame = {injection->target->sigreturn, tracee->registers,
                                 injection->signal_mask,
                                 injection->first_frame + offsetof(struct stack_area, vectors)};
    if (position_is_waiting(&tracee->position)) {
        uint8_t code[PROCESSOR_CODE_BYTES] = {0};
        target_read(injection->target, tracee->position.pc - sizeof code, code, sizeof code);
        processor->rewind(&frame.registers, code);
    }
    processor->pack_frame(&frame, area->frames[FRAME_FOR_PROGRAM]);
}

static bool write_area(const struct injection *injection)
{
    struct stack_area area = {.locals = injection->locals};
    memcpy(area.vectors, injection->vectors, injection->vector_bytes);
    pack_copying_frame(injection, &area, FRAME_FOR_ERRNO, errno_address(injection),
                       offsetof(struct stack_area, locals.error_number),
                       sizeof area.locals.error_number);
    pack_copying_frame(injection, &area, FRAME_FOR_DLERROR, dlerror_address(injection),
                       offsetof(struct stack_area, locals.dlerror_state),
                       sizeof area.locals.dlerror_state);
    pack_last_frame(injection, &area);
    return processor->pack_vectors(area.vectors) &&
           target_write(injection->target, injection->first_frame, &area, sizeof area);
}

static int save_state(struct injection *injection)
{
    struct thread_locals *locals = &injection->locals;
    injection->vector_bytes = sizeof injection->vectors;
    int result = tracee_get_set(injection->tracee, processor->vector_register_set,
                                injection->vectors, &injection->vector_bytes);
    if (result == 0)
        result =
            (int)tracee_request(injection->tracee, PTRACE_GETSIGMASK, sizeof injection->signal_mask,
                                (uintptr_t)&injection->signal_mask);
    if (result < 0)
        return result;
    bool is_saved = injection->vector_bytes < sizeof injection->vectors &&
                    target_read(injection->target, errno_address(injection), &locals->error_number,
                                sizeof locals->error_number) &&
                    target_read(injection->target, dlerror_address(injection),
                                &locals->dlerror_state, sizeof locals->dlerror_state) &&
                    write_area(injection);
    return is_saved ? 0 : -EFAULT;
}

static void set_signal_mask(const struct injection *injection, uint64_t mask)
{
    tracee_request(injection->tracee, PTRACE_SETSIGMASK, sizeof mask, (uintptr_t)&mask);
}

/* The registers just after a call has returned, when the thread is about to run the frames. */
static struct registers registers_after_call(const struct injection *injection)
{
    struct registers registers = injection->tracee->registers;
    processor->end_call(&registers, injection->target->sigreturn, injection->first_frame);
    return registers;
}

int injection_begin(struct injection *injection, const struct target *target,
                    const struct tracee *tracee, uint64_t deadline_ns)
{
    uint64_t area = tracee->position.sp - processor->red_zone_bytes - sizeof(struct stack_area);
    area -= area % _Alignof(struct stack_area);
    *injection = (struct injection){.target = target,
                                    .tracee = tracee,
                                    .deadline_ns = deadline_ns,
                                    .scratch = area + offsetof(struct stack_area, scratch),
                                    .first_frame = area};
    struct registers registers = registers_after_call(injection);
    int result = save_state(injection);
    if (result == 0)
        result = tracee_put_registers(tracee, &registers);
    if (result < 0)
        return result;
    set_signal_mask(injection, blocked_signals);
    /* dlopen would free a message that the program has yet to read. */
    target_write(target, dlerror_address(injection), &(uint64_t){0}, sizeof(uint64_t));
    return 0;
}

/* Brings the thread from the entry or exit of a system call to the kind of stop at which it was
 * seized. A seccomp filter may kill for a skipped call, so getpid takes the place of the call. */
static int leave_syscall(const struct injection *injection)
{
    struct registers registers = registers_after_call(injection);
    struct stop stop;
    processor->set_syscall(&registers, SYS_getpid);
    tracee_put_registers(injection->tracee, &registers);
    tracee_advance(injection->tracee, 0);
    /* There is no deadline, because the thread only has to be scheduled once. */
    return tracee_wait(injection->tracee, UINT64_MAX, &stop);
}

enum progress { CALL_GOES_ON, CALL_HAS_RETURNED, CALL_WAS_INTERRUPTED };

/* This sees the entry and then the exit of each call, so the exit's result is the one that stays.
 */
static enum progress follow_syscall(struct injection *injection)
{
    struct registers returned = registers_after_call(injection), registers = {0};
    tracee_get_set(injection->tracee, NT_PRSTATUS, &registers, &(size_t){sizeof registers});
    struct position position = processor->locate(&registers);
    if (position.syscall == SYS_rt_sigreturn && position.sp == processor->locate(&returned).sp)
        return CALL_HAS_RETURNED;
    injection->last_syscall_result = position.result;
    return position.result == RESTART_IF_ALLOWED ? CALL_WAS_INTERRUPTED : CALL_GOES_ON;
}

static int wait_patiently(const struct injection *injection, bool may_abandon, struct stop *stop)
{
    if (may_abandon) {
        int result =
            tracee_wait(injection->tracee, clock_ns(CLOCK_MONOTONIC) + LOCK_PATIENCE_NS, stop);
        if (result != -ETIMEDOUT)
            return result;
        tracee_request(injection->tracee, PTRACE_INTERRUPT, 0, 0);
    }
    return tracee_wait(injection->tracee, injection->deadline_ns, stop);
}

static int run_call(struct injection *injection, const struct injected_call *call, bool may_abandon)
{
    struct registers registers = injection->tracee->registers;
    processor->start_call(&registers, call, injection->first_frame);
    tracee_put_registers(injection->tracee, &registers);
    for (struct stop stop = {.kind = STOP_INTERRUPTED};;) {
        tracee_request(injection->tracee,
                       stop.kind == STOP_SUSPENDED ? PTRACE_LISTEN : PTRACE_SYSCALL, 0,
                       stop.signal);
        int result = wait_patiently(injection, may_abandon, &stop);
        if (result < 0)
            return result;
        enum progress progress =
            stop.kind == STOP_AT_SYSCALL ? follow_syscall(injection) : CALL_GOES_ON;
        if (progress == CALL_HAS_RETURNED)
            return leave_syscall(injection);
        if (progress == CALL_WAS_INTERRUPTED && may_abandon) {
            result = leave_syscall(injection);
            return result < 0 ? result : -EWOULDBLOCK;
        }
    }
}

int injection_call(struct injection *injection, struct injected_call call)
{
    if (!injection->failure)
        injection->failure = run_call(injection, &call, false);
    return injection->failure;
}

int injection_try_call(struct injection *injection, struct injected_call call)
{
    int result = injection->failure ? injection->failure : run_call(injection, &call, true);
    injection->failure = result == -EWOULDBLOCK ? 0 : result;
    return result;
}

/* The registers are restored last. If the tracer dies before that, the frames restore everything.
 */
void injection_end(const struct injection *injection)
{
    const struct thread_locals *locals = &injection->locals;
    if (injection->failure)
        return;
    target_write(injection->target, errno_address(injection), &locals->error_number,
                 sizeof locals->error_number);
    target_write(injection->target, dlerror_address(injection), &locals->dlerror_state,
                 sizeof locals->dlerror_state);
    if (tracee_put_set(injection->tracee, processor->vector_register_set, injection->vectors,
                       injection->vector_bytes) < 0)
        return;
    set_signal_mask(injection, injection->signal_mask);
    tracee_put_registers(injection->tracee, &injection->tracee->registers);
}
