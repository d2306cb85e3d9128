/* The blocks that the program reports: heaptally_on_alloc and the related functions. */
#pragma once

#include "runtime/tracker/start.h"

/* Tells which path reported blocks may take. Only a tracker without hooks calls this. */
void reports_follow(enum tracker_path path);
