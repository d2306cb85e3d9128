#include "analyzer/process/attach/safe_point.h"

#include "analyzer/process/procfs/procfs.h"
#include "analyzer/util/files.h"
#include "shared/heap/glibc.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { MOST_FRAMES = 10000, NEEDED_STACK_BYTES = 48 << 10, MALLOC_CODE_BYTES = 32 << 10 };

static const char in_locked_code[] = "inside the allocator, the loader or another part of libc";
static const char in_handler[] = "in a signal handler";
static const char on_unknown_stack[] = "on a stack that cannot be unwound";
static const char on_small_stack[] = "on a stack that is too small, or of unknown size";

static bool is_output(long syscall)
{
    return syscall == SYS_write || syscall == SYS_writev || syscall == SYS_sendto ||
           syscall == SYS_sendmsg || syscall == SYS_sendmmsg || syscall == SYS_sendfile;
}

bool safe_point_is_in_transfer(pid_t tid)
{
    char path[32], line[256] = "";
    snprintf(path, sizeof path, "/proc/%d/syscall", tid);
    files_read_start(path, line, sizeof line);
    char *cursor;
    long syscall = strtol(line, &cursor, 10);
    uint64_t arguments[4];
    for (size_t i = 0; i < sizeof arguments / sizeof *arguments; i++)
        arguments[i] = strtoull(cursor, &cursor, 16);
    return is_output(syscall) || (syscall == SYS_recvfrom && arguments[3] & MSG_WAITALL) ||
           (syscall == SYS_recvmsg && arguments[2] & MSG_WAITALL);
}

enum thread_activity safe_point_observe(pid_t tid)
{
    struct procfs_status status;
    struct error ignored;
    if (procfs_read_status(tid, &status, &ignored) < 0 || strchr("DZ", status.state) ||
        (status.state == 'S' && safe_point_is_in_transfer(tid)))
        return ACTIVITY_NOT_TO_BE_DISTURBED;
    return status.state == 'R' ? ACTIVITY_RUNNING : ACTIVITY_WAITING;
}

static bool has_unwind_data(const struct target *target, uint64_t address)
{
    Dwarf_Addr bias;
    Dwarf_Frame *rules = NULL;
    Dwarf_CFI *table = dwfl_module_eh_cfi(dwfl_addrmodule(target->modules, address), &bias);
    bool is_found = table && dwarf_cfi_addrframe(table, address - bias, &rules) == 0;
    free(rules);
    return is_found;
}

struct walk {
    const struct target *target;
    const char *objection;
    unsigned frame_count, libc_frames;
    unsigned inner_libc_frames; /* Consecutive ones, from the innermost frame. */
    unsigned outer_libc_frames; /* Consecutive ones, up to the latest frame. */
    uint64_t libc_entry;        /* The address in the last of the inner libc frames. */
    uint64_t first_return_address;
    bool has_reached_main;
};

static int visit_frame(Dwfl_Frame *frame, void *context)
{
    struct walk *walk = context;
    const struct target *target = walk->target;
    Dwarf_Addr pc;
    if (!dwfl_frame_pc(frame, &pc, NULL))
        return DWARF_CB_ABORT;
    uint64_t instruction = walk->frame_count++ ? pc - 1 : pc;
    bool is_in_libc = code_range_holds(target->libc, instruction) ||
                      code_range_holds(target->libpthread, instruction);
    if (pc == target->sigreturn || (pc && pc == target->libpthread_sigreturn))
        walk->objection = in_handler;
    else if (target_forbids(target, instruction))
        walk->objection = in_locked_code;
    else if (is_in_libc && !has_unwind_data(target, instruction))
        walk->objection = on_unknown_stack; /* The base of a coroutine; libdw would guess on. */
    walk->libc_frames += is_in_libc;
    walk->outer_libc_frames = is_in_libc ? walk->outer_libc_frames + 1 : 0;
    if (walk->outer_libc_frames == walk->frame_count) {
        walk->inner_libc_frames = walk->frame_count;
        walk->libc_entry = instruction;
    }
    if (walk->frame_count == 2)
        walk->first_return_address = pc;
    walk->has_reached_main = code_range_holds(target->functions[LIBC_START_MAIN], instruction);
    return walk->objection || walk->has_reached_main || walk->frame_count == MOST_FRAMES
               ? DWARF_CB_ABORT
               : DWARF_CB_OK;
}

