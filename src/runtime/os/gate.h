/* Lets one thread wait until no other is in the middle of some work, and keeps them out of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed, and open. */
struct gate {
    uint32_t inside;
    uint32_t is_closed;
};

/* Waits while the gate is closed. */
void gate_enter(struct gate *gate);
void gate_leave(struct gate *gate);

/* False if a thread stayed inside for `patience_ns`. Either way, gate_open must follow. */
bool gate_close(struct gate *gate, uint64_t patience_ns);
void gate_open(struct gate *gate);
