#include "runtime/os/sys.h"

#include "runtime/os/atomic.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

size_t sys_page_bytes(void)
{
    static size_t page_bytes;
    if (UNLIKELY(!LOAD(page_bytes)))
        STORE(page_bytes, (size_t)getpagesize());
    return LOAD(page_bytes);
}

int sys_open(const char *path, int flags)
{
    if (!SANDBOX_PERMITS(close, STDERR_FILENO + 1))
        return -SANDBOX_REFUSED;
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
        for (const char *at = input, *end = input + count; at < end;) {
            const char *newline = memchr(at, '\n', (size_t)(end - at));
            size_t bytes = MIN((size_t)((newline ? newline : end) - at), capacity - 1 - length);
            memcpy(buffer + length, at, bytes);
            length += bytes;
            if (!newline)
                break;
            buffer[length] = '\0';
            length = 0;
            at = newline + 1;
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
    const int no_such_operation = -1, unlikely_word = 0x5eedface;
    long result = SYS_CALL(rt_sigprocmask, no_such_operation, address, NULL, sizeof(uint64_t));
    if (result != -SANDBOX_REFUSED)
        return result == -EINVAL;
    /* Some filters check the operation. A wait reads its word too, and this one ends at once. */
    result = SYS_CALL(futex, address & -sizeof(uint32_t), FUTEX_WAIT_PRIVATE, unlikely_word,
                      &(struct timespec){0});
    if (result == -SANDBOX_REFUSED)
        sandbox_note_loss();
    return result == -EAGAIN || result == -ETIMEDOUT;
}

/* The kernel adds 0 to the word atomically, and finds nobody to wake. */
bool sys_is_writable(uintptr_t address)
{
    uint32_t unused = 0;
    return SYS_CALL(futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
                    FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 1)) >= 0;
}

/* Linux before 5.14, gVisor and some filters lack MADV_POPULATE_WRITE. Then the kernel is made to
 * write to each page, by asking it for the signal mask. */
int sys_populate(void *start, size_t bytes)
{
    long result = SYS_CALL(madvise, start, bytes, MADV_POPULATE_WRITE);
    if (result == 0 || result == -EFAULT)
        return (int)result;
    result = 0;
    for (size_t offset = 0; offset < bytes && result == 0; offset += sys_page_bytes()) {
        uint64_t *word = (uint64_t *)((char *)start + offset);
        result = SYS_CALL(rt_sigprocmask, SIG_SETMASK, NULL, word, sizeof *word);
        if (result == 0)
            STORE(*word, 0);
    }
    return (int)result;
}

/* The kernel kills a process that has blocked the signal of its own fault or seccomp trap. */
#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))
static const uint64_t blockable_signals =
    ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP));

/* No real mask holds these two signals, so their bits carry what sys_restore_signals must know. */
#define MASK_IS_UNCHANGED SIGNAL_BIT(SIGKILL)
#define MASK_ENDS_HOLD SIGNAL_BIT(SIGSTOP)

/* The sandbox is held meanwhile, or a new filter might forbid the call that unblocks them. */
uint64_t sys_block_signals(void)
{
    uint64_t mask = MASK_IS_UNCHANGED;
    bool is_outermost = sandbox_hold();
    if (SANDBOX_PERMITS(rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask))
        SYS_CALL(rt_sigprocmask, SIG_BLOCK, &blockable_signals, &mask, sizeof mask);
    return mask | (is_outermost ? MASK_ENDS_HOLD : 0);
}

void sys_restore_signals(uint64_t mask)
{
    if (!(mask & MASK_IS_UNCHANGED))
        SYS_CALL(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    sandbox_release(mask & MASK_ENDS_HOLD);
}

static sys_clock_reader *clock_reader;

void sys_use_clock(sys_clock_reader *reader)
{
    STORE(clock_reader, reader);
}

/* The vDSO reads most clocks without a system call. libc would use it too, but a preloaded library
 * such as libfaketime may stand in for libc. */
static ALWAYS_INLINE int64_t read_clock(int clock)
{
    struct timespec now = {0};
    int host_errno = errno;
    sys_clock_reader *reader = LOAD(clock_reader);
    (reader ? reader : clock_gettime)(clock, &now);
    errno = host_errno;
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static ALWAYS_INLINE bool has_vdso(void)
{
    static int answer; /* 0 until it is known. */
    if (!LOAD(answer))
        STORE(answer, getauxval(AT_SYSINFO_EHDR) ? 1 : -1);
    return LOAD(answer) > 0;
}

uint64_t sys_coarse_clock_ns(void)
{
    sys_clock_reader *reader = LOAD(clock_reader);
    struct timespec now;
    if (UNLIKELY(!reader || reader(CLOCK_MONOTONIC_COARSE, &now)))
        return sys_clock_ns(CLOCK_MONOTONIC_COARSE);
    return (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec);
}

/* The vDSO may make the system call for a fine clock, but never for a coarse one. So a coarse clock
 * stands in where the call is forbidden. It lags, and is kept from running backwards. */
uint64_t sys_clock_ns(int clock)
{
    static int64_t latest_monotonic_ns;
    if (clock == CLOCK_MONOTONIC_COARSE && has_vdso())
        return (uint64_t)read_clock(clock);
    int64_t now_ns = 0;
    bool is_outermost = sandbox_hold();
    if (SANDBOX_PERMITS(clock_gettime, clock, (long)&now_ns))
        now_ns = read_clock(clock);
    else if ((clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME) && has_vdso())
        now_ns =
            read_clock(clock == CLOCK_REALTIME ? CLOCK_REALTIME_COARSE : CLOCK_MONOTONIC_COARSE);
    sandbox_release(is_outermost);
    if (clock == CLOCK_MONOTONIC && !shared_raise(&latest_monotonic_ns, now_ns))
        now_ns = FETCH_ADD(latest_monotonic_ns, 1) + 1;
    return (uint64_t)now_ns;
}

uint64_t sys_random(void)
{
    return sys_clock_ns(CLOCK_REALTIME) * 0x9e3779b97f4a7c15 ^ (uint64_t)SYS_CALL(gettid) << 32;
}
