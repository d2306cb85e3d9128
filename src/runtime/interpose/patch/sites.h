/* This folder carries out the plans of shared/format/patch_plan.h, for the preload and the agent.
 * It may use interpose/common and all below it.
 *
 * A patched function starts with a jump to the stub of its *site*, which lies in a page near the
 * module. The stub goes on to a wrapper, and hands it the site. A site starts with the instructions
 * that the jump replaced, so calling the site calls the original function. Sites are never removed,
 * because a thread may be in one at any time. */
#pragma once

#include "runtime/interpose/patch/processor.h"
#include "runtime/loader/objects.h"
#include "shared/format/patch_plan.h"

struct patch_site {
    uint8_t code[PATCH_CODE_BYTES];
    uint8_t stub[24];
    const struct patch_site *self;
    void (*careful_wrapper)(void);
    void (*careful_handler)(struct saved_call *call);
    void *heap_visitor;
    struct patch_jump jump;
    char signature[8]; /* Filled up to six arguments. */
    uint8_t shape;
} __attribute__((aligned(32)));

/* The shapes and signatures that have a wrapper of their own. */
/* clang-format off */
#define PATCH_USUAL_FORMS(X)                                                                       \
    X(MALLOC, ALLOCATE, "n---")                                                                    \
    X(NEW, NEW, "n---")                                                                            \
    X(FREE, FREE, "p--")                                                                           \
    X(CALLOC, ALLOCATE, "cn--")                                                                    \
    X(SECOND_IS_SIZE, ALLOCATE, "-n--")                                                            \
    X(REALLOC, MOVE, "pn--")                                                                       \
    X(RUST_REALLOC, MOVE, "p--n")
/* clang-format on */

#define PATCH_FORM_ID(name, ...) PATCH_FORM_##name,
enum patch_form {
    PATCH_USUAL_FORMS(PATCH_FORM_ID) PATCH_FORM_ANY,
    /* These call no other allocation function, so a wrapper may do with less. */
    PATCH_FORM_PLAIN_MALLOC,
    PATCH_FORM_PLAIN_FREE,
    PATCH_FORM_PLAIN_SIZED_FREE,
    PATCH_FORM_COUNT
};

/* A wrapper has the site in place of a sixth argument. */
#define PATCH_PARAMETERS                                                                           \
    uintptr_t a0, uintptr_t a1, uintptr_t a2, uintptr_t a3, uintptr_t a4,                          \
        const struct patch_site *site
typedef void *patch_wrapper(PATCH_PARAMETERS);

struct patch_wrappers {
    patch_wrapper *of_form[PATCH_FORM_COUNT]; /* Stubs read these at each call. */
    /* For a function whose callers may count on any register, or that has six arguments. */
    void (*careful_handler)(struct saved_call *call);
};

/* The sites of one module at one address. */
struct patched_module {
    const struct patched_module *next;
    uintptr_t load_bias;
    uint64_t checksum; /* Of all its patches. */
    uint32_t count;
    struct patch_range mappers[PATCH_MOST_MAPPERS];
    struct patch_site sites[];
};

/* Whether a call of mmap that returns to this address is that of a patched allocator. */
bool sites_is_mapper(uintptr_t return_address);

/* What a plan for this module has as its key. */
uint64_t sites_module_key(const struct loaded_object *object);

/* Checks the plan against the module's code and builds its sites, but does not write their jumps.
 * Gives NULL if nothing is to be patched. Callers hold the loader's lock, or are the only thread.
 */
enum format_patch_outcome sites_build(const struct loaded_object *object,
                                      const struct patch_plan *plan,
                                      const struct patch_wrappers *wrappers,
                                      const struct patched_module **module);
