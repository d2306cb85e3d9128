/* What the kernel says about a process's memory in /proc/PID/status. */
#pragma once

#include "shared/base/lines.h"

#include <stdint.h>

/* A figure that the kernel does not give is 0. */
struct memory_status {
    int64_t resident_bytes, peak_resident_bytes;
    int64_t anonymous_bytes; /* The resident part that no file backs. */
    int64_t stack_bytes;     /* The size of the first thread's stack. */
    int64_t thread_count;
};

/* Returns false if the file cannot be read, or if the process has no memory any more. */
bool memory_status_read(const char *path, line_reader *read_lines, struct memory_status *status);
