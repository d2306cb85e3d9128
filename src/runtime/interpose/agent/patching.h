/* The agent's part in patching an allocator: it builds the sites, and the command writes the jumps.
 * The caller holds the loader's lock. */
#pragma once

#include "shared/format/attach.h"

/* Serves one of the three actions that are about patches. */
enum attach_outcome patching_serve(struct attach_request *request);
