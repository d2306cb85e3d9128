#include "analyzer/process/attach/code_editor.h"

#include "analyzer/process/attach/safe_point.h"
#include "analyzer/process/procfs/procfs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 4096, SEARCHED_STACK_BYTES = 256 << 10 };

struct editor {
    const struct injection *injection;
    const struct patch_jump *jumps;
    size_t count;
    uint64_t lowest, highest; /* Of the jumps' addresses. */
    ARRAY(struct tracee) stopped;
};

static bool is_stopped(const struct editor *editor, pid_t tid)
{
    for (size_t i = 0; i < editor->stopped.count; i++) {
        if (editor->stopped.items[i].tid == tid)
            return true;
    }
    return tid == editor->injection->tracee->tid;
}

static bool has_ended(pid_t tid)
{
    struct procfs_status status;
    struct error ignored;
    return procfs_read_status(tid, &status, &ignored) < 0 || strchr("ZX", status.state);
}

static int stop_thread(struct editor *editor, pid_t tid)
{
    if (is_stopped(editor, tid) || has_ended(tid))
        return 0;
    if (safe_point_observe(tid) == ACTIVITY_NOT_TO_BE_DISTURBED ||
        !ARRAY_RESERVE(&editor->stopped, editor->stopped.count + 1))
        return -EAGAIN;
    int result = tracee_seize(&editor->stopped.items[editor->stopped.count], tid,
                              editor->injection->deadline_ns);
    editor->stopped.count += result == 0;
    return result == 0 || has_ended(tid) ? 0 : result == -ETIMEDOUT ? result : -EAGAIN;
}

/* A thread may start another until it is stopped, so the list is read until it has nothing new. */
static int stop_threads(struct editor *editor)
{
    struct procfs_threads threads = {0};
    struct error ignored;
    int result;
    size_t before;
    do {
        before = editor->stopped.count;
        result = procfs_read_threads(editor->injection->tracee->tid, &threads, &ignored);
        for (size_t i = 0; result == 0 && i < threads.count; i++)
            result = stop_thread(editor, threads.items[i]);
    } while (result == 0 && editor->stopped.count != before);
    free(threads.items);
    return result;
}

static bool is_inside_a_jump(const struct editor *editor, uint64_t address)
{
    if (address <= editor->lowest || address >= editor->highest + PATCH_JUMP_BYTES)
        return false;
    for (size_t i = 0; i < editor->count; i++) {
        if (address - (editor->jumps[i].address + 1) < PATCH_JUMP_BYTES - 1)
            return true;
    }
    return false;
}

/* A thread that is in a signal handler will go on at an address that is saved on its stack. */
static bool is_in_the_way(const struct editor *editor, const struct position *position)
{
    uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
    for (uint64_t at = position->sp & -sizeof *words; at < position->sp + SEARCHED_STACK_BYTES;) {
        size_t bytes = PAGE_BYTES - at % PAGE_BYTES;
        if ((position->sp < position->thread_pointer && at >= position->thread_pointer) ||
            !target_read(editor->injection->target, at, words, bytes))
            break;
        for (size_t i = 0; i < bytes / sizeof *words; i++) {
            if (is_inside_a_jump(editor, words[i]))
                return true;
        }
        at += bytes;
    }
    return is_inside_a_jump(editor, position->pc);
}

static bool is_any_in_the_way(const struct editor *editor)
{
    for (size_t i = 0; i < editor->stopped.count; i++) {
        if (is_in_the_way(editor, &editor->stopped.items[i].position))
            return true;
    }
    return is_inside_a_jump(editor, editor->injection->tracee->position.pc);
}

/* Returns how many were dealt with. */
static size_t write_bytes(const struct editor *editor, size_t count, enum edit_direction direction)
{
    const struct target *target = editor->injection->target;
    for (size_t i = 0; i < count; i++) {
        const struct patch_jump *jump = &editor->jumps[i];
        const uint8_t *from = direction == EDIT_WRITE_JUMPS ? jump->before : jump->after;
        const uint8_t *to = direction == EDIT_WRITE_JUMPS ? jump->after : jump->before;
        uint8_t present[PATCH_JUMP_BYTES];
        if (target_read(target, jump->address, present, sizeof present) &&
            memcmp(present, from, sizeof present) == 0 &&
            !target_write(target, jump->address, to, sizeof present))
            return i;
    }
    return count;
}

int code_editor_run(const struct injection *injection, const struct patch_jump *jumps, size_t count,
                    enum edit_direction direction)
{
    struct editor editor = {injection, jumps, count, .lowest = UINT64_MAX};
    for (size_t i = 0; i < count; i++) {
        editor.lowest = jumps[i].address < editor.lowest ? jumps[i].address : editor.lowest;
        editor.highest = jumps[i].address > editor.highest ? jumps[i].address : editor.highest;
    }
    int result = count ? stop_threads(&editor) : 0;
    /* A jump is one instruction, so no thread can be inside one that is taken away. */
    if (result == 0 && direction == EDIT_WRITE_JUMPS && is_any_in_the_way(&editor))
        result = -EAGAIN;
    size_t written = result == 0 ? write_bytes(&editor, count, direction) : count;
    if (written < count) {
        write_bytes(&editor, written, EDIT_RESTORE_CODE);
        result = -EPERM;
    }
    for (size_t i = 0; i < editor.stopped.count; i++)
        tracee_release(&editor.stopped.items[i]);
    free(editor.stopped.items);
    return result;
}
