/* What `heaptally attach` and its agent, the library that it loads into a process, agree on.
 *
 * The command holds a *lease* for as long as it wants the process tracked: a robust, shared
 * pthread_mutex_t at the start of a file that both have mapped. The agent stops once that mutex has
 * no owner, which the kernel sees to if the command is killed. */
#pragma once

#include "heaptally.h"
#include "shared/base/file_identity.h"
#include "shared/format/patch_plan.h"

#define ATTACH_AGENT_NAME "libheaptally-attach.so"
#define ATTACH_ENTRY_NAME "heaptally_agent_serve"

/* An agent is never unloaded, so a later release of the command may meet it. */
enum { ATTACH_VERSION = 1 };

enum attach_action {
    ATTACH_START = 1,
    ATTACH_CLEAN_UP, /* After the lease has ended: undoes the redirection. */
    /* These are for an attach that is under way, and use struct attach_patching. */
    ATTACH_FIND_PATCHING,
    ATTACH_BUILD_PATCHES,
    ATTACH_NOTE_PATCHES, /* Puts the outcome into the profile. */
};

enum attach_file { ATTACH_PROFILE, ATTACH_LEASE, ATTACH_FILE_COUNT };

enum attach_outcome {
    ATTACH_UNANSWERED = 0,
    ATTACH_DONE,
    ATTACH_OTHER_VERSION,
    ATTACH_NO_FILES,     /* Neither their paths nor the socket led to them. */
    ATTACH_LEASED,       /* To another command. */
    ATTACH_STILL_IN_USE, /* A thread has not yet left the previous tracker. */
    ATTACH_NOT_WRITABLE, /* A module's tables could not be changed. */
    ATTACH_FAILED,
};

/* One bit for each system call number. */
enum { ATTACH_CALL_NUMBERS = 512 };
struct attach_calls {
    uint8_t bits[ATTACH_CALL_NUMBERS / 8];
};

struct attach_request {
    /* These three keep their places in every version. */
    uint32_t version;
    uint32_t outcome;
    int32_t error_code;

    uint32_t action;
    /* A socket pair of the process, which the agent closes; or -1. One datagram on the second
     * carries the files. Without it, the agent opens their paths. */
    int32_t sockets[2];
    struct {
        char path[48];
        struct file_identity identity;
    } files[ATTACH_FILE_COUNT];
    heaptally_options options;
    struct attach_calls harmful_calls; /* Those for which the process's filters might kill it. */
    uint64_t patching; /* The agent gives the address of its struct attach_patching. */
};

/* What the two exchange about the allocator inside one module. It is too large for a request. */
struct attach_patching {
    uint64_t code_address; /* Anywhere in the module's code. */
    struct patch_plan plan;
    uint32_t outcome; /* enum format_patch_outcome */
    uint32_t jump_count;
    struct patch_jump jumps[PATCH_MOST_PATCHES];
};
