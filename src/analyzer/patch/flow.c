#include "analyzer/patch/flow.h"

#include "analyzer/util/map.h"
#include "analyzer/util/strings.h"
#include "shared/heap/entry_points.h"

#include <stdlib.h>
#include <string.h>

enum { ARGUMENT_REGISTERS = 6, MOST_FOLLOWED_JUMPS = 3 };

static bool transfers(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_CALL || instruction->kind == INSTRUCTION_JUMP ||
           instruction->kind == INSTRUCTION_BRANCH;
}

/* The slot that an instruction reads. A stub of the PLT stands for its slot. */
static const struct code_slot *slot_of(const struct code *code,
                                       const struct instruction *instruction)
{
    if (instruction->use == TARGET_READS)
        return code_slot_at(code, instruction->target);
    if (instruction->use != TARGET_GOES)
        return NULL;
    struct sweep stub = sweep_from(code, instruction->target);
    while (sweep_next(&stub) && stub.at.kind == INSTRUCTION_LANDING) {
    }
    bool is_stub = stub.at.kind == INSTRUCTION_JUMP && stub.at.use == TARGET_READS;
    return is_stub ? code_slot_at(code, stub.at.target) : NULL;
}

/* The address in this module that a call or jump goes to, or 0. */
static uint64_t destination_of(const struct code *code, const struct instruction *instruction)
{
    const struct code_slot *slot = slot_of(code, instruction);
    return slot ? slot->function : instruction->use == TARGET_GOES ? instruction->target : 0;
}

struct search {
    struct code *code;
    address_list found;
    struct map is_found;
    bool calls_malloc, calls_unknown_code;
};

static void add_function(struct search *search, uint64_t address)
{
    uint64_t function = code_function_at(search->code, address);
    if (!function || map_get(&search->is_found, function, 0))
        return;
    search->code->lacks_memory |= !map_put(&search->is_found, function, 0, 1);
    code_append(search->code, &search->found, function);
}

static bool is_malloc(const char *name)
{
#define IS_NAMED(shape, function, signature) || strcmp(name, #function) == 0
    return false STANDARD_ENTRY_POINTS(IS_NAMED, );
}

static bool may_return(const struct code *code, uint64_t function)
{
    for (struct sweep sweep = sweep_from(code, function); sweep_next(&sweep);) {
        const struct instruction *at = &sweep.at;
        bool is_jump = at->kind == INSTRUCTION_JUMP || at->kind == INSTRUCTION_BRANCH;
        if (at->kind == INSTRUCTION_RETURN ||
            (is_jump && (at->use != TARGET_GOES || at->target - function >= sweep.end - function)))
            return true;
    }
    return false;
}

/* A panic or a throw leads to much of the program, so the search ends there.
 * Rust loads a slot into a register to call it several times, so any use of one is followed. */
static void search_function(struct search *search, uint64_t function)
{
    if (!may_return(search->code, function))
        return;
    for (struct sweep sweep = sweep_from(search->code, function); sweep_next(&sweep);) {
        const struct instruction *at = &sweep.at;
        if (at->use == TARGET_GOES && at->target - function < sweep.end - function)
            continue;
        const struct code_slot *slot = slot_of(search->code, at);
        search->calls_malloc |= slot && slot->import && is_malloc(slot->import);
        search->calls_unknown_code |=
            (slot && transfers(at)) ||
            (at->kind == INSTRUCTION_CALL && at->use != TARGET_GOES && !at->is_thread_local_call);
        add_function(search, destination_of(search->code, at));
    }
}

static struct reach end_search(struct search *search)
{
    map_free(&search->is_found);
    address_list_sort(&search->found);
    return (struct reach){search->found, search->calls_malloc};
}

struct reach flow_callees(struct code *code, uint64_t function)
{
    struct search search = {.code = code};
    search_function(&search, function);
    return end_search(&search);
}

struct reach flow_reach(struct code *code, const address_list *functions)
{
    struct search search = {.code = code};
    for (size_t i = 0; i < functions->count; i++)
        add_function(&search, functions->items[i]);
    for (size_t i = 0; i < search.found.count && !code->lacks_memory; i++)
        search_function(&search, search.found.items[i]);
    return end_search(&search);
}

