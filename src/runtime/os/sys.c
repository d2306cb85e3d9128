#include "runtime/os/sys.h"

#include "runtime/os/atomic.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static bool expects_sandbox;

size_t sys_page_bytes(void)
{
    return (size_t)getpagesize();
}

void sys_note_sandbox(void)
{
    STORE(expects_sandbox, true);
}

bool sys_expects_sandbox(void)
{
    return LOAD(expects_sandbox);
}

int sys_open(const char *path, int flags)
{
    return (int)SYS_CALL(openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, 0600);
}

void sys_close(int fd)
{
    SYS_CALL(close, fd);
}

long sys_read_file(const char *path, char *buffer, size_t capacity)
{
    buffer[0] = '\0';
    int fd = sys_open(path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return fd;
    size_t length = 0;
    long count;
    while ((count = SYS_CALL(read, fd, buffer + length, capacity - 1 - length)) > 0)
        length += (size_t)count;
    sys_close(fd);
    buffer[length] = '\0';
    return count < 0 ? count : (long)length;
}

int sys_read_fd_lines(int fd, char *buffer, size_t capacity, line_visitor *visit, void *context)
{
    char input[512] = {0};
    size_t length = 0;
    long count;
    while ((count = SYS_CALL(read, fd, input, sizeof input)) > 0) {
        for (long i = 0; i < count; i++) {
            buffer[length] = input[i];
            if (input[i] != '\n') {
                length += length + 1 < capacity;
                continue;
            }
            buffer[length] = '\0';
            length = 0;
            if (!visit(context, buffer))
                return 0;
        }
    }
    return (int)count;
}

int sys_read_lines(const char *path, char *buffer, size_t capacity, line_visitor *visit,
                   void *context)
{
    int fd = sys_open(path, O_RDONLY);
    if (fd < 0)
        return fd;
    int result = sys_read_fd_lines(fd, buffer, capacity, visit, context);
    sys_close(fd);
    return result;
}

long sys_read_link(const char *path, char *buffer, size_t capacity)
{
    long length = SYS_CALL(readlinkat, AT_FDCWD, path, buffer, capacity - 1);
    buffer[length < 0 ? 0 : length] = '\0';
    return length;
}

static struct file_identity identify(int fd, const char *path, int flags)
{
    struct stat status = {0};
    SYS_CALL(newfstatat, fd, path, &status, flags);
    return (struct file_identity){status.st_dev, status.st_ino};
}

struct file_identity sys_identify_fd(int fd)
{
    return identify(fd, "", AT_EMPTY_PATH);
}

struct file_identity sys_identify_path(const char *path)
{
    return identify(AT_FDCWD, path, 0);
}

uint64_t sys_limit(int resource)
{
    struct rlimit limit = {0};
    SYS_CALL(prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

/* rt_sigprocmask reads the new mask before it rejects an invalid operation, so EINVAL means that
 * the address was readable. A null address is not read, and gives success instead. */
bool sys_is_readable(uintptr_t address)
{
    const int no_such_operation = -1;
    return SYS_CALL(rt_sigprocmask, no_such_operation, address, NULL, sizeof(uint64_t)) == -EINVAL;
}

/* The kernel kills a process that has blocked the signal of its own fault or seccomp trap. */
#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))
static const uint64_t blockable_signals =
    ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP));

uint64_t sys_block_signals(void)
{
    uint64_t mask = UINT64_MAX; /* Marks failure: no real mask holds SIGKILL. */
    SYS_CALL(rt_sigprocmask, SIG_BLOCK, &blockable_signals, &mask, sizeof mask);
    return mask;
}

void sys_restore_signals(uint64_t mask)
{
    if (mask != UINT64_MAX)
        SYS_CALL(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

/* This goes through libc, which reads most clocks from the vDSO without a system call. */
uint64_t sys_clock_ns(int clock)
{
    struct timespec now = {0};
    int host_errno = errno;
    clock_gettime(clock, &now);
    errno = host_errno;
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t sys_random(void)
{
    return sys_clock_ns(CLOCK_REALTIME) * 0x9e3779b97f4a7c15 ^ (uint64_t)SYS_CALL(gettid) << 32;
}
