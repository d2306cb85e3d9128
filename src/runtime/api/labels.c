#include "runtime/api/names.h"
#include "runtime/api/thread_state.h"
#include "runtime/api/usage.h"
#include "runtime/tracker/accounts.h"

#include <errno.h>

static int push(struct thread *thread, const char *name)
{
    struct api_thread *state = thread->api_state;
    if (state->label_depth == HEAPTALLY_MAX_LABEL_DEPTH)
        return -EOVERFLOW;
    int label = names_add_label(thread->tracker, name);
    if (label < 0)
        return label;
    state->outer_labels[state->label_depth++] = thread->label;
    thread->label = (uint32_t)label;
    sampler_rearm(thread);
    return 0;
}

int api_label_push(const char *name)
{
    int result = names_check(name);
    if (result < 0)
        return result;
    struct thread *thread = api_enter();
    if (!thread)
        return api_why_not_entered();
    result = push(thread, name);
    tracker_leave();
    return result;
}

int api_label_pop(void)
{
    struct thread *thread = api_enter();
    if (!thread)
        return api_why_not_entered();
    struct api_thread *state = thread->api_state;
    int result = state->label_depth ? 0 : -ENOENT;
    if (result == 0) {
        thread->label = state->outer_labels[--state->label_depth];
        sampler_rearm(thread);
    }
    tracker_leave();
    return result;
}

static struct branch *child_of(const struct tracker *tracker, struct branch *parent, unsigned type,
                               uint32_t subject)
{
    struct branch_search search = branch_search(parent, branch_key(type, subject));
    return branch_find(tracker, &search);
}

/* The branches form a tree no deeper than their keys have bits. */
static void add_label_accounts(const struct tracker *tracker, uint32_t id,
                               struct profile_figures *sum)
{
    for (; id; id = LOAD_ACQUIRE(branch_at(tracker, id)->siblings[1])) {
        const struct branch *branch = branch_at(tracker, id);
        if (tracker_account(tracker, branch->value)->kind == FORMAT_ACCOUNT_LABEL) {
            struct format_sums sums = accounts_read(tracker, branch->value);
            struct profile_figures figures = figures_of_account(&sums, sums.peak_number);
            profile_add_figures(sum, &figures);
        }
        add_label_accounts(tracker, LOAD_ACQUIRE(branch->siblings[0]), sum);
    }
}

static struct profile_figures figures_of_label(struct tracker *tracker, uint32_t label)
{
    const struct branch *total =
        child_of(tracker, &tracker->roots[ROOT_TOTALS], BRANCH_TOTAL + FORMAT_ACCOUNT_LABEL, label);
    struct profile_figures sum = {0};
    if (total)
        sum.max_bytes =
            LOAD(TABLE_AT(tracker->totals, struct format_total, total->value)->max_bytes);
    const struct branch *accounts =
        child_of(tracker, &tracker->roots[FORMAT_NO_STACK], BRANCH_LABEL, label);
    for (int side = 0; accounts && side < 2; side++)
        add_label_accounts(tracker, LOAD_ACQUIRE(accounts->children[side]), &sum);
    return sum;
}

int api_label_usage(const char *name, heaptally_usage *usage)
{
    struct tracker *tracker = api_tracker();
    int result = names_check(name);
    if (result < 0 || !tracker)
        return usage_return(result < 0 ? result : -ENODATA, usage, (struct profile_figures){0});
    uint32_t label = names_find_label(tracker, name);
    if (!label)
        return usage_return(-ENOENT, usage, (struct profile_figures){0});
    return usage_return(0, usage, figures_of_label(tracker, label));
}
