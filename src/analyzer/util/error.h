/* This folder holds what any part of the analyzer needs: errors, containers, strings and output
 * files. It may use libc and src/shared.
 *
 * An analyzer function that fails returns a negative errno value, and leaves a sentence in a struct
 * error that names the thing, the cause and the way out. Only the CLI prints it. */
#pragma once

struct error {
    char message[1024];
};

/* Returns -code, so that a caller can write `return error_set(error, EINVAL, ...)`. */
int error_set(struct error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same, with ": " and the description of code appended. */
int error_set_system(struct error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

int error_no_memory(struct error *error);
