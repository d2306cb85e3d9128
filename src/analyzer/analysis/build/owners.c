/* Threads, labels and pools. */
#include "analyzer/analysis/build/build.h"

#include "analyzer/util/string_pool.h"
#include "shared/base/units.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* The IDs of things by name. */
struct owner_ids {
    struct map threads, labels, pools;
};

static const char *intern(struct analysis *analysis, const char *name)
{
    return string_pool_add(analysis->strings, name ? name : "");
}

/* Returns the ID of a name. A new name gets the ID `fresh`. Returns 0 if there is no memory. */
static uint32_t id_of_name(struct map *ids, const char *name, uint32_t fresh)
{
    uint64_t *id = name ? map_slot(ids, (uintptr_t)name, 0) : NULL;
    if (id && !*id)
        *id = fresh;
    return id ? *id : 0;
}

static void add_to_sides(struct figures *net, struct figures *before, const struct figures *part,
                         int sign)
{
    figures_add(net, part, sign);
    if (sign < 0)
        figures_add(before, part, 1);
}

static bool thread_matches(const struct profile_thread *thread, const char *name,
                           const char *wanted)
{
    uint64_t tid;
    if (!wanted || (units_parse_count(wanted, &tid) && tid && tid == thread->tid))
        return true;
    /* The kernel cuts names, and the user may type the one that the program gave. */
    return strncmp(wanted, name, FORMAT_THREAD_NAME_BYTES - 1) == 0 ||
           fnmatch(wanted, name, 0) == 0;
}

static bool add_thread(struct analysis *analysis, struct analysis_source *source, uint32_t index,
                       const char *wanted, struct map *ids)
{
    const struct profile_thread *original = &source->profile->threads[index];
    const char *name = intern(analysis, original->name);
    uint32_t fresh = analysis->thread_count;
    uint32_t group = analysis->source_count > 1 ? id_of_name(ids, name, fresh) : fresh;
    if (!name || !group)
        return false;
    uint32_t id = analysis->is_diff ? group : fresh;
    struct analysis_thread *thread = &analysis->threads[id];
    analysis->thread_count += id == fresh;
    source->threads[index] = id;

    thread->name = name;
    thread->group = group;
    thread->pid = source->profile->process.pid;
    thread->state = original->state;
    thread->selected |= thread_matches(original, name, wanted);
    if (source->sign > 0) {
        thread->tid = thread->thread_count ? 0 : original->tid;
        thread->thread_count +=
            original->state == FORMAT_THREAD_FOLDED ? original->folded_threads : 1;
    }
    struct figures figures = figures_of_heap(&original->figures, &original->variances);
    add_to_sides(&thread->figures, &thread->before, &figures, source->sign);
    return true;
}

static bool add_label(struct analysis *analysis, struct analysis_source *source, uint32_t index,
                      struct map *ids)
{
    const struct profile_label *original = &source->profile->labels[index];
    const char *name = intern(analysis, original->name);
    uint32_t id = source->labels[index] = id_of_name(ids, name, analysis->label_count);
    if (!id)
        return false;
    analysis->label_count += id == analysis->label_count;
    struct analysis_label *label = &analysis->labels[id];
    struct figures figures = figures_of_heap(&original->figures, &original->variances);
    label->name = name;
    add_to_sides(&label->figures, &label->before, &figures, source->sign);
    return true;
}

static bool add_pool(struct analysis *analysis, const struct analysis_source *source,
                     uint32_t index, struct map *ids)
{
    const struct profile_pool *original = &source->profile->pools[index];
    const char *name = intern(analysis, original->name);
    uint32_t fresh = analysis->pool_count;
    uint32_t id = analysis->source_count > 1 ? id_of_name(ids, name, fresh) : fresh;
    if (!name || !id)
        return false;
    analysis->pool_count += id == fresh;
    struct analysis_pool *pool = &analysis->pools[id];
    struct figures figures = figures_of_heap(&original->figures, NULL);
    pool->name = name;
    pool->node = source->nodes ? source->nodes[original->node] : original->node;
    add_to_sides(&pool->figures, &pool->before, &figures, source->sign);
    return true;
}

