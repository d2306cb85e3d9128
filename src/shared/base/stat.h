/* The fields of /proc/PID/stat, by their numbers in proc(5). */
#pragma once

#include <stdint.h>

enum { STAT_BYTES = 1024 };

enum stat_field {
    STAT_STATE = 3,
    STAT_FLAGS = 9,
    STAT_THREADS = 20,
    STAT_START_TICKS = 22,
    STAT_STACK_BASE = 28, /* Where the first thread's stack pointer began. */
    STAT_FIRST_BREAK = 47,
};

/* NULL if the text has no such field. */
const char *stat_field(const char *stat, enum stat_field field);
/* 0 if it has none. */
uint64_t stat_number(const char *stat, enum stat_field field);
