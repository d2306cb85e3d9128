/* A line on stderr that says what is taking long. It appears only on a terminal, and only once the
 * work has lasted for a second. */
#pragma once

/* Begins to show progress, or changes the text. */
void progress_show(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Changes the text, if progress has begun. */
void progress_update(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Removes the line. Call it before printing results. */
void progress_end(void);
/* Makes room for a message; the line comes back by itself. The caller has locked stderr. */
void progress_erase(void);