static bool add_source(struct analysis *analysis, struct analysis_source *source,
                       const char *wanted_thread, struct owner_ids *ids)
{
    const struct profile *profile = source->profile;
    source->threads = calloc((size_t)profile->thread_count + 1, sizeof *source->threads);
    source->labels = calloc((size_t)profile->label_count + 1, sizeof *source->labels);
    bool ok = source->threads && source->labels;
    for (uint32_t i = 1; ok && i < profile->thread_count; i++)
        if (profile->threads[i].state != FORMAT_THREAD_UNUSED)
            ok = add_thread(analysis, source, i, wanted_thread, &ids->threads);
    for (uint32_t i = 1; ok && i < profile->label_count; i++)
        ok = add_label(analysis, source, i, &ids->labels);
    for (uint32_t i = 1; ok && i < profile->pool_count; i++)
        ok = add_pool(analysis, source, i, &ids->pools);
    return ok;
}

bool owners_build(struct analysis *analysis, const struct analysis_options *options)
{
    size_t threads = 1, labels = 1, pools = 1;
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        threads += analysis->sources[i].profile->thread_count;
        labels += analysis->sources[i].profile->label_count;
        pools += analysis->sources[i].profile->pool_count;
    }
    analysis->threads = calloc(threads, sizeof *analysis->threads);
    analysis->labels = calloc(labels, sizeof *analysis->labels);
    analysis->pools = calloc(pools, sizeof *analysis->pools);
    analysis->thread_count = analysis->label_count = analysis->pool_count = 1;

    struct owner_ids ids = {0};
    bool ok = analysis->threads && analysis->labels && analysis->pools;
    for (uint32_t i = 0; ok && i < analysis->source_count; i++)
        ok = add_source(analysis, &analysis->sources[i], options->thread, &ids);
    map_free(&ids.threads);
    map_free(&ids.labels);
    map_free(&ids.pools);
    return ok;
}

static void add_account_figures(struct analysis *analysis, const struct analysis_source *source)
{
    const struct profile *profile = source->profile;
    if (!source->lost_bytes && !source->growth &&
        !(profile->process.flags & FORMAT_TRACKS_MAPPINGS))
        return;
    for (uint32_t id = 1; id < profile->account_count; id++) {
        const struct profile_account *account = &profile->accounts[id];
        if (!account_has_more_than_heap(source, id))
            continue;
        struct figures figures = account_figures(source, id);
        figures_clear_heap(&figures);
        struct analysis_thread *thread = &analysis->threads[source->threads[account->thread]];
        struct analysis_label *label = &analysis->labels[source->labels[account->label]];
        add_to_sides(&thread->figures, &thread->before, &figures, source->sign);
        add_to_sides(&label->figures, &label->before, &figures, source->sign);
    }
}

/* The blocks without a label are the totals minus all labels. Their maximum is not recorded, so the
 * process's peak bounds it. */
static void add_unlabelled(struct analysis *analysis, const struct analysis_source *source)
{
    const struct profile *profile = source->profile;
    struct figures rest = figures_of_heap(&profile->totals, &profile->total_variances);
    for (uint32_t id = 1; id < profile->label_count; id++) {
        struct figures label =
            figures_of_heap(&profile->labels[id].figures, &profile->labels[id].variances);
        label.value[MEASURE_MAX_BYTES] = 0;
        figures_remove_part(&rest, &label);
    }
    add_to_sides(&analysis->labels[0].figures, &analysis->labels[0].before, &rest, source->sign);
}

void owners_complete(struct analysis *analysis)
{
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        add_account_figures(analysis, &analysis->sources[i]);
        add_unlabelled(analysis, &analysis->sources[i]);
    }
}
