#include "runtime/tracker/thread_records.h"

#include "shared/base/text.h"

#include <string.h>
#include <sys/prctl.h>

void threads_set_name(struct format_thread *record, const char *name)
{
    uint64_t words[FORMAT_THREAD_NAME_BYTES / sizeof(uint64_t)] = {0};
    memcpy(words, name, strnlen(name, sizeof words - 1));
    uint64_t *stored = (uint64_t *)record->name;
    STORE(stored[0], words[0]);
    STORE(stored[1], words[1]);
}

void threads_refresh_name(struct thread *thread)
{
    char name[FORMAT_THREAD_NAME_BYTES] = "";
    if (SYS_CALL(prctl, PR_GET_NAME, name) == 0)
        threads_set_name(thread->record, name);
}

void threads_refresh_all_names(struct tracker *tracker)
{
    for (uint32_t id = 1; id < table_end(&tracker->threads.records); id++) {
        struct format_thread *record = tracker_thread(tracker, id);
        if (LOAD_ACQUIRE(record->state) != FORMAT_THREAD_RUNNING)
            continue;
        char buffer[48];
        struct text path = TEXT_IN(buffer);
        text_add(&path, "/proc/self/task/");
        text_add_decimal(&path, LOAD(record->tid));
        text_add(&path, "/comm");
        char line[FORMAT_THREAD_NAME_BYTES + 1];
        long bytes = sys_read_file(path.data, line, sizeof line);
        if (bytes > 0) {
            line[bytes - 1] = '\0';
            threads_set_name(record, line);
        }
    }
}

struct profile_figures threads_sum_all(const struct tracker *tracker)
{
    struct profile_figures all = {0};
    for (uint32_t id = 1; id < table_end(&tracker->threads.records); id++) {
        const struct format_thread *record = tracker_thread(tracker, id);
        if (LOAD_ACQUIRE(record->state) == FORMAT_THREAD_UNUSED)
            continue;
        struct profile_figures one = figures_of_thread_ever(record);
        profile_add_figures(&all, &one);
    }
    return all;
}
