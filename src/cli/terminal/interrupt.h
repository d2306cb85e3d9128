/* For commands that go on until they are told to stop: Ctrl-C, SIGTERM and SIGHUP become a request
 * that the command honours between two steps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A further signal, a little later, ends the process at once. */
void interrupt_catch(void);
bool interrupt_was_requested(void);
/* Sleeps until CLOCK_MONOTONIC reaches the deadline. False if a request came, then or before. */
bool interrupt_sleep_until(uint64_t deadline_ns);
