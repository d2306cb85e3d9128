/* What injecting calls into another process needs to know about the processor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/user.h>

enum {
    PROCESSOR_CALL_ARGUMENTS = 4,
    PROCESSOR_FRAME_BYTES = 448,
    PROCESSOR_VECTOR_BYTES = 12 << 10,
    PROCESSOR_CODE_BYTES = 16,
    PROCESSOR_DWARF_REGISTERS = 17,
};

/* As ptrace gives them for NT_PRSTATUS. */
struct registers {
    struct user_regs_struct named;
};

/* The results of a stopped thread's system call if the kernel means to run it again. */
enum {
    RESTART_IF_ALLOWED = -512, /* By SA_RESTART, should a handler run. */
    RESTART_ALWAYS = -513,
    RESTART_UNLESS_HANDLED = -514,
    RESTART_WITH_TIME_LEFT = -516,
};

struct position {
    uint64_t pc, sp, thread_pointer;
    long syscall; /* The system call that is ending; negative if there is none. */
    long result;
    uint64_t second_argument;
};

static inline bool position_is_waiting(const struct position *position)
{
    return position->syscall >= 0 && position->result <= RESTART_IF_ALLOWED &&
           position->result >= RESTART_WITH_TIME_LEFT;
}

struct injected_call {
    uint64_t function;
    uint64_t arguments[PROCESSOR_CALL_ARGUMENTS];
};

/* PROCESSOR_FRAME_BYTES on a thread's stack. A function that returns into it runs rt_sigreturn. */
struct signal_frame {
    uint64_t sigreturn; /* The address of libc's code for that. */
    struct registers registers;
    uint64_t signal_mask;
    uint64_t vectors; /* The address of what `pack_vectors` made; 0 for the initial state. */
};

struct processor {
    int vector_register_set;
    size_t red_zone_bytes;
    const char *sigreturn_code;
    size_t sigreturn_code_bytes;

    /* By DWARF's numbers: the stack pointer, and a bit for each register that calls preserve. */
    int dwarf_sp;
    uint32_t dwarf_preserved;
    void (*list_for_dwarf)(const struct registers *registers,
                           uint64_t values[PROCESSOR_DWARF_REGISTERS]);

    struct position (*locate)(const struct registers *registers);
    void (*set_syscall)(struct registers *registers, long number);
    void (*set_result)(struct registers *registers, long result);
    /* Makes a waiting thread issue its system call anew, with no help from the kernel. `code` is
     * what precedes its pc. */
    void (*rewind)(struct registers *registers, const uint8_t code[PROCESSOR_CODE_BYTES]);

    /* A frame's address is a multiple of 16. These two start a call that will return into it, and
     * set the state just after that return. */
    void (*start_call)(struct registers *registers, const struct injected_call *call,
                       uint64_t frame);
    void (*end_call)(struct registers *registers, uint64_t sigreturn, uint64_t frame);
    void (*pack_frame)(const struct signal_frame *frame, uint8_t packed[PROCESSOR_FRAME_BYTES]);
    /* From ptrace's form to that of a signal frame, in place. False if they do not fit. */
    bool (*pack_vectors)(uint8_t vectors[PROCESSOR_VECTOR_BYTES]);

    /* Given the code of __errno_location: the address of the word that holds errno's distance from
     * the thread pointer, or 0. */
    uint64_t (*find_errno_word)(const uint8_t code[PROCESSOR_CODE_BYTES], uint64_t address);
};

/* NULL where attaching is not supported. */
extern const struct processor *const processor;
