/* The Prometheus text format. docs/production.md lists the metrics. */
#pragma once

#include "analyzer/serve/fleet.h"

#include <stdio.h>

/* Writes the processes that have a current digest: see fleet_digest(). */
void metrics_write(FILE *stream, const struct fleet *fleet);
