/* Tells a signal that was sent to the whole process group from one sent to this process alone.
 *
 * `run` must pass on only the second kind: many servers take a repeated SIGTERM as "quit now". The
 * kernel does not say which it was, so an idle process, the probe, is in the group with all signals
 * blocked. A group's newer members are signalled first, so what reached the group is pending there
 * by the time that `run` looks. The process is a cat(1) that reads an empty pipe: a fork of
 * heaptally would also be hit by whoever signals heaptally by name, and that signal would then be
 * lost. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct signal_probe {
    pid_t pid; /* 0 if the probe could not be started; it then reports no signals. */
    int pipe;
};

/* The caller has blocked all signals, and descriptors 0 to 2 are open. */
void signal_probe_start(struct signal_probe *probe);
/* The signals that reached the group since the last call, each as the bit 1 << (number - 1). */
uint64_t signal_probe_take_signals(struct signal_probe *probe);
void signal_probe_stop(struct signal_probe *probe);
/* Use this instead of stopping a probe that has ended and that the caller has waited for. */
void signal_probe_forget(struct signal_probe *probe);
