#include "runtime/tracker/accounts.h"

#include "runtime/tracker/branch.h"
#include "shared/format/figures.h"

#include <sys/param.h>

static bool has_variances(const struct tracker *tracker)
{
    return tracker->options.mode != HEAPTALLY_MODE_EXACT;
}

static struct format_variances *variances_of(const struct tracker *tracker, uint32_t account)
{
    return TABLE_AT(tracker->variances, struct format_variances, account);
}

/* Grows the tables that are indexed by account. */
static __attribute__((noinline)) bool make_room_for(struct tracker *tracker, uint32_t id)
{
    struct table *tables[] = {&tracker->accounts, &tracker->sums, &tracker->shapes.words,
                              has_variances(tracker) ? &tracker->variances : NULL, NULL};
    uint32_t usable = UINT32_MAX;
    for (size_t i = 0; tables[i]; i++) {
        if (!table_reach(&tracker->store, tables[i], id))
            return false;
        usable = MIN(usable, LOAD_ACQUIRE(tables[i]->usable));
    }
    for (uint32_t seen; (seen = LOAD(tracker->usable_accounts)) < usable;)
        shared_replace_id(&tracker->usable_accounts, seen, usable);
    /* Once the releases are in use they grow with the accounts, so that no single free has to grow
     * them by much. */
    if (LOAD(tracker->releases.usable))
        table_reach(&tracker->store, &tracker->releases, id);
    return true;
}

static ALWAYS_INLINE uint32_t add_record(struct tracker *tracker, struct format_account key)
{
    int64_t count = shared_fetch_add(&tracker->accounts.count, 1);
    uint32_t id = (uint32_t)MIN(count, TABLE_MAX_RECORDS);
    if (UNLIKELY(id >= LOAD_ACQUIRE(tracker->usable_accounts)) && !make_room_for(tracker, id))
        return 0;
    struct format_account *record = tracker_account(tracker, id);
    record->node = key.node;
    record->label = key.label;
    record->kind = key.kind;
    PUBLISH(record->thread, key.thread);
    return id;
}

/* `newest` heads the list of the thread's accounts, if it keeps one. A signal handler may add an
 * account in the middle of this, even the same one. */
static ALWAYS_INLINE uint32_t find_or_add(struct tracker *tracker, struct branch *parent,
                                          struct format_account key, uint32_t *newest)
{
    if (UNLIKELY(key.label))
        parent = branch_find_or_add(tracker, parent, branch_key(BRANCH_LABEL, key.label), key.node);
    if (!parent)
        return 0;
    struct branch_search search =
        branch_search(parent, branch_key(BRANCH_ACCOUNT + key.kind, key.thread));
    struct branch *branch = branch_find(tracker, &search);
    if (LIKELY(branch))
        return branch->value;

    uint32_t account = add_record(tracker, key);
    branch = account ? branch_add(tracker, &search, account) : NULL;
    if (!branch)
        return 0;
    if (newest && branch->value == account) {
        do
            branch->children[0] = LOAD(*newest);
        while (UNLIKELY(!arch_local_replace_32(newest, branch->children[0], LOAD(*search.link))));
    }
    return branch->value;
}

uint32_t accounts_find(struct thread *thread, struct branch *stack, uint32_t label,
                       enum format_account_kind kind)
{
    struct format_account key = {stack->value, thread->id, label, kind};
    return find_or_add(thread->tracker, stack, key, &thread->newest_account);
}

uint32_t accounts_find_heap(struct thread *thread, struct branch *stack)
{
    struct format_account key = {stack->value, thread->id, thread->label, FORMAT_ACCOUNT_HEAP};
    return find_or_add(thread->tracker, stack, key, &thread->newest_account);
}

uint32_t accounts_find_existing_label(struct tracker *tracker, uint32_t thread, uint32_t label)
{
    struct format_account key = {FORMAT_NO_STACK, thread, label, FORMAT_ACCOUNT_LABEL};
    return find_or_add(tracker, &tracker->roots[FORMAT_NO_STACK], key, NULL);
}

/* The fields of an account's sums or releases that have to do with the peak. */
struct peak_fields {
    const int64_t *live_bytes, *live_blocks;
    int64_t *bytes_at_peak;
    int64_t *blocks_at_peak; /* May be NULL. */
    uint64_t *peak_number;
};

