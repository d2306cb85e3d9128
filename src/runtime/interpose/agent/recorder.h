/* The agent's recorder: each event enters the attachment for as long as it uses the tracker. */
#pragma once

#include "runtime/interpose/agent/attachment.h"
#include "runtime/interpose/common/wrappers.h"

void recorder_enter_and_allocate(void *block, size_t bytes, const struct caller *caller,
                                 enum known_address known);
void recorder_enter_and_free(void *block);

static ALWAYS_INLINE bool recorder_is_on(void)
{
    return attachment_is_active();
}

/* The sampler's countdown and filter may be used without entering. */
static ALWAYS_INLINE bool recorder_is_sampling(void)
{
    return LOAD(attachment->mode) == HEAPTALLY_MODE_SAMPLE &&
           LOAD(attachment->state) == attachment_user.state;
}

static ALWAYS_INLINE void recorder_allocated(void *block, size_t bytes, struct caller caller,
                                             enum known_address known)
{
    recorder_enter_and_allocate(block, bytes, &caller, known);
}

static ALWAYS_INLINE void recorder_freeing(void *block)
{
    if (block)
        recorder_enter_and_free(block);
}

/* A thread leaves the attachment while the allocator runs, so a move may outlive its tracker. */
static ALWAYS_INLINE void recorder_move_begin(void *block, struct pending_move *move)
{
    *move = (struct pending_move){.move.address = (uintptr_t)block};
    if (!block || wrapper_skips_free(block) || !attachment_enter())
        return;
    tracker_move_begin(block, &move->move);
    move->attachment = attachment_user.state;
    attachment_leave();
}

static ALWAYS_INLINE void recorder_move_end(struct pending_move *move, void *block, size_t bytes,
                                            struct caller caller)
{
    if ((!move->move.tracker && wrapper_skips_allocation(bytes)) || !attachment_enter())
        return;
    if (move->attachment != attachment_user.state)
        move->move.tracker = NULL;
    tracker_move_end(&move->move, block, bytes, &caller, KNOWN_IS_STALE);
    attachment_leave();
}
