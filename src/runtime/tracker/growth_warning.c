#include "runtime/tracker/growth_warning.h"

#include "runtime/os/log.h"
#include "runtime/tracker/stacks.h"
#include "runtime/tracker/thread_records.h"

enum { MOST_FRAMES = 32, MESSAGE_BYTES = 2048 };

/* The runtime never symbolizes: addr2line takes these addresses. */
static void add_frame(const struct tracker *tracker, uint32_t id, struct text *message)
{
    const struct format_frame *frame = TABLE_AT(tracker->frames, struct format_frame, id);
    text_add(message, "    ");
    if (frame->language == FORMAT_PYTHON) {
        text_add_printable(message, TABLE_AT(tracker->text, char, frame->file));
        text_add(message, ":");
        text_add_decimal(message, frame->line);
        text_add(message, "\n");
        return;
    }
    if (frame->module) {
        uint32_t path = TABLE_AT(tracker->modules, struct format_module, frame->module)->path;
        text_add_printable(message, TABLE_AT(tracker->text, char, path));
        text_add(message, "+");
    }
    text_add(message, "0x");
    text_add_hex(message, frame->address);
    text_add(message, "\n");
}

static void add_stack(const struct tracker *tracker, uint32_t id, struct text *message)
{
    for (int count = 0; id >= FORMAT_FIRST_NODE && count < MOST_FRAMES; count++) {
        const struct format_node *node = TABLE_AT(tracker->nodes, struct format_node, id);
        size_t whole_lines = message->length;
        add_frame(tracker, node->frame, message);
        if (message->overflowed) {
            text_cut(message, whole_lines);
            return;
        }
        id = node->parent;
    }
}

void growth_warning_log(struct thread *thread, int64_t live_bytes, const struct caller *caller)
{
    int64_t step = (int64_t)thread->tracker->options.warn_every;
    thread->next_warning_bytes = (live_bytes / step + 1) * step;
    threads_refresh_name(thread);

    char buffer[MESSAGE_BYTES];
    struct text message = TEXT_IN(buffer);
    text_add(&message, LOG_PREFIX "thread ");
    text_add_decimal(&message, thread->record->tid);
    text_add(&message, " (");
    text_add_printable(&message, thread->record->name);
    text_add(&message, ") has grown to ");
    text_add_decimal(&message, (uint64_t)live_bytes);
    text_add(&message, " bytes, allocating at:\n");
    const struct branch *stack = stacks_capture(thread, caller);
    if (stack)
        add_stack(thread->tracker, stack->value, &message);
    log_write(&message);
}