/* A function without a frame holds no lock. The allocator's functions are an exception, because
 * they may be changing the thread's cache. They are recognized by lying near malloc. */
static bool is_in_leaf(const struct walk *walk, const struct position *position)
{
    uint64_t top;
    uint64_t allocator = walk->target->functions[LIBC_MALLOC].start;
    return walk->inner_libc_frames == 1 && position->syscall < 0 &&
           position->pc - (allocator - MALLOC_CODE_BYTES) > 2 * MALLOC_CODE_BYTES &&
           target_read(walk->target, position->sp, &top, sizeof top) &&
           top == walk->first_return_address;
}

/* libc's internal functions have no names. So a thread in libc must be waiting, or passing data, or
 * in a leaf such as memcpy. libc's own locks wait with FUTEX_WAIT, unlike conditions and joins.
 * Those do so too in a separate libpthread, which holds no lock of its own while it waits. */
static bool is_harmless_in_libc(const struct walk *walk, const struct position *position)
{
    const struct code_range *functions = walk->target->functions;
    if (position->syscall == SYS_futex &&
        (position->second_argument & FUTEX_CMD_MASK) == FUTEX_WAIT)
        return code_range_holds(functions[LIBC_MUTEX_LOCK], walk->libc_entry) ||
               code_range_holds(walk->target->libpthread, walk->libc_entry) ||
               code_range_holds(functions[LIBC_SYSCALL], walk->libc_entry);
    return position_is_waiting(position) || is_output(position->syscall) ||
           position->syscall == SYS_sched_yield || position->syscall == SYS_recvfrom ||
           position->syscall == SYS_clock_nanosleep || is_in_leaf(walk, position);
}

static const char *judge_frames(struct target *target, const struct tracee *tracee)
{
    struct walk walk = {.target = target};
    int result = dwfl_getthread_frames(target->modules, tracee->tid, visit_frame, &walk);
    if (!walk.objection && walk.inner_libc_frames && !is_harmless_in_libc(&walk, &tracee->position))
        return in_locked_code;
    /* A thread starts with two frames of libc. */
    if (walk.objection || walk.has_reached_main || (result == 0 && walk.outer_libc_frames >= 2))
        return walk.objection;
    /* The program's own code has no unwind data, but it did ask to wait. */
    bool is_idle = walk.frame_count > walk.libc_frames &&
                   walk.libc_frames == walk.inner_libc_frames &&
                   position_is_waiting(&tracee->position);
    return is_idle ? NULL : on_unknown_stack;
}

static bool read_words(void *target, uintptr_t address, uint64_t *words, size_t count)
{
    return target_read(target, address, words, count * sizeof *words);
}

/* The block starts with a guard. That is a mapping of its own, or since glibc 2.42 a part of the
 * stack's mapping that cannot be read. */
static bool has_room_in_block(struct target *target, const struct position *position,
                              uint64_t mapping_start)
{
    uintptr_t start, end;
    uint64_t word, lowest = position->sp - NEEDED_STACK_BYTES;
    return glibc_find_stack(&(struct word_reader){read_words, target}, position->thread_pointer,
                            &start, &end) &&
           position->sp < position->thread_pointer && lowest >= start && lowest >= mapping_start &&
           target_read(target, lowest, &word, sizeof word);
}

/* The first thread's stack grows. Another's lies in a block of which libc knows the bounds. */
bool safe_point_has_room(struct target *target, const struct tracee *tracee)
{
    const struct position *position = &tracee->position;
    struct procfs_maps maps;
    struct procfs_mapping mapping;
    struct error ignored;
    if (procfs_maps_open(&maps, tracee->tid, &ignored) < 0)
        return false;
    bool is_found = false;
    while (!is_found && procfs_maps_next(&maps, &mapping))
        is_found = position->sp >= mapping.start && position->sp < mapping.end;
    bool is_roomy = is_found && (strcmp(mapping.path, "[stack]") == 0 ||
                                 has_room_in_block(target, position, mapping.start));
    procfs_maps_close(&maps);
    return is_roomy;
}

const char *safe_point_objection(struct target *target, const struct tracee *tracee)
{
    if (target_forbids(target, tracee->position.pc))
        return in_locked_code;
    const char *objection =
        target_refresh(target) ? judge_frames(target, tracee) : on_unknown_stack;
    return objection || safe_point_has_room(target, tracee) ? objection : on_small_stack;
}
