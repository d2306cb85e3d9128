/* Turns a command's PROFILE arguments, which are files or --pid, into profiles with names.
 *
 * The functions that return a status have printed the error. After any of them, call inputs_free.
 */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/util/error.h"
#include "cli/args/arguments.h"

#include <sys/types.h>

struct planner;    /* analyzer/patch/planner.h */
struct symbolizer; /* analyzer/symbols/resolve/symbolizer.h */

#define NO_PATCH_FLAG                                                                              \
    {                                                                                              \
        "no-patch", .help = "Do not patch allocators that are built into the program"              \
    }

#define SYMBOLS_FLAG                                                                               \
    {                                                                                              \
        "symbols", 0, "DIR", VALUE_DIRECTORY, "Look here too for binaries and debug files",        \
            .repeats = true                                                                        \
    }

/* --pid and --symbols */
extern const struct flag_group input_flags;

struct input {
    const char *path; /* NULL for a process. */
    pid_t pid;        /* 0 for a file. */
    int descriptor;   /* Keeps a process's profile readable after its exit. -1 for a file. */
    bool exec_was_awaited;
    char process_name[32];
};

/* Both arrays are in the order of the command line. */
struct inputs {
    struct input *items;
    struct profile **profiles; /* NULL until read. */
    uint32_t count;
    struct symbolizer *symbolizer;
};

#define INPUTS_ANY_NUMBER UINT32_MAX

/* Opens and reads from `least` to `most` profiles. Returns STATUS_DONE or STATUS_ERROR. */
int inputs_load(struct inputs *inputs, const struct arguments *arguments, uint32_t least,
                uint32_t most);
void inputs_free(struct inputs *inputs);

/* The steps of inputs_open, for cli/reporting/gather.h. The first checks the number of arguments
 * that name a profile. The second appends an input even if it fails to open it, unless there is no
 * memory. */
int inputs_begin(struct inputs *inputs, const struct arguments *arguments, uint32_t least,
                 uint32_t most);
int inputs_add(struct inputs *inputs, const char *path, pid_t pid, struct error *error);
void inputs_drop_last(struct inputs *inputs);
bool inputs_names_a_profile(const struct argument *argument);

/* For messages: the path, or "process 4242". */
const char *input_name(const struct input *input);

/* For commands that read again and again: finds the inputs, but reads none. */
int inputs_open(struct inputs *inputs, const struct arguments *arguments, uint32_t least,
                uint32_t most);
/* Replaces profiles[index] by the present state, with names; after a failure the old one stays.
 * It follows a process through exec, and a file through being finished. Prints nothing. */
int inputs_read(struct inputs *inputs, uint32_t index, struct error *error);

/* Whether a process still records to it, so that reading again may give other figures. */
bool input_is_recording(struct input *input);
/* Sleeps until CLOCK_MONOTONIC reaches the deadline or the recording ends. False if it was
 * interrupted: see cli/terminal/interrupt.h. */
bool input_wait(struct input *input, uint64_t deadline_ns);

/* A symbolizer that searches the directories of --symbols, and reports through
 * cli/terminal/progress.h. */
int inputs_create_symbolizer(const struct arguments *arguments, struct symbolizer **symbolizer,
                             struct error *error);
/* Has a zeroed planner look in the directories of --symbols. */
int inputs_prepare_planner(const struct arguments *arguments, struct planner *planner,
                           struct error *error);
