/* What all the processes of a run lost, for its summary. Profiles are added one by one, and need
 * not be kept. */
#pragma once

#include "analyzer/report/text/layout.h"

enum { LOSSES_MOST_LISTED = 5, LOSSES_NAME_BYTES = 256 };

/* One process, with the site at which it lost most. */
struct loss {
    int64_t bytes;
    uint32_t pid;
    char command[LOSSES_NAME_BYTES], site[LOSSES_NAME_BYTES], place[LOSSES_NAME_BYTES];
};

/* It starts zeroed. Blocks that the system keeps for itself do not count. */
struct losses {
    int64_t bytes;
    size_t scanned_count, unscanned_count, losing_count;
    struct loss largest[LOSSES_MOST_LISTED];
};

/* The profile has its names. */
void losses_add(struct losses *losses, const struct profile *profile);

void losses_write(const struct layout *layout, const struct losses *losses, size_t row_count);
