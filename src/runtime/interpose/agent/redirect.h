/* Leads every module's allocation calls to the hooks, and back.
 *
 * Two things are changed. The definitions in the allocator's symbol table get the hooks'
 * addresses, so the loader itself binds whatever comes later: lazy calls, new libraries and dlsym.
 * And each relocated word that already holds an original gets its hook. A word that resolved to
 * another allocator stays as it is.
 *
 * The caller holds the loader's lock, so no module is half loaded or on its way out. */
#pragma once

/* Finds the originals, the first time that it is called. */
void redirect_prepare(void);

/* Each returns 0, or the first -errno after having done all that it could. */
int redirect_definitions(void);
int redirect_references(void);
int redirect_undo(void);