/* The first change after a new peak saves what was live at that peak. The number is checked after
 * the load, so a value that another thread has already changed is never saved. */
static ALWAYS_INLINE bool save_at_peak(const struct tracker *tracker, struct peak_fields fields)
{
    uint64_t number = LOAD(tracker->process->peak_number);
    int64_t bytes = LOAD_ACQUIRE(*fields.live_bytes), blocks = LOAD_ACQUIRE(*fields.live_blocks);
    if (LOAD(*fields.peak_number) >= number)
        return false;
    STORE(*fields.bytes_at_peak, bytes);
    if (fields.blocks_at_peak)
        STORE(*fields.blocks_at_peak, blocks);
    PUBLISH(*fields.peak_number, number);
    return true;
}

static void copy_variance(double *to, double *from)
{
    double variance;
    __atomic_load(from, &variance, __ATOMIC_RELAXED);
    __atomic_store(to, &variance, __ATOMIC_RELAXED);
}

static void save_sums_at_peak(const struct tracker *tracker, uint32_t account)
{
    struct format_sums *sums = tracker_sums(tracker, account);
    struct format_counter *head = shapes_head(tracker, account);
    struct peak_fields fields = {&sums->live_bytes, &sums->live_blocks, &sums->bytes_at_peak,
                                 head ? &head->count : NULL, &sums->peak_number};
    if (!save_at_peak(tracker, fields) || !has_variances(tracker))
        return;
    struct format_variances *variances = variances_of(tracker, account);
    copy_variance(&variances->bytes_at_peak, &variances->live_bytes);
    if (head)
        copy_variance(&head->variance, &variances->live_blocks);
}

/* NULL if other threads have freed nothing of the account. */
static struct format_releases *releases_of(const struct tracker *tracker, uint32_t account)
{
    if (account >= LOAD_ACQUIRE(tracker->releases.usable))
        return NULL;
    return TABLE_AT(tracker->releases, struct format_releases, account);
}

/* NULL if the account is newer than the latest reset. */
static struct format_baseline *baseline_of(const struct tracker *tracker, uint32_t account)
{
    if (account >= LOAD_ACQUIRE(tracker->baselines.usable))
        return NULL;
    return TABLE_AT(tracker->baselines, struct format_baseline, account);
}

/* The counts themselves stay, because their thread adds to them without a locked instruction and
 * could overwrite a change. Variances are only ever changed by compare-and-swap. */
void accounts_reset(struct tracker *tracker, uint32_t account)
{
    struct format_sums *sums = tracker_sums(tracker, account);
    struct format_baseline *baseline = baseline_of(tracker, account);
    PUBLISH(baseline->allocated_bytes, LOAD(sums->allocated_bytes));
    PUBLISH(baseline->allocated_blocks, LOAD(sums->allocated_blocks));
    PUBLISH(baseline->temporary_blocks, LOAD(sums->temporary_blocks));
    EXCHANGE(sums->max_bytes, 0);
    shared_raise(&sums->max_bytes, accounts_read(tracker, account).live_bytes);
    if (has_variances(tracker)) {
        struct format_variances *variances = variances_of(tracker, account);
        double zero = 0;
        __atomic_store(&variances->allocated_bytes, &zero, __ATOMIC_RELAXED);
        __atomic_store(&variances->allocated_blocks, &zero, __ATOMIC_RELAXED);
        __atomic_store(&variances->temporary_blocks, &zero, __ATOMIC_RELAXED);
    }
}

struct format_sums accounts_read(const struct tracker *tracker, uint32_t account)
{
    const struct format_releases *theirs = releases_of(tracker, account);
    const struct format_sums *own = tracker_sums(tracker, account);
    struct format_releases releases = {0};
    if (theirs)
        releases = (struct format_releases){LOAD_ACQUIRE(theirs->live_bytes),
                                            LOAD_ACQUIRE(theirs->live_blocks),
                                            LOAD(theirs->bytes_at_peak), LOAD(theirs->peak_number)};
    struct format_sums sums = {LOAD(own->live_bytes),       LOAD(own->live_blocks),
                               LOAD(own->max_bytes),        LOAD(own->bytes_at_peak),
                               LOAD(own->peak_number),      LOAD(own->allocated_bytes),
                               LOAD(own->allocated_blocks), LOAD(own->temporary_blocks)};
    format_add_releases(&sums, &releases, LOAD(tracker->process->peak_number));
    const struct format_baseline *baseline = baseline_of(tracker, account);
    if (baseline)
        format_subtract_baseline(&sums, baseline);
    return sums;
}

