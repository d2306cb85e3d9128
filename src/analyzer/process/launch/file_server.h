/* Makes profile files for the processes of a run that may not make their own, as after setuid or
 * chroot. shared/format/launch.h gives the protocol. */
#pragma once

#include "analyzer/process/launch/destination.h"
#include "analyzer/util/array.h"

struct file_server {
    uint64_t run_id, token;
    int socket; /* Negative if there is none. The processes then record to memory. */
    const struct destination *destination;
    ARRAY(char *) paths; /* Of the files that it made. */
};

/* Chooses the run's ID and token. Fails only if the system has no random numbers. */
int file_server_open(struct file_server *server, const struct destination *destination,
                     struct error *error);
/* Answers one request, if one is waiting. */
void file_server_answer(struct file_server *server);
/* Removes the files that their processes could not use, as on a full disk. */
void file_server_close(struct file_server *server);
