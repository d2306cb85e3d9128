/* Follows the host as it installs seccomp filters, and hands them on to the programs that it
 * starts.
 *
 * A program cannot read the filters that it has inherited through exec. So it gets them as text, in
 * a variable. */
#pragma once

#include "runtime/os/sandbox.h"
#include "shared/base/text.h"
#include "shared/format/attach.h"

#define CONFINEMENT_VARIABLE "HEAPTALLY_SECCOMP"

/* Reads the variable. This comes before any system call that the loader has not made too. */
void confinement_inherit(void);

/* For the agent, whose host had its filters before: the runtime will not make these calls. */
void confinement_forbid(const struct attach_calls *calls);

struct confinement {
    unsigned filter;         /* Its number in the sandbox, or SANDBOX_NO_FILTER. */
    bool returns_descriptor; /* Otherwise a positive result is a failure too. */
};

/* These two go around a system call of the host that may install a filter. `arguments` holds at
 * least three. The second returns whether there is a new filter. Neither changes errno. */
struct confinement confinement_begin(long number, const long *arguments);
bool confinement_end(const struct confinement *confinement, long result);

/* Whether the caller shares its memory with its parent, but is a process of its own. */
bool confinement_is_vfork_child(void);

/* The capacity that confinement_describe needs; 0 if no filter binds this thread. */
size_t confinement_description_bytes(void);
/* Writes the variable, as NAME=VALUE. */
void confinement_describe(struct text *entry);
