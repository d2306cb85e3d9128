/* What a reader must know before trusting the figures, in sentences that all formats share. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/util/text_format.h"

enum note_level {
    NOTE_WARNING, /* Something is missing or wrong: an incomplete profile, a rebuilt binary. */
    NOTE_REMARK,  /* How to read the figures: estimates, bounds, counts since a fork. */
};

enum { NOTE_BYTES = 768, NOTES_MAX = 24 };

struct note {
    enum note_level level;
    char text[NOTE_BYTES]; /* May hold the user's bytes. */
};

/* Warnings come first. */
struct notes {
    struct note items[NOTES_MAX];
    size_t count;
};

#define NOTES_ALL_VIEWS (~0U)

/* Appends a note, and returns its text so that the caller can add to it. When the list is full, the
 * last note is overwritten. */
struct text notes_add(struct notes *notes, enum note_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Replaces the list by the notes about an analysis. view_mask has the bit 1 << view for each view
 * that is shown. */
void notes_collect(const struct analysis *analysis, unsigned view_mask, struct notes *notes);

/* As in JSON: "exact", and "running", "exited", "replaced" or "killed". */
const char *notes_mode_name(enum format_mode mode);
const char *notes_state_name(enum format_state state);
/* "exited with status 0 after 1.2 s", "was killed by SIGKILL after 3 min 5 s". */
void notes_add_ending(struct text *text, const struct profile_process *process);
/* "the profile of app (pid 7) is incomplete: the tracker ran out of memory" */
void notes_add_gaps(struct text *text, const struct profile_process *process);

/* Whether a free of an unknown address is a fault of the program, not of what was recorded. */
bool notes_knows_every_block(const struct profile_process *process);
