/* Tells from a program's file why the preload will not see its allocations. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_STATIC,
    OBSTACLE_PRIVILEGED, /* setuid, setgid or file capabilities */
    OBSTACLE_SANITIZER,
    OBSTACLE_OTHER_LIBC,
    OBSTACLE_OTHER_MACHINE,
    OBSTACLE_COUNT,
};

struct obstacle_info {
    const char *cause; /* Follows the program's name: "is statically linked". */
    const char *remedy;
    bool forbids_preload; /* The program would fail or complain if it were given the preload. */
};

extern const struct obstacle_info obstacles[OBSTACLE_COUNT];

struct executable {
    char path[PATH_MAX]; /* For a script, that of its interpreter. Empty if it was not found. */
    bool is_script, uses_musl;
    enum obstacle obstacle;
};

/* Searches PATH as execvp does, and follows #! lines. An unreadable file gives OBSTACLE_NONE. */
void executable_inspect(const char *command, struct executable *executable);
/* For one with an obstacle: "it is statically linked; link it dynamically, without -static". */
void executable_explain(const struct executable *executable, char *sentence, size_t capacity);