int64_t accounts_unreported_bytes(const struct tracker *tracker, uint32_t account)
{
    const int64_t below_step = FORMAT_TOTAL_STEP_BYTES - 1;
    const struct format_releases *releases = releases_of(tracker, account);
    return (LOAD(tracker_sums(tracker, account)->live_bytes) & below_step) +
           (releases ? LOAD(releases->live_bytes) & below_step : 0);
}

void accounts_raise_maximum(struct tracker *tracker, uint32_t account)
{
    struct format_sums *sums = tracker_sums(tracker, account);
    const struct format_releases *releases = releases_of(tracker, account);
    int64_t live_bytes = LOAD(sums->live_bytes) + (releases ? LOAD(releases->live_bytes) : 0);
    if (live_bytes > LOAD(sums->max_bytes))
        STORE(sums->max_bytes, live_bytes);
}

struct format_sums *accounts_change_live(struct tracker *tracker, uint32_t account, int64_t bytes,
                                         int64_t blocks)
{
    struct format_sums *sums = tracker_sums(tracker, account);
    save_sums_at_peak(tracker, account);
    int64_t before = shared_fetch_add(&sums->live_bytes, bytes);
    shared_fetch_add(&sums->live_blocks, blocks);
    const struct format_releases *releases = releases_of(tracker, account);
    shared_raise(&sums->max_bytes, before + bytes + (releases ? LOAD(releases->live_bytes) : 0));
    if (totals_cross_step(before, before + bytes))
        totals_report_step(tracker, account, before, before + bytes);
    return sums;
}

void accounts_release(struct tracker *tracker, uint32_t account, int64_t bytes)
{
    /* If the releases cannot grow, the profile is already marked incomplete. Changing the owner's
     * sums may then lose an update, which is better than losing every free. */
    if (!table_reach(&tracker->store, &tracker->releases, account)) {
        accounts_change_live(tracker, account, -bytes, -FORMAT_ONE_BLOCK);
        return;
    }
    struct format_releases *releases = releases_of(tracker, account);
    if (LOAD(releases->peak_number) < LOAD(tracker->process->peak_number)) {
        struct format_counter *head = shapes_head(tracker, account);
        save_at_peak(tracker,
                     (struct peak_fields){&releases->live_bytes, &releases->live_blocks,
                                          &releases->bytes_at_peak, head ? &head->bytes : NULL,
                                          &releases->peak_number});
    }
    int64_t before = shared_add_pair(&releases->live_bytes, -bytes, -FORMAT_ONE_BLOCK);
    if (totals_cross_step(before, before - bytes))
        totals_report_step(tracker, account, before, before - bytes);
}

void accounts_allocate(struct tracker *tracker, uint32_t account, const struct weight *weight)
{
    struct format_sums *sums = tracker_sums(tracker, account);
    shared_fetch_add(&sums->allocated_bytes, weight->bytes);
    arch_local_add(&sums->allocated_blocks, weight->blocks);
    accounts_change_live(tracker, account, weight->bytes, weight->blocks);
    if (!weight->is_estimate)
        return;
    struct format_variances *variances = variances_of(tracker, account);
    uint64_t host_state = arch_float_enter();
    sampler_add_variance(&variances->live_bytes, weight->bytes_variance);
    sampler_add_variance(&variances->live_blocks, weight->blocks_variance);
    sampler_add_variance(&variances->allocated_bytes, weight->bytes_variance);
    sampler_add_variance(&variances->allocated_blocks, weight->blocks_variance);
    arch_float_leave(host_state);
}

