/* What /proc tells about another process. This folder knows nothing of profiles, and uses only
 * analyzer/util. */
#pragma once

#include "analyzer/util/error.h"

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

struct procfs_status {
    char name[64];
    char state;    /* As ps shows it: 'R', 'S', 'T', 'Z', ... */
    pid_t process; /* Differs from the PID that was asked for if that is a thread's ID. */
    pid_t parent;
    pid_t own_pid; /* What the process calls itself, in its innermost PID namespace. */
    pid_t tracer;
    uid_t user; /* Effective. */
    uint64_t thread_count;
    uint64_t resident_bytes;
    uint64_t switch_count;    /* How often the thread has left the processor. */
    uint64_t pending_signals; /* For the whole process, each as the bit 1 << (number - 1). */
    uint32_t seccomp_mode, seccomp_filters;
    bool is_kernel_thread, has_shadow_stack;
};

/* Fails with -ESRCH, and a sentence that says so, if the process is gone or a zombie. */
int procfs_read_status(pid_t pid, struct procfs_status *status, struct error *error);

/* Opens /proc/PID/`format`. Returns the descriptor or a negative errno value. */
int procfs_open(pid_t pid, int flags, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same as a stream. Returns 0 or a negative errno value. */
int procfs_open_stream(pid_t pid, const char *name, FILE **stream);
/* The rest of a line of status or smaps, if it starts with this key; else NULL. */
const char *procfs_value_after(const char *line, const char *key);

/* Opens the directory /proc/PID/`name`. NULL on failure. */
DIR *procfs_open_listing(pid_t pid, const char *name);

struct procfs_threads {
    pid_t *items;
    size_t count, capacity;
};

/* Replaces the list, which starts zeroed; the caller frees its items. */
int procfs_read_threads(pid_t pid, struct procfs_threads *threads, struct error *error);

/* Appends the PIDs of the children of all its threads. False if there is no memory. */
bool procfs_add_children(pid_t pid, struct procfs_threads *children);

/* Explains a failure to open one of the process's files: it has ended, or is another user's. */
int procfs_explain(pid_t pid, int code, struct error *error);

/* Why this process may not debug that one, and the way out. */
const char *procfs_explain_ptrace_denial(pid_t pid);

struct procfs_mapping {
    uint64_t start, end, offset;
    bool readable, writable, executable, shared;
    dev_t device;
    uint64_t inode;
    const char *path; /* As the kernel prints it: may be "", "[heap]", or end in " (deleted)". */
};

/* Parses a line of maps, or a heading of smaps, without its newline. The path points into it. */
bool procfs_parse_mapping(const char *line, struct procfs_mapping *mapping);

struct procfs_maps {
    FILE *stream;
    char *line;
    size_t capacity;
};

int procfs_maps_open(struct procfs_maps *maps, pid_t pid, struct error *error);
/* False after the last. The mapping's path lasts until the next call. */
bool procfs_maps_next(struct procfs_maps *maps, struct procfs_mapping *mapping);
void procfs_maps_close(struct procfs_maps *maps);
