/* The page that lists the processes. It has no script, and its links are relative, so it also works
 * under a proxy's prefix. */
#pragma once

#include "analyzer/serve/fleet.h"

#include <stdio.h>

/* Shows live figures for the processes that have a current digest: see fleet_digest(). */
void index_page_write(FILE *stream, const struct fleet *fleet);