void accounts_free(struct tracker *tracker, uint32_t account, const struct weight *weight,
                   bool is_temporary)
{
    struct format_sums *sums =
        accounts_change_live(tracker, account, -weight->bytes, -weight->blocks);
    if (is_temporary)
        arch_local_add(&sums->temporary_blocks, weight->blocks);
    if (!weight->is_estimate)
        return;
    struct format_variances *variances = variances_of(tracker, account);
    uint64_t host_state = arch_float_enter();
    sampler_add_variance(&variances->live_bytes, -weight->bytes_variance);
    sampler_add_variance(&variances->live_blocks, -weight->blocks_variance);
    if (is_temporary)
        sampler_add_variance(&variances->temporary_blocks, weight->blocks_variance);
    arch_float_leave(host_state);
}

void accounts_resize(struct tracker *tracker, uint32_t account, const struct weight *before,
                     const struct weight *after)
{
    int64_t growth = after->bytes - before->bytes;
    int64_t block_change = after->blocks - before->blocks;
    struct format_sums *sums = accounts_change_live(tracker, account, growth, block_change);
    if (growth > 0)
        shared_fetch_add(&sums->allocated_bytes, growth);
    if (!before->is_estimate && !after->is_estimate)
        return;

    struct format_variances *variances = variances_of(tracker, account);
    uint64_t host_state = arch_float_enter();
    sampler_add_variance(&variances->live_bytes, after->bytes_variance);
    sampler_add_variance(&variances->live_bytes, -before->bytes_variance);
    sampler_add_variance(&variances->live_blocks, after->blocks_variance);
    sampler_add_variance(&variances->live_blocks, -before->blocks_variance);
    if (growth > 0 && after->is_estimate) {
        sampler_add_variance(&variances->allocated_bytes, after->bytes_variance);
        sampler_add_variance(&variances->allocated_bytes, -before->bytes_variance);
    }
    arch_float_leave(host_state);
}

void accounts_transfer(struct tracker *tracker, uint32_t from, uint32_t to,
                       const struct weight *weight)
{
    accounts_free(tracker, from, weight, false);
    accounts_change_live(tracker, to, weight->bytes, weight->blocks);
    if (!weight->is_estimate)
        return;
    struct format_variances *variances = variances_of(tracker, to);
    uint64_t host_state = arch_float_enter();
    sampler_add_variance(&variances->live_bytes, weight->bytes_variance);
    sampler_add_variance(&variances->live_blocks, weight->blocks_variance);
    arch_float_leave(host_state);
}

uint32_t accounts_count(const struct thread *thread)
{
    uint32_t count = 0;
    for (uint32_t id = thread->newest_account; id; id = branch_at(thread->tracker, id)->children[0])
        count++;
    return count;
}

bool accounts_are_empty(const struct thread *thread)
{
    const struct tracker *tracker = thread->tracker;
    for (uint32_t id = thread->newest_account; id; id = branch_at(tracker, id)->children[0]) {
        struct format_sums sums = accounts_read(tracker, branch_at(tracker, id)->value);
        if (sums.live_blocks || sums.live_bytes)
            return false;
    }
    return true;
}

static void move_variances(const struct tracker *tracker, uint32_t from_id, uint32_t to_id)
{
    struct format_variances *from = variances_of(tracker, from_id);
    struct format_variances *to = variances_of(tracker, to_id);
    uint64_t host_state = arch_float_enter();
    sampler_add_variance(&to->bytes_at_peak, from->bytes_at_peak);
    sampler_add_variance(&to->allocated_bytes, from->allocated_bytes);
    sampler_add_variance(&to->allocated_blocks, from->allocated_blocks);
    sampler_add_variance(&to->temporary_blocks, from->temporary_blocks);
    arch_float_leave(host_state);
    /* A reading of the history may be looking at the first of these. */
    __atomic_store(&from->live_bytes, &(double){0}, __ATOMIC_RELAXED);
    from->live_blocks = from->bytes_at_peak = from->temporary_blocks = 0;
    from->allocated_bytes = from->allocated_blocks = 0;
}

