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

/* "PID:RUN_ID:TOKEN:OLD:RUN_PID:FD:SCAN_AT", in decimal. PID is the started process; the next two
 * are random, not 0. OLD is the stamp of a file that the command's profile is to replace, or 0. The
 * runtime does that in one step, so that the name always leads to a readable profile. The process
 * RUN_PID, unless that is 0, has the table of launches open as FD. SCAN_AT is the size of
 * --holders-at, or 0. */
#define LAUNCH_VARIABLE "HEAPTALLY_RUN"

/* Tells a file from a later one that has the same inode. */
static inline uint64_t launch_file_stamp(const struct stat *file)
{
    uint64_t changed_ns =
        (uint64_t)file->st_ctim.tv_sec * 1000000000 + (uint64_t)file->st_ctim.tv_nsec;
    return (changed_ns ^ (uint64_t)file->st_ino << 32) >> 1;
}

/* An abstract SOCK_DGRAM Unix socket, named by this prefix and the run's ID in decimal. A process
 * sends one of the requests below there, from an autobound socket. */
#define LAUNCH_SOCKET_PREFIX "heaptally-run-"

enum { LAUNCH_REPLY_TIMEOUT_MS = 1000, LAUNCH_PLAN_TIMEOUT_MS = 10000, LAUNCH_PROGRAM_BYTES = 64 };

/* For a process that may not create its file. The reply is one byte. On success it carries a
 * descriptor (SCM_RIGHTS) of a new, empty file that has a child's name and is open for reading and
 * writing; `run` closes its own copy at once. */
struct launch_file_request {
    uint64_t token; /* Anyone can see the socket's name, but not this. */
    uint32_t pid;
    char program[LAUNCH_PROGRAM_BYTES]; /* Ends in NUL. */
};

/* A message of just the token asks for a scan of its sender, who waits for a reply of one byte. */
enum { LAUNCH_SCAN_TIMEOUT_MS = 120 * 1000 };

/* The table of launches tells `run` which programs ran untracked. It is a memfd, named by this
 * prefix and the run's ID in decimal, that each process of the run maps. A process counts a program
 * before it calls exec, and the runtime in that program counts its own start. A mapping is used
 * because it survives a fork into a sandbox, where neither a path nor the socket may be within
 * reach. */
#define LAUNCH_TABLE_PREFIX "launches-"

enum { LAUNCH_TABLE_PROGRAMS = 4096, LAUNCH_PATH_BYTES = 232, LAUNCH_PLAIN_FILES = 4093 };

/* All calls of exec with one path. The counts are changed atomically. */
struct launch_program {
    uint64_t key;                 /* A hash of the path as exec got it. 0: this entry is free. */
    uint32_t launched;            /* Calls of exec, less those that failed. */
    uint32_t without_runtime;     /* Those of them whose environment did not load heaptally. */
    uint32_t started;             /* Starts of the runtime. */
    uint32_t without_file;        /* Processes that could record only to their own memory. */
    char path[LAUNCH_PATH_BYTES]; /* Absolute if it has a slash. May be cut short. */
};

struct launch_table {
    uint32_t is_closed;      /* `run` has read the table, and will not look again. */
    uint32_t overflow_count; /* Launches that found no free entry. */
    uint32_t stray_starts;   /* Starts of the runtime that match no launch. */
    uint32_t reserved;
    struct launch_program programs[LAUNCH_TABLE_PROGRAMS];
    /* The stamps of files that need no patches, so that no process asks for their plan again. Each
     * stamp has one place, where another may replace it. */
    uint64_t plain_files[LAUNCH_PLAIN_FILES];
};

/* Carries a descriptor of one of the process's modules. The reply is the module's plan, as in
 * shared/format/patch_plan.h, or one byte if there is none. */
struct launch_plan_request {
    uint64_t token;
    uint64_t reserved; /* The kinds of request differ in their size. */
};
