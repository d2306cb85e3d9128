/* Starts `run`'s command and stands in for it, so that neither it nor the caller of `run` notices
 * the process in between. All of this changes the state of the whole process. */
#pragma once

#include "analyzer/process/launch/file_server.h"

#include <signal.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    int signals; /* A signalfd. */
    /* As this process inherited them, and as the command gets them. */
    sigset_t inherited_mask;
    struct sigaction inherited_sigchld;
};

/* Blocks every signal, and keeps later descriptors off 0 to 2. Call it before opening anything. */
int child_prepare(struct child *child, struct error *error);

/* Returns once the command runs. If exec fails, *exec_code is its errno value, and otherwise 0. */
int child_start(struct child *child, char *const *command, const struct file_server *server,
                int *exec_code, struct error *error);

/* Passes signals on and answers the server's requests, until the command ends. Returns the status
 * that wait() gave. Signals stay blocked. */
int child_wait(struct child *child, struct file_server *server);
