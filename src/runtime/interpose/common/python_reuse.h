/* CPython keeps dead tuples, lists and dictionaries, and makes new ones from them without asking
 * its allocator. Whoever keeps such objects would go unseen, and the line that next finds none to
 * reuse would get the blame.
 *
 * An instance of a subclass is never kept that way. So a dying object is given a copy of its type,
 * and the interpreter's own destructor then frees it like one of those. */
#pragma once

/* For the interpreter that python_inspect has accepted. */
void python_reuse_prevent(void);
void python_reuse_allow(void);

/* For an interpreter that has just been loaded, whatever was at its address before. */
void python_reuse_forget(void);
