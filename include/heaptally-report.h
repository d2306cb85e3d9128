/* Names and exports for snapshots and profile files, as `heaptally report` gives them.
 *
 * Link `heaptally-report`. The conventions of heaptally.h hold, except that these functions use
 * malloc and read files, so an allocator must not call them. They run untracked, and change no
 * figure. Names are the program's own bytes, and need not be valid UTF-8. */
#ifndef HEAPTALLY_REPORT_H
#define HEAPTALLY_REPORT_H

#include "heaptally.h"

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* A sentence that names the cause of the calling thread's latest failure in this library. It is
 * valid until the next one, and never NULL. */
const char *heaptally_report_error(void);

/* ---- Opening ---- */

/* A profile with its names. It never changes, so threads may share it. */
typedef struct heaptally_report heaptally_report;

/* Each field is the option of `heaptally report` of that name. Lists end in NULL. */
typedef struct heaptally_report_options {
    size_t size;                /* sizeof(heaptally_report_options) */
    const char *const *ignore;  /* Patterns of more frames that are never a site. */
    const char *const *focus;   /* Keep only the stacks that have such a frame. */
    const char *const *symbols; /* Directories of binaries and debug files. */
    const char *thread;         /* Keep only this thread: a TID, a name or a glob. */
    uint32_t strip_home;        /* Not 0: write ~ for home directories. */
    uint32_t no_names;          /* Not 0: look no name up, and show raw addresses. */
} heaptally_report_options;

/* A NULL snapshot is the process as it is now, and NULL options are the defaults. Neither need
 * outlive the call. */
int heaptally_report_from_snapshot(const heaptally_snapshot *snapshot,
                                   const heaptally_report_options *options,
                                   heaptally_report **report);

/* Needs no tracker. -EINVAL, -EBADMSG, -ENODATA and -ENOTSUP are files that are foreign, damaged,
 * empty and too new. Otherwise it fails as open(2) does. */
int heaptally_report_from_file(const char *path, const heaptally_report_options *options,
                               heaptally_report **report);

/* NULL is ignored. */
void heaptally_report_free(heaptally_report *report);

/* ---- Names ---- */

/* The report owns the strings. What is unknown is NULL or 0. */
typedef struct heaptally_frame {
    size_t size; /* sizeof(heaptally_frame) */
    const char *function;
    const char *file;
    const char *module;
    uint64_t address; /* The return address within the module. */
    uint32_t line;
    uint32_t inlined; /* 1: it was inlined into the next frame. */
    uint32_t is_site; /* 1: the innermost that is neither an allocator's nor ignored. */
    uint32_t reserved;
} heaptally_frame;

/* One frame of a stack, counted from the innermost, inlined ones included. `stack` is from a row of
 * the snapshot that the report was made of. -ENOENT: the index is beyond the last frame. */
int heaptally_report_frame(const heaptally_report *report, uint32_t stack, size_t index,
                           heaptally_frame *frame);

/* ---- Exports ---- */

#define HEAPTALLY_ALL_ROWS SIZE_MAX

/* Each field is the option of `heaptally report` of that name, and has its default. */
typedef struct heaptally_export {
    size_t size;        /* sizeof(heaptally_export) */
    const char *format; /* text, json, html, pprof or folded. A path's extension implies it. */
    const char *view;   /* peak, live, max, allocated, allocations, temporary, growth, ... */
    const char *by;     /* site, stack, function, file, module, thread or label. */
    size_t rows;
    uint32_t no_source;
    uint32_t reserved; /* Must be 0. */
} heaptally_export;

/* Writes to a stream and flushes it. NULL for `how` is the defaults. -EINVAL: an unknown format,
 * view or grouping. -ENODATA: the profile lacks the view. -EIO: the stream failed. */
int heaptally_report_print(const heaptally_report *report, const heaptally_export *how,
                           FILE *stream);

/* Writes to a file, which appears whole or not at all. A path that ends in .tally, with no format
 * given, gets the unfiltered profile with its names, which opens on any machine. */
int heaptally_report_write(const heaptally_report *report, const heaptally_export *how,
                           const char *path);

/* ---- Periodic dumps ---- */

/* Starts an untracked thread that writes the process's report every `period_ms`, as
 * heaptally_report_write does. In the path, %n counts from 1 and %p is the PID; a relative one
 * starts from the directory of this call. Unless `how` says otherwise, a dump has all rows of the
 * view `max`. The arguments need not outlive the call. The thread takes no signal, and the child of
 * a fork has none. -EALREADY: dumps are running. A directory that cannot be written fails here. */
int heaptally_report_dumps_start(const char *path, uint64_t period_ms,
                                 const heaptally_report_options *options,
                                 const heaptally_export *how);

/* Writes a last dump and ends the thread, as exit does too. A dump that fails is left out, and the
 * first such failure is returned here. A program that ends by pthread_exit must call this, or the
 * thread keeps it alive. -ENOENT: no dumps are running. */
int heaptally_report_dumps_stop(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
