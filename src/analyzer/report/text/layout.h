/* This folder writes reports as text for people. It may use analyzer/report/common.
 *
 * This header has what its writers share: colour, width, and the lines about processes, totals and
 * notes. */
#pragma once

#include "analyzer/report/common/notes.h"
#include "analyzer/report/common/report.h"

struct layout {
    FILE *stream;
    const struct analysis *analysis;
    bool is_terminal;
    size_t columns; /* Also without a terminal, to bound the length of names. */
    /* Escape sequences, or empty strings. */
    const char *bold, *faint, *place, *good, *bad, *warning, *plain;
};

struct layout layout_for(FILE *stream, const struct analysis *analysis, struct report_style style);

/* The columns that are left after `used` ones, but at least enough for a short name. */
size_t layout_room(const struct layout *layout, size_t used);

/* One line: the command, the PID, and how it ended. `lead` comes first. */
void layout_write_process(const struct layout *layout, const char *lead,
                          const struct analysis_source *source);
/* The peak, what is live and what was allocated: one line, or a small table in a diff. */
void layout_write_totals(const struct layout *layout);
/* Writes the notes of one level, wrapped on a terminal. Returns how many there were. */
size_t layout_write_notes(const struct layout *layout, const struct notes *notes,
                          enum note_level level);
