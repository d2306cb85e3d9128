/* What `heaptally run` and the runtime in its command agree on.
 *
 * `run` passes the recording options in their variables, with HEAPTALLY_OUTPUT absolute: a file
 * name, or a directory for the default names. Every profile of the run lands in that directory and
 * carries the run's ID in its header, which is how `run` finds them. The runtime replaces no file
 * but the one that `run` names below. When the started process calls exec, the new program moves
 * the old one's profile from STEM.tally to STEM.PROGRAM.PID.tally and takes its place. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

/* "PID:RUN_ID:TOKEN:OLD", in decimal. PID is the started process; the next two are random, not 0.
 * OLD is the stamp of a file that the command's profile is to replace, or 0. The runtime does that
 * in one step, so that the name always leads to a readable profile. */
#define LAUNCH_VARIABLE "HEAPTALLY_RUN"

/* Tells a file from a later one that has the same inode. */
static inline uint64_t launch_file_stamp(const struct stat *file)
{
    uint64_t changed_ns =
        (uint64_t)file->st_ctim.tv_sec * 1000000000 + (uint64_t)file->st_ctim.tv_nsec;
    return (changed_ns ^ (uint64_t)file->st_ino << 32) >> 1;
}

/* An abstract SOCK_DGRAM Unix socket, named by this prefix and the run's ID in decimal. A process
 * that may not create its file sends a request there, from an autobound socket. */
#define LAUNCH_SOCKET_PREFIX "heaptally-run-"

enum { LAUNCH_REPLY_TIMEOUT_MS = 1000, LAUNCH_PROGRAM_BYTES = 64 };

/* The reply is one byte. On success it carries a descriptor (SCM_RIGHTS) of a new, empty file that
 * has a child's name and is open for reading and writing; `run` closes its own copy at once. */
struct launch_file_request {
    uint64_t token; /* Anyone can see the socket's name, but not this. */
    uint32_t pid;
    char program[LAUNCH_PROGRAM_BYTES]; /* Ends in NUL. */
};
