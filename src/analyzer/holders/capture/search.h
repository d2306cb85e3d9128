/* Searches frozen memory for the pointers between blocks, and for those in the roots.
 *
 * After an attach, a fork or a pause, the heap also has blocks that the runtime never saw, and
 * those may hold the only pointers to known ones. Then all anonymous memory outside the known
 * blocks is cut into *pieces*, at each address that some word points to, and the pieces stand in
 * for the unknown blocks. A pointer into the middle of such a block cuts it in two, so each piece
 * has a weak edge to the next. */
#pragma once

#include "analyzer/holders/capture/memory.h"
#include "shared/heap/address_space.h"

/* Fills in the capture's blocks, graph and roots. Its areas and threads must be there. */
int search_memory(struct capture *capture, const struct capture_request *request,
                  struct process_memory *memory, const struct address_space *space,
                  struct error *error);
