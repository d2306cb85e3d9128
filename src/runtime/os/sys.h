/* This folder is the runtime's access to the kernel and the processor: system calls, atomics,
 * locks, private memory and messages. It may use only src/shared.
 *
 * The calls here bypass libc, so they leave errno alone, are no cancellation points, and are
 * invisible to other interposers. Failure is -errno. Any call may fail because the host's seccomp
 * filter forbids it: see runtime/os/sandbox.h. */
#pragma once

#include "runtime/os/atomic.h"
#include "runtime/os/sandbox.h"
#include "shared/base/file_identity.h"
#include "shared/base/lines.h"

#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>

#define SYS_CALL(name, ...) SYS_CALL_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_CALL_PADDED(number, a, b, c, d, e, f, ...)                                             \
    sandbox_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

size_t sys_page_bytes(void);

static inline uintptr_t sys_page_of(uintptr_t address)
{
    return address & ~(sys_page_bytes() - 1);
}

static inline size_t sys_round_to_pages(size_t bytes)
{
    size_t page_bytes = sys_page_bytes();
    return (bytes + page_bytes - 1) & ~(page_bytes - 1);
}

/* /proc/self shows no memory once the first thread has ended, but it is quicker to look up. */
#define OWN_PROC_FILE(name) (is_single_threaded() ? "/proc/self/" name : "/proc/thread-self/" name)

/* Always with O_CLOEXEC. A new file gets mode 0600. */
int sys_open(const char *path, int flags);
void sys_close(int fd);

/* Reads up to capacity - 1 bytes, and ends them with NUL. Returns their number. */
long sys_read_file(const char *path, char *buffer, size_t capacity);
/* The same for the target of a symbolic link. */
long sys_read_link(const char *path, char *buffer, size_t capacity);

line_reader sys_read_lines;
/* The same for a file that is open already. */
int sys_read_fd_lines(int fd, char *buffer, size_t capacity, line_visitor *visit, void *context);

struct file_identity sys_identify_fd(int fd);
struct file_identity sys_identify_path(const char *path);

/* The soft limit, such as RLIMIT_FSIZE; 0 if the call failed. */
uint64_t sys_limit(int resource);

/* Whether the eight bytes at an address are known to be readable without a fault. */
bool sys_is_readable(uintptr_t address);

/* Whether the aligned word at an address can be written without a fault. */
bool sys_is_writable(uintptr_t address);

/* Faults in pages that hold only zeros, for writing. Gives -EFAULT where a write would raise
 * SIGBUS. */
int sys_populate(void *start, size_t bytes);

/* Returns the old mask, for sys_restore_signals. */
uint64_t sys_block_signals(void);
void sys_restore_signals(uint64_t mask);

/* Gives sys_clock_ns the vDSO's clock_gettime. With NULL, it asks libc. */
typedef int sys_clock_reader(clockid_t clock, struct timespec *time);
void sys_use_clock(sys_clock_reader *reader);

uint64_t sys_clock_ns(int clock);
/* The same for CLOCK_MONOTONIC_COARSE, in fewer instructions. */
uint64_t sys_coarse_clock_ns(void);
/* A number that is not secret, but different in each process and call. */
uint64_t sys_random(void);
