#include "runtime/os/log.h"

#include "runtime/os/error_text.h"
#include "runtime/os/sys.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static struct file_identity standard_error;

void log_open(void)
{
    standard_error = sys_identify_fd(STDERR_FILENO);
}

static void discard_pending(int signal)
{
    const struct timespec no_wait = {0};
    uint64_t set = 1ULL << (signal - 1);
    SYS_CALL(rt_sigtimedwait, &set, NULL, &no_wait, sizeof set);
}

void log_write(const struct text *text)
{
    struct timespec no_wait = {0};
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    /* The first two calls keep a failed write from raising a signal in the host. */
    if (!sandbox_permits(SYS_rt_sigprocmask, NULL) || !sandbox_permits(SYS_rt_sigtimedwait, NULL) ||
        !file_identity_equals(standard_error, sys_identify_fd(STDERR_FILENO)) ||
        SYS_CALL(ppoll, &output, 1, &no_wait) < 0 || output.revents != POLLOUT)
        return;
    uint64_t mask = sys_block_signals();
    long result = SYS_CALL(write, STDERR_FILENO, text->data, text->length);
    if (result == -EPIPE)
        discard_pending(SIGPIPE);
    if (result == -EFBIG)
        discard_pending(SIGXFSZ);
    sys_restore_signals(mask);
}

void log_warning(const char *message, int error_code)
{
    char buffer[512];
    struct text line = text_in(buffer, sizeof buffer - 1);
    text_add(&line, LOG_PREFIX);
    text_add_printable(&line, message);
    if (error_code == SANDBOX_REFUSED) {
        text_add(&line, ": a seccomp filter forbids a system call that heaptally needs");
    } else if (error_code) {
        text_add(&line, ": ");
        error_text_add(&line, error_code);
    }
    line.capacity++; /* The byte that was kept for the newline. */
    text_add(&line, "\n");
    log_write(&line);
}
