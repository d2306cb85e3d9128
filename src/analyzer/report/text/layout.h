/* What the text formats share: colour, width, and the lines about processes, totals and notes. */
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

/* What is left of the width after `used` columns, but never too little to say anything. */
size_t layout_room(const struct layout *layout, size_t used);

/* One line: the command, the PID, and how it ended. `lead` comes first. */
void layout_write_process(const struct layout *layout, const char *lead,
                          const struct analysis_source *source);
/* The peak, what is live and what was allocated: one line, or a small table in a diff. */
void layout_write_totals(const struct layout *layout);
/* Those of one level, wrapped on a terminal. Returns how many there were. */
size_t layout_write_notes(const struct layout *layout, const struct notes *notes,
                          enum note_level level);

void text_add_format(struct text *text, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
