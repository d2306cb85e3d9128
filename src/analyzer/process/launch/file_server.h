/* Makes profile files for the processes of a run that may not make their own, as after setuid or
 * chroot, gives them the plans for their modules, and passes on their requests for a scan.
 * shared/format/launch.h gives the protocol. */
#pragma once

#include "analyzer/patch/planner.h"
#include "analyzer/process/launch/destination.h"
#include "analyzer/util/array.h"

#include <sys/socket.h>
#include <sys/un.h>

/* The process that sent a request. */
struct file_client {
    int socket;
    struct sockaddr_un address;
    socklen_t address_bytes;
    pid_t pid; /* As the kernel says. */
};

/* It must see to it that the client gets a reply. */
typedef void scan_starter(void *context, struct file_client *client);

struct file_server {
    uint64_t run_id, token;
    int socket; /* Negative if there is none. The processes then record to memory. */
    const struct destination *destination;
    ARRAY(char *) paths;     /* Of the files that it made. */
    struct planner *planner; /* NULL: nothing is patched. */
    uint64_t scan_at_bytes;  /* 0: no scan is wanted. */
    bool discards_children;
    scan_starter *start_scan;
    void *scan_context;
};

/* Chooses the run's ID and token. Fails only if the system has no random numbers. */
int file_server_open(struct file_server *server, const struct destination *destination,
                     struct error *error);
/* Answers one request, if one is waiting. */
void file_server_answer(struct file_server *server);
/* Lets a process that has asked for a scan go on. */
void file_server_reply(struct file_client *client);
/* Removes the files that their processes could not use, as on a full disk. */
void file_server_close(struct file_server *server);
