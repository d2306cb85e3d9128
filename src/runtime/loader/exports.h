/* Takes back exported hooks that have nothing behind them, such as mallocx without jemalloc.
 *
 * A library cannot export a name on a condition. But a host that probes for such a name must not
 * find it, and a library that is opened later must reach its own allocator or operator new.
 * Libraries that are already loaded and import the name keep the hook, which stands in. */
#pragma once

/* For a hook that no other loaded module defines. */
void exports_note_unbacked(const char *name);
/* Once, after the last of them has been noted. */
void exports_withdraw_unbacked(void);
