#include "cli/terminal/interrupt.h"

#include "analyzer/util/clock.h"

#include <poll.h>
#include <signal.h>
#include <time.h>

/* timeout(1) signals a command twice in a row, and that is one request. */
enum { SECOND_NS = 1000000000, REPEAT_NS = SECOND_NS / 2 };

static volatile sig_atomic_t requested;
static uint64_t first_request_ns;

static void on_signal(int number)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!requested) {
        first_request_ns = now_ns;
        requested = 1;
    } else if (now_ns - first_request_ns > REPEAT_NS) {
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise(number);
    }
}

void interrupt_catch(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, hangup;
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 &&
        hangup.sa_handler != SIG_IGN) /* nohup ignores it. */
        sigaction(SIGHUP, &action, NULL);
}

bool interrupt_was_requested(void)
{
    return requested;
}

bool interrupt_sleep_until(uint64_t deadline_ns)
{
    /* Blocked, so that no request can slip in between the test and the sleep. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (uint64_t now_ns; !requested && (now_ns = clock_ns(CLOCK_MONOTONIC)) < deadline_ns;) {
        uint64_t left_ns = deadline_ns - now_ns;
        struct timespec left = {(time_t)(left_ns / SECOND_NS), (long)(left_ns % SECOND_NS)};
        ppoll(NULL, 0, &left, &before);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !requested;
}
