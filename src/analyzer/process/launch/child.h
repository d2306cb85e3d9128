/* process/launch is the work of `heaptally run`: it inspects and starts the command, decides where
 * the profiles go, and finishes them at the end. It may use the folders for reading processes and
 * for reading, naming and writing profiles.
 *
 * This file starts the command and relays signals to it, so that neither the command nor the caller
 * of `run` notices the process in between. It changes the signal state of the whole process. */
#pragma once

#include "analyzer/process/inspect/resident_watch.h"
#include "analyzer/process/launch/file_server.h"
#include "analyzer/process/launch/untracked.h"

#include <signal.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    struct launch_log launches;  /* The caller may open it before the start. */
    struct resident_watch watch; /* Readings from while the command ran. */
    int signals;                 /* A signalfd. */
    /* The signal state that this process inherited, which the command gets too. */
    sigset_t inherited_mask;
    struct sigaction inherited_sigchld;
};

/* Blocks every signal, and keeps later descriptors off 0 to 2. Call it before opening anything. */
int child_prepare(struct child *child, struct error *error);

/* Returns once the command runs. If exec fails, *exec_code is its errno value, and otherwise 0. */
int child_start(struct child *child, char *const *command, const struct file_server *server,
                int *exec_code, struct error *error);

/* Passes signals on, answers the server's requests and watches the resident memory,
 * until the command ends. Returns the status
 * that wait() gave. Signals stay blocked. */
int child_wait(struct child *child, struct file_server *server);
