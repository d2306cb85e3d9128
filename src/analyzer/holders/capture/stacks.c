#include "analyzer/holders/capture/stacks.h"

#include <link.h>
#include <string.h>

enum { MOST_FRAMES = 10000, MOST_MODULES = 1 << 16 };

struct unwinding {
    const struct word_reader *reader;
    struct capture_thread *thread;
    bool out_of_memory;
};

static pid_t list_no_threads(Dwfl *modules, void *context, void **thread_context)
{
    (void)modules, (void)context, (void)thread_context;
    return 0;
}

static bool get_thread(Dwfl *modules, pid_t tid, void *context, void **thread_context)
{
    (void)modules, (void)tid;
    *thread_context = ((struct unwinding *)context)->thread;
    return true;
}

static bool read_word(Dwfl *modules, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    (void)modules;
    const struct word_reader *reader = ((struct unwinding *)context)->reader;
    return reader->read(reader->context, address, word, 1);
}

static bool set_registers(Dwfl_Thread *unwound, void *context)
{
    const struct capture_thread *thread = context;
    const struct position *position = &thread->tracee.position;
    uint64_t registers[PROCESSOR_DWARF_REGISTERS];
    processor->list_for_dwarf(&thread->tracee.registers, registers);
    dwfl_thread_state_register_pc(unwound, position->pc);
    return thread->is_watched
               ? dwfl_thread_state_registers(unwound, processor->dwarf_sp, 1, &position->sp)
               : dwfl_thread_state_registers(unwound, 0, PROCESSOR_DWARF_REGISTERS, registers);
}

/* In an outer frame, only the registers that calls preserve mean anything. Some versions of libdw
 * drop one of those where a function leaves it alone, so it is taken over from the inner frame. */
static void read_registers(Dwfl_Frame *state, struct frame *frame, const struct frame *inner)
{
    for (unsigned i = 0; i < PROCESSOR_DWARF_REGISTERS; i++) {
        if (inner && !(processor->dwarf_preserved & 1U << i))
            continue;
        if (dwfl_frame_reg(state, i, &frame->registers[i]) == 0) {
            frame->known_registers |= 1U << i;
        } else if (inner) {
            frame->registers[i] = inner->registers[i];
            frame->known_registers |= inner->known_registers & 1U << i;
        }
    }
}

static int add_frame(Dwfl_Frame *state, void *context)
{
    struct unwinding *unwinding = context;
    struct capture_thread *thread = unwinding->thread;
    struct frame frame = {0};
    struct frame *inner =
        thread->frames.items ? &thread->frames.items[thread->frames.count - 1] : NULL;
    bool is_interrupted;
    if (!dwfl_frame_pc(state, &frame.instruction, &is_interrupted))
        return DWARF_CB_ABORT;
    frame.instruction -= !is_interrupted;
    read_registers(state, &frame, inner);
    frame.start = inner ? frame.registers[processor->dwarf_sp] : threads_live_start(thread);
    if (inner)
        inner->end = frame.start;
    struct frame *added = ARRAY_PUSH(&thread->frames);
    if (added)
        *added = frame;
    unwinding->out_of_memory |= !added;
    return unwinding->out_of_memory || thread->frames.count == MOST_FRAMES ? DWARF_CB_ABORT
                                                                           : DWARF_CB_OK;
}

static uint64_t word_at(const struct word_reader *reader, uint64_t address)
{
    uint64_t word;
    return reader->read(reader->context, address, &word, 1) ? word : 0;
}

static uint64_t storage_bytes(Dwfl_Module *module)
{
    GElf_Addr bias;
    GElf_Phdr segment;
    Elf *elf = dwfl_module_getelf(module, &bias);
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_TLS)
            return segment.p_memsz;
    return 0;
}

/* The word after a thread's pointer leads to its vector of storage, which has two words for each
 * module, and its length before the first. Storage that is not there yet has the address -1. */
static bool add_storage(struct capture_thread *thread, const struct word_reader *reader,
                        Dwfl_Module *module, uint64_t id)
{
    const uint64_t entry_bytes = 2 * sizeof(uint64_t);
    uint64_t vector = word_at(reader, thread->tracee.position.thread_pointer + sizeof(uint64_t));
    if (thread->is_watched || id > word_at(reader, vector - entry_bytes))
        return true;
    struct thread_storage storage = {module, word_at(reader, vector + id * entry_bytes),
                                     storage_bytes(module)};
    return !storage.start || storage.start == UINT64_MAX || ARRAY_APPEND(&thread->storage, storage);
}

/* For debuggers, glibc exports the bits, the count and the offset of a module's ID in its link_map.
 */
static bool find_storage(struct capture_threads *threads, const struct target *target,
                         const struct word_reader *reader)
{
    uint32_t id_field[3];
    if (!target_read(target, target_find_in_glibc(target, "_thread_db_link_map_l_tls_modid"),
                     id_field, sizeof id_field))
        return true;
    uint64_t link =
        word_at(reader, target_find_in_glibc(target, "_r_debug") + offsetof(struct r_debug, r_map));
    for (int count = 0; link && count < MOST_MODULES; count++) {
        uint64_t id = word_at(reader, link + id_field[2]);
        Dwfl_Module *module = dwfl_addrmodule(
            target->modules, word_at(reader, link + offsetof(struct link_map, l_ld)));
        for (size_t i = 0; id && module && i < threads->count; i++)
            if (!add_storage(&threads->items[i], reader, module, id))
                return false;
        link = word_at(reader, link + offsetof(struct link_map, l_next));
    }
    return true;
}

bool stacks_describe(struct capture_threads *threads, const struct target *target,
                     const struct word_reader *reader)
{
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = list_no_threads,
                                                    .get_thread = get_thread,
                                                    .memory_read = read_word,
                                                    .set_initial_registers = set_registers};
    struct unwinding unwinding = {.reader = reader};
    dwfl_attach_state(target->modules, NULL, target->tid, &callbacks, &unwinding);
    for (size_t i = 0; i < threads->count; i++) {
        unwinding.thread = &threads->items[i];
        dwfl_getthread_frames(target->modules, unwinding.thread->tracee.tid, add_frame, &unwinding);
    }
    return !unwinding.out_of_memory && find_storage(threads, target, reader);
}