bool flow_calls_mmap(const struct code *code, uint64_t function)
{
    for (struct sweep sweep = sweep_from(code, function); sweep_next(&sweep);) {
        const struct code_slot *slot =
            sweep.at.kind == INSTRUCTION_CALL ? slot_of(code, &sweep.at) : NULL;
        if (slot && slot->import && starts_with(slot->import, "mmap"))
            return true;
    }
    return false;
}

bool flow_may_change_all_registers(struct code *code, uint64_t function)
{
    struct search search = {.code = code};
    add_function(&search, function);
    for (size_t i = 0; i < search.found.count && !search.calls_unknown_code && !code->lacks_memory;
         i++)
        search_function(&search, search.found.items[i]);
    free(end_search(&search).functions.items);
    return search.calls_unknown_code;
}

/* Follows which argument each register holds. Returns false for anything but moving values about.
 */
static bool follow_move(const struct instruction *instruction, char held[REGISTER_COUNT])
{
    char moved = '-';
    if (instruction->copied_register != REGISTER_NONE)
        moved = held[instruction->copied_register];
    for (int i = 0; i < REGISTER_COUNT; i++) {
        if (instruction->writes >> i & 1)
            held[i] = moved;
    }
    return instruction->kind <= INSTRUCTION_LANDING && !instruction->writes_memory;
}

/* Whether the rest of the function only returns the result of the call that was just made. */
static bool only_returns(struct sweep *sweep)
{
    while (sweep_next(sweep) && sweep->at.kind == INSTRUCTION_PLAIN) {
        if (sweep->at.writes_memory || sweep->at.writes >> REGISTER_RAX & 1)
            return false;
    }
    return sweep->at.kind == INSTRUCTION_RETURN;
}

uint64_t flow_forwarding_target(const struct code *code, uint64_t function, char signature[8])
{
    char held[REGISTER_COUNT], passed[8] = "";
    memset(held, '-', sizeof held);
    for (size_t i = 0; signature[i]; i++)
        held[register_of_argument(i)] = signature[i];
    struct sweep sweep = sweep_from(code, function);
    while (sweep_next(&sweep) && !transfers(&sweep.at)) {
        if (!follow_move(&sweep.at, held))
            return 0;
    }
    uint64_t target = destination_of(code, &sweep.at);
    bool is_last = sweep.at.kind == INSTRUCTION_JUMP ||
                   (sweep.at.kind == INSTRUCTION_CALL && only_returns(&sweep));
    if (!target || !is_last || code_function_at(code, target) != target)
        return 0;
    /* A register may keep a copy that the target does not take, so the one in use is preferred. */
    memset(passed, '-', ARGUMENT_REGISTERS - 1);
    for (const char *letter = signature; *letter; letter++) {
        size_t i = 0;
        while (i < ARGUMENT_REGISTERS - 1 &&
               (held[register_of_argument(i)] != *letter || !flow_uses_argument(code, target, i)))
            i++;
        if (*letter != '-' && i == ARGUMENT_REGISTERS - 1)
            return 0;
        if (*letter != '-')
            passed[i] = *letter;
    }
    memcpy(signature, passed, sizeof passed);
    return target;
}

static bool uses_register(const struct code *code, uint64_t function, uint16_t bit, int jumps_left)
{
    for (struct sweep sweep = sweep_from(code, function); sweep_next(&sweep);) {
        const struct instruction *at = &sweep.at;
        if ((at->reads | at->writes) & bit)
            return at->reads & bit;
        uint64_t target = transfers(at) ? destination_of(code, at) : 0;
        if (target && target - function >= sweep.end - function && jumps_left &&
            uses_register(code, target, bit, jumps_left - 1))
            return true;
        if (at->kind == INSTRUCTION_CALL)
            return false;
    }
    return false;
}

bool flow_uses_argument(const struct code *code, uint64_t function, size_t index)
{
    return uses_register(code, function, (uint16_t)(1U << register_of_argument(index)),
                         MOST_FOLLOWED_JUMPS);
}
