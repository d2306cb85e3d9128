/* The parts of patching that C cannot express. Only x86-64 has them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False if the thread has a shadow stack, which a moved call would upset, or if the processor
 * cannot save its vector registers. */
bool processor_allows_patches(void);

/* What a careful wrapper has put on the stack. It restores the registers from here. */
struct saved_call {
    uintptr_t arguments[6], r10, r11, result;
    uintptr_t frame_pointer;
    const struct patch_site *site;
    uintptr_t return_address;
};

/* Is jumped to with a site on top of the return address. Saves all registers, and calls the site's
 * `careful_handler` with its struct saved_call. */
void processor_call_carefully(void);

/* If it is set, this is called when a function throws through processor_call_throwing. */
extern __attribute__((visibility("hidden"))) void (*processor_on_throw)(void);

/* Calls a3 with the first three arguments. If that throws, the thread is no longer marked as being
 * in the allocator. */
void *processor_call_throwing(uintptr_t a0, uintptr_t a1, uintptr_t a2, uintptr_t a3, uintptr_t a4,
                              uintptr_t a5);
