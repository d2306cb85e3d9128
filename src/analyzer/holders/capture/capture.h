/* This folder takes the graph of pointers out of a running process, as it was at one moment. It
 * gives addresses, and no names. It may use analyzer/holders/graph and analyzer/process. */
#pragma once

#include "analyzer/holders/capture/threads.h"
#include "analyzer/holders/graph/graph.h"
#include "analyzer/process/attach/target.h"
#include "shared/scan/block_index.h"

/* A word outside the blocks that points to one. */
struct root_word {
    uintptr_t address;
    uint64_t value;
};

/* A mapping of the process. */
struct capture_area {
    struct scan_range range;
    char permissions[5];
    char *path;     /* As the kernel gives it, so it may be empty or in brackets. */
    uint64_t inode; /* 0: it has no file. */
};

struct capture_request {
    pid_t pid;
    uint32_t own_pid;  /* In its own PID namespace. */
    const char *title; /* For messages: "process 4242 (app)". */
    uintptr_t block_table;
    uint64_t profile_inode;
    uint64_t live_blocks; /* As the profile has it. */
    bool knows_every_block;

    /* Called as soon as the process runs again. */
    void (*resumed)(void *context);
    /* `share` is how much of the capture is done, from 0 to 1. */
    void (*progress)(void *context, double share);
    void *context;
};

struct capture {
    /* A marked block is a piece of unknown memory: see analyzer/holders/capture/search.h. */
    struct block_index blocks;
    /* It has a node for each block. A label is the index of the pointer among its block's words. */
    struct graph graph;
    ARRAY(uint32_t) target_offsets; /* Beside the edges: where in its target each one points. */
    /* By block: an index in first_words if its first word points into a file, as to a vtable. */
    uint32_t *first_word_ids;
    ARRAY(uint64_t) first_words; /* From 1. */

    ARRAY(struct root_word) roots;    /* Sorted. */
    ARRAY(uint64_t) kernel_words;     /* What the process has given to epoll. */
    ARRAY(struct capture_area) areas; /* Sorted. */
    struct capture_threads threads;
    struct target target; /* The modules, and the memory of the process as it is now. */

    uint64_t pause_ns;
    const char *why_not_copied; /* NULL unless the process stood still for the whole capture. */
};

/* The caller has SIGCHLD blocked. It must exit soon after a failure, because only its exit releases
 * a thread that did not respond. Call capture_free either way. */
int capture_take(const struct capture_request *request, struct capture *capture,
                 struct error *error);
void capture_free(struct capture *capture);

/* NULL if nothing is mapped there. */
const struct capture_area *capture_area_at(const struct capture *capture, uintptr_t address);

/* The module whose code or variables are at an address, or NULL. */
Dwfl_Module *capture_module_at(const struct capture *capture, uintptr_t address);
