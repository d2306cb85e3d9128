/* Reads a profile in either state, also while its process writes to it. The file is not trusted.
 * This is the folder's only public header. The folder uses profile/columns and profile/model.
 *
 * Each function returns 0, or a negative errno value with a sentence that names the file:
 *   -ENODATA  the file is empty, or its process has not written the header yet
 *   -EINVAL   it is no profile, or no regular file
 *   -EBADMSG  it is cut or damaged
 *   -ENOTSUP  its format is newer than this reader
 *   -EFBIG    it is beyond the limits in analyzer/profile/model/limits.h
 * or whatever the system said. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/util/error.h"

/* The caller frees *profile with profile_free. An unfinished profile has no names yet: see
 * analyzer/symbols/resolve/symbolizer.h. */
int profile_read(const char *path, struct profile **profile, struct error *error);

/* `name` stands for the file in messages. The descriptor stays open, and keeps its offset and any
 * lock that it holds. */
int profile_read_descriptor(int descriptor, const char *name, struct profile **profile,
                            struct error *error);

enum { PROFILE_PEEK_PROGRAM_BYTES = 256 };

/* What the first bytes of a file tell. */
struct profile_peek {
    uint64_t run_id;
    uint32_t pid, parent_pid;
    uint32_t pid_namespace, parent_namespace;
    uint64_t start_unix_ns, start_monotonic_ns, duration_ns, process_identity, boot_identity;
    enum format_mode mode;
    enum format_state state; /* KILLED if it says RUNNING and its process is gone. */
    uint32_t flags, gaps;
    int exit_code;      /* 0 if it is unknown. */
    int64_t peak_bytes; /* In an unfinished file, the true peak may be a batch higher. */
    bool has_untracked_children;
    bool finished;
    bool locked; /* A process still writes to it, so it must not be finished. */
    char program[PROFILE_PEEK_PROGRAM_BYTES];
};

/* Whether it is a copy that was taken while the process ran on. */
static inline bool profile_peek_is_snapshot(const struct profile_peek *peek)
{
    return peek->flags & FORMAT_SNAPSHOT ||
           (peek->finished && peek->state == FORMAT_STATE_RUNNING &&
            !(peek->flags & FORMAT_DETACHED));
}

/* Costs a few small reads, whatever the size of the profile. */
int profile_peek(const char *path, struct profile_peek *peek, struct error *error);
int profile_peek_descriptor(int descriptor, const char *name, struct profile_peek *peek,
                            struct error *error);
