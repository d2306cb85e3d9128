#include "runtime/tracker/confinement.h"

#include "runtime/output/host.h"
#include "runtime/tracker/events.h"
#include "runtime/tracker/history.h"

#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>

/* In the variable, each instruction is a hexadecimal word and a dot. A comma ends each filter. */
enum {
    INSTRUCTION_TEXT_BYTES = 17,
    /* The text is built on the host's stack. Longer filters are handed on as forbidding all. */
    MOST_DESCRIBED_INSTRUCTIONS = 1500,

};

static void mark_profile(void)
{
    struct tracker *tracker = tracker_current();
    if (tracker)
        store_note_gap(&tracker->store, FORMAT_GAP_SECCOMP, SANDBOX_REFUSED);
}

void confinement_inherit(void)
{
    static bool is_done;
    static struct sock_filter code[MOST_DESCRIBED_INSTRUCTIONS];
    if (EXCHANGE(is_done, true))
        return;
    sandbox_call_on_loss(mark_profile);
    const char *cursor = host_variable(CONFINEMENT_VARIABLE);
    while (cursor && *cursor) {
        size_t length = 0;
        for (uint64_t word; length < MOST_DESCRIBED_INSTRUCTIONS &&
                            text_scan_number(&cursor, 16, &word) && *cursor == '.';
             cursor++)
            memcpy(&code[length++], &word, sizeof word);
        sandbox_add(code, length, SANDBOX_ALL_THREADS);
        sandbox_remember_pid(SYS_CALL(gettid));
        if (*cursor++ != ',')
            return;
    }
}

void confinement_forbid(const struct attach_calls *calls)
{
    static struct attach_calls known;
    static struct sock_filter code[2 * ATTACH_CALL_NUMBERS + 2];
    sandbox_call_on_loss(mark_profile);
    if (memcmp(&known, calls, sizeof known) == 0)
        return;
    known = *calls;
    size_t length = 0;
    code[length++] =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (uint32_t call = 0; call < ATTACH_CALL_NUMBERS; call++) {
        if (calls->bits[call / 8] >> call % 8 & 1) {
            code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1);
            code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL);
        }
    }
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    sandbox_add(code, length, SANDBOX_ALL_THREADS);
}

static bool is_readable(const void *start, size_t bytes)
{
    uintptr_t end = (uintptr_t)start + bytes;
    /* Without the means to check, the host is trusted to pass what the kernel can read. */
    if (!start || !sandbox_permits(SYS_rt_sigprocmask, NULL))
        return start;
    for (uintptr_t page = sys_page_of((uintptr_t)start); page < end; page += sys_page_bytes()) {
        if (!sys_is_readable(page))
            return false;
    }
    return true;
}

/* Does now what the filter may forbid: opening a child's profile, naming the thread, and reading
 * the resident size. */
static void prepare(void)
{
    struct thread *thread = tracker_enter();
    if (!thread)
        return;
    history_tick(thread->tracker);
    tracker_leave();
}

bool confinement_is_vfork_child(void)
{
    const struct tracker *tracker = tracker_current();
    uint32_t pid = tracker ? tracker->pid : LOAD_ACQUIRE(this_process)->forked_pid;
    return pid && pid != SYS_CALL(getpid);
}

/* NULL stands for strict mode, which leaves the runtime no call. */
static unsigned add_filter(const struct sock_fprog *filter, bool binds_all_threads)
{
    /* The kernel will reject these. */
    if (filter && (!is_readable(filter, sizeof *filter) || !filter->len ||
                   !is_readable(filter->filter, filter->len * sizeof *filter->filter)))
        return SANDBOX_NO_FILTER;
    enum sandbox_scope scope = confinement_is_vfork_child() ? SANDBOX_VFORK_CHILD
                               : binds_all_threads          ? SANDBOX_ALL_THREADS
                                                            : SANDBOX_THREAD;
    if (scope != SANDBOX_VFORK_CHILD) {
        sandbox_remember_pid(SYS_CALL(getpid));
        prepare();
    }
    struct lock *lock = &LOAD_ACQUIRE(this_process)->start_lock;
    bool is_locked = lock_acquire(lock);
    unsigned number = sandbox_add(filter ? filter->filter : NULL, filter ? filter->len : 0, scope);
    if (is_locked)
        lock_release(lock);
    if (scope == SANDBOX_ALL_THREADS)
        sandbox_await_holders(number);
    return number;
}

struct confinement confinement_begin(long number, const long *arguments)
{
    struct confinement confinement = {.filter = SANDBOX_NO_FILTER};
    int operation = (int)arguments[0];
    bool is_prctl = number == SYS_prctl && operation == PR_SET_SECCOMP;
    bool is_seccomp = number == SYS_seccomp;
    unsigned flags = is_seccomp ? (unsigned)arguments[1] : 0;
    if ((is_prctl && arguments[1] == SECCOMP_MODE_STRICT) ||
        (is_seccomp && operation == SECCOMP_SET_MODE_STRICT && !flags && !arguments[2]))
        confinement.filter = add_filter(NULL, false);
    else if (arguments[2] && ((is_prctl && arguments[1] == SECCOMP_MODE_FILTER) ||
                              (is_seccomp && operation == SECCOMP_SET_MODE_FILTER)))
        confinement.filter =
            add_filter((const struct sock_fprog *)arguments[2], flags & SECCOMP_FILTER_FLAG_TSYNC);
    confinement.returns_descriptor = flags & SECCOMP_FILTER_FLAG_NEW_LISTENER;
    return confinement;
}

bool confinement_end(const struct confinement *confinement, long result)
{
    bool is_installed = result == 0 || (result > 0 && confinement->returns_descriptor);
    if (!is_installed)
        sandbox_withdraw(confinement->filter);
    return is_installed && confinement->filter != SANDBOX_NO_FILTER;
}

struct description {
    struct text *entry; /* NULL while only counting. */
    size_t filter_count, instruction_count;
};

static void describe_filter(void *context, const struct sock_filter *code, size_t length)
{
    struct description *description = context;

    if (description->instruction_count + length > MOST_DESCRIBED_INSTRUCTIONS)
        length = 0;
    description->filter_count++;
    description->instruction_count += length;
    if (!description->entry)
        return;
    for (size_t i = 0; i < length; i++) {
        uint64_t word;
        memcpy(&word, &code[i], sizeof word);
        text_add_hex(description->entry, word);
        text_add(description->entry, ".");
    }
    text_add(description->entry, ",");
}

size_t confinement_description_bytes(void)
{
    struct description description = {0};
    sandbox_visit(describe_filter, &description);
    return description.filter_count ? sizeof(CONFINEMENT_VARIABLE "=") + description.filter_count +
                                          description.instruction_count * INSTRUCTION_TEXT_BYTES
                                    : 0;
}

void confinement_describe(struct text *entry)
{
    text_add(entry, CONFINEMENT_VARIABLE "=");
    sandbox_visit(describe_filter, &(struct description){.entry = entry});
}
