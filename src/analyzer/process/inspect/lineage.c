#include "analyzer/process/inspect/lineage.h"

#include "analyzer/util/map.h"

#include <stdlib.h>

/* A process may still fork in the last steps of its exit, after its profile has ended. */
#define EXIT_SLACK_NS 1000000000U

struct family {
    const struct profile_peek **peeks; /* From 0, with the root last. */
    size_t count;
    /* The profiles that have one PID form a chain. Both hold an index plus one. */
    struct map first_with_pid;
    size_t *next_with_pid;
};

static bool is_same_process(const struct profile_peek *left, const struct profile_peek *right)
{
    return left->pid == right->pid && left->process_identity == right->process_identity &&
           left->run_id == right->run_id &&
           (left->process_identity || left->run_id || left->start_unix_ns == right->start_unix_ns);
}

/* A namespace or a boot of 0 is unknown, and rules nothing out. */
static bool may_be_equal(uint64_t left, uint64_t right)
{
    return !left || !right || left == right;
}

static bool may_be_parent(const struct profile_peek *parent, const struct profile_peek *child)
{
    bool had_exited = parent->state == FORMAT_STATE_EXITED &&
                      parent->start_monotonic_ns + parent->duration_ns + EXIT_SLACK_NS <
                          child->start_monotonic_ns;
    return parent != child && !had_exited && parent->run_id == child->run_id &&
           may_be_equal(parent->pid_namespace, child->parent_namespace) &&
           may_be_equal(parent->boot_identity, child->boot_identity);
}

/* Lower is better. PIDs are reused, so the parent is the last to have started before the child. But
 * a forked parent's profile begins when it first allocates, which may be later. */
static uint64_t distance(const struct profile_peek *parent, const struct profile_peek *child)
{
    uint64_t start = parent->start_monotonic_ns, child_start = child->start_monotonic_ns;
    if (start <= child_start)
        return child_start - start;
    return parent->flags & FORMAT_FORKED ? INT64_MAX + (start - child_start) : UINT64_MAX;
}

/* Its index plus one, or 0. */
static size_t parent_of(const struct family *family, const struct profile_peek *child)
{
    size_t best = 0;
    uint64_t least = UINT64_MAX;
    for (size_t number = map_get(&family->first_with_pid, child->parent_pid, 0); number;
         number = family->next_with_pid[number - 1]) {
        const struct profile_peek *parent = family->peeks[number - 1];
        if (may_be_parent(parent, child) && distance(parent, child) < least) {
            least = distance(parent, child);
            best = number;
        }
    }
    return best;
}

static bool began_its_run(const struct family *family, const struct profile_peek *root)
{
    const struct profile_peek *first = root;
    for (size_t i = 0; i < family->count; i++)
        if (family->peeks[i]->run_id == root->run_id &&
            family->peeks[i]->start_monotonic_ns < first->start_monotonic_ns)
            first = family->peeks[i];
    return root->run_id && !(first->flags & FORMAT_FORKED) && is_same_process(first, root);
}

/* Parents mostly come before their children, so this takes few rounds. */
static void mark_descendants(const struct family *family, bool *marks)
{
    const struct profile_peek *root = family->peeks[family->count - 1];
    bool takes_run = began_its_run(family, root);
    for (size_t i = 0; i < family->count; i++)
        marks[i] = takes_run ? family->peeks[i]->run_id == root->run_id
                             : is_same_process(family->peeks[i], root);
    for (bool has_grown = !takes_run; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < family->count; i++) {
            size_t parent = marks[i] ? 0 : parent_of(family, family->peeks[i]);
            if (parent && marks[parent - 1])
                has_grown = marks[i] = true;
        }
    }
}

bool *lineage_find_descendants(const struct profile_peek *root,
                               const struct profile_peek *const *peeks, size_t count)
{
    struct family family = {.peeks = calloc(count + 1, sizeof(struct profile_peek *)),
                            .count = count + 1,
                            .next_with_pid = calloc(count + 1, sizeof(size_t))};
    bool ok = family.peeks && family.next_with_pid;
    for (size_t i = 0; ok && i <= count; i++) {
        family.peeks[i] = i < count ? peeks[i] : root;
        family.next_with_pid[i] = map_get(&family.first_with_pid, family.peeks[i]->pid, 0);
        ok = map_put(&family.first_with_pid, family.peeks[i]->pid, 0, i + 1);
    }
    bool *marks = ok ? calloc(count + 1, sizeof *marks) : NULL;
    if (marks)
        mark_descendants(&family, marks);
    map_free(&family.first_with_pid);
    free(family.next_with_pid);
    free(family.peeks);
    return marks;
}
