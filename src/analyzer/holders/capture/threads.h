/* Stops all threads of a process with ptrace, and reads their registers. If the caller dies, the
 * kernel lets them go on. */
#pragma once

#include "analyzer/process/attach/target.h"
#include "analyzer/process/attach/tracee.h"

/* In the order of DWARF's numbers. */
struct frame {
    uint64_t registers[PROCESSOR_DWARF_REGISTERS];
    uint32_t known_registers; /* One bit for each. */
    uint64_t instruction;     /* The current one, or the call. */
    uint64_t start, end;      /* On the stack. The end is its CFA, or 0 for the outermost. */
};

/* Where a thread keeps one module's thread-local variables. */
struct thread_storage {
    Dwfl_Module *module;
    uint64_t start, bytes;
};

struct capture_thread {
    struct tracee tracee;
    uint32_t own_tid; /* In its own PID namespace. */
    char name[16];
    bool is_stopped;
    /* It waits in a system call that a stop would cut short, such as a large write. So it is only
     * watched, and of its registers only the stack pointer and the program counter are known. */
    bool is_watched;
    uint64_t switch_count; /* How often a watched thread had run when it was first seen. */

    ARRAY(uint64_t) vector_words;
    ARRAY(struct frame) frames; /* Innermost first. */
    ARRAY(struct thread_storage) storage;
};

struct capture_threads {
    struct capture_thread *items;
    size_t count, capacity;
};

/* Stops them at a moment when none is in the middle of realloc, which takes a block out of the
 * table. The byte at `moving_offset` from a thread's pointer tells. Returns -EAGAIN if no such
 * moment came. threads_release must follow either way. */
int threads_stop(struct capture_threads *threads, const struct target *target, pid_t pid,
                 uint64_t moving_offset, struct error *error);
/* False if a watched thread has run since it was first seen. */
bool threads_stood_still(const struct capture_threads *threads);
void threads_release(struct capture_threads *threads);
/* Leaves an empty list. */
void threads_free(struct capture_threads *threads);

/* The lowest address of a thread's stack that may be in use. */
uint64_t threads_live_start(const struct capture_thread *thread);
