/* Follows a CPython interpreter that is already running. */
#pragma once

/* Call this after tracker_attach, before any thread may enter the tracker. */
void python_attach(void);
