/* The blocks that the program reports: heaptally_on_alloc and its kin. */
#pragma once

#include "runtime/tracker/lifecycle.h"

/* Opens the fast paths to reports. Only a tracker without hooks calls this. */
void reports_follow(enum tracker_path path);