/* The releases of an empty account cancel its sums. */
static void absorb_releases(struct tracker *tracker, uint32_t account)
{
    struct format_sums *sums = tracker_sums(tracker, account);
    struct format_releases *releases = releases_of(tracker, account);
    if (!releases || !LOAD(releases->live_blocks))
        return;
    struct format_sums whole = accounts_read(tracker, account);
    int64_t released_bytes = EXCHANGE(releases->live_bytes, 0);
    STORE(sums->live_bytes, 0);
    STORE(releases->live_blocks, 0);
    STORE(sums->live_blocks, 0);
    STORE(releases->bytes_at_peak, 0);
    STORE(sums->bytes_at_peak, whole.bytes_at_peak);
    STORE(sums->peak_number, whole.peak_number);
    if (released_bytes % FORMAT_TOTAL_STEP_BYTES) /* Both were rounded down. */
        totals_report_step(tracker, account, -1, 0);
}

static void move_count(int64_t *from, int64_t *baseline, int64_t *to)
{
    int64_t count = EXCHANGE(*from, 0);
    FETCH_ADD(*to, count - EXCHANGE(*baseline, 0));
}

/* Only for an account that has counters. */
static int64_t blocks_at_peak(const struct tracker *tracker, uint32_t account,
                              const struct format_counter *head)
{
    uint64_t number = LOAD(tracker->process->peak_number);
    const struct format_sums *sums = tracker_sums(tracker, account);
    const struct format_releases *releases = releases_of(tracker, account);
    int64_t blocks = sums->peak_number >= number ? head->count : sums->live_blocks;
    if (releases)
        blocks += releases->peak_number >= number ? head->bytes : releases->live_blocks;
    return blocks;
}

static void move_sums(struct tracker *tracker, uint32_t from_id, uint32_t to_id)
{
    struct format_sums *from = tracker_sums(tracker, from_id);
    struct format_sums *to = tracker_sums(tracker, to_id);
    const struct format_counter *head = shapes_head(tracker, from_id);
    int64_t blocks = head ? blocks_at_peak(tracker, from_id, head) : 0;
    absorb_releases(tracker, from_id);
    save_sums_at_peak(tracker, from_id);
    save_sums_at_peak(tracker, to_id);
    struct format_sums moved = accounts_read(tracker, from_id);
    shapes_fold(tracker, from_id, to_id, &moved, blocks);
    if (from->peak_number == to->peak_number)
        FETCH_ADD(to->bytes_at_peak, EXCHANGE(from->bytes_at_peak, 0));
    shared_raise(&to->max_bytes, EXCHANGE(from->max_bytes, 0));
    struct format_baseline none = {0};
    struct format_baseline *baseline = baseline_of(tracker, from_id) ?: &none;
    move_count(&from->temporary_blocks, &baseline->temporary_blocks, &to->temporary_blocks);
    move_count(&from->allocated_bytes, &baseline->allocated_bytes, &to->allocated_bytes);
    move_count(&from->allocated_blocks, &baseline->allocated_blocks, &to->allocated_blocks);
    STORE(from->bytes_at_peak, 0);
    if (has_variances(tracker))
        move_variances(tracker, from_id, to_id);
}

/* An account knows its node but not its stack's branch, so folded accounts have a tree of their
 * own. */
uint32_t accounts_find_folded(struct tracker *tracker, uint32_t account, uint32_t folded_thread)
{
    struct format_account key = *tracker_account(tracker, account);
    key.thread = folded_thread;
    struct branch *stack = &tracker->roots[FORMAT_NO_STACK];
    if (key.node != FORMAT_NO_STACK)
        stack = branch_find_or_add(tracker, &tracker->roots[ROOT_FOLDED],
                                   branch_key(BRANCH_FRAME, key.node), key.node);
    return stack ? find_or_add(tracker, stack, key, NULL) : 0;
}

bool accounts_fold(const struct thread *thread, uint32_t folded_thread)
{
    struct tracker *tracker = thread->tracker;
    for (uint32_t id = thread->newest_account; id; id = branch_at(tracker, id)->children[0]) {
        uint32_t account = branch_at(tracker, id)->value;
        const struct format_sums *sums = tracker_sums(tracker, account);
        if (!LOAD(sums->allocated_blocks) && !LOAD(sums->max_bytes) &&
            !shapes_has_reallocs(tracker, account))
            continue;
        uint32_t folded = accounts_find_folded(tracker, account, folded_thread);
        if (!folded)
            return false;
        move_sums(tracker, account, folded);
    }
    return true;
}
