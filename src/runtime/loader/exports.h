/* Takes back exported hooks that have nothing behind them, such as mallocx without jemalloc.
 *
 * A library cannot export a name on a condition. But a host that probes for such a name must not
 * find it, and a library that is opened later must reach its own allocator or operator new.
 * Libraries that are already loaded and import the name keep the hook, which has a fallback. */
#pragma once

/* Notes a hook that no other loaded module defines. */
void exports_note_unbacked(const char *name);
/* Call this once, after the last such hook has been noted. */
void exports_withdraw_unbacked(void);

/* Makes libc's own symbol lead to our hook, if `next` is libc's function. A program that looks the
 * name up in libc alone, as Python's ctypes does, then reaches the hook too. */
void exports_replace_in_libc(const char *name, const void *next);
