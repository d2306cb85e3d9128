#include "analyzer/serve/digest.h"

#include "analyzer/analysis/queries/site_sums.h"
#include "analyzer/report/common/names.h"
#include "analyzer/util/map.h"
#include "analyzer/util/string_pool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* How much larger a part must be to take another's place. */
#define DISPLACING_FACTOR 1.25

enum { NAME_COLUMNS = 200, CANDIDATES_PER_PART = 4 };

/* The parts of one breakdown, summed by the names that they are shown under. */
struct candidates {
    struct string_pool *strings;
    ARRAY(struct part) parts;
    struct map numbers; /* From name and place to the index plus one. */
    bool out_of_memory;
};

static uint64_t *number_slot(struct candidates *candidates, struct part *part)
{
    part->name = string_pool_add(candidates->strings, part->name);
    part->place = string_pool_add(candidates->strings, part->place);
    uint64_t *slot = NULL;
    if (part->name && part->place)
        slot = map_slot(&candidates->numbers, (uintptr_t)part->name, (uintptr_t)part->place);
    candidates->out_of_memory |= !slot;
    return slot;
}

/* NULL if it is not among them. */
static struct part *find_candidate(struct candidates *candidates, struct part part)
{
    uint64_t *number = number_slot(candidates, &part);
    return number && *number ? &candidates->parts.items[*number - 1] : NULL;
}

static void add_candidate(struct candidates *candidates, struct part part, bool may_be_new)
{
    uint64_t *number = number_slot(candidates, &part);
    if (number && *number) {
        int64_t *sum = &candidates->parts.items[*number - 1].bytes;
        *sum = saturating_add(*sum, part.bytes);
    } else if (number && may_be_new) {
        if (ARRAY_APPEND(&candidates->parts, part))
            *number = candidates->parts.count;
        else
            candidates->out_of_memory = true;
    }
}

static void add_owner(struct candidates *candidates, const char *name,
                      const struct figures *figures)
{
    char shown[NAME_BYTES];
    struct text text = TEXT_IN(shown);
    name_add_fitted(&text, name, NAME_COLUMNS);
    add_candidate(candidates, (struct part){shown, "", .bytes = figures->value[MEASURE_LIVE_BYTES]},
                  true);
}

static void add_site(struct candidates *candidates, const struct analysis *analysis,
                     uint32_t location, int64_t bytes, bool may_be_new)
{
    char name[NAME_BYTES], place[NAME_BYTES];
    struct text name_text = TEXT_IN(name), place_text = TEXT_IN(place);
    name_add_location(&name_text, analysis, location, NAME_COLUMNS);
    name_add_place(&place_text, analysis, location, NAME_COLUMNS);
    add_candidate(candidates, (struct part){name, place, .bytes = bytes}, may_be_new);
}

/* Naming is slow, so only the largest sites are candidates. A smaller one may still be shown under
 * the same name, as instances of a template are, but only if it has the same line. */
static void add_sites(struct candidates *candidates, const struct site_sums *sums,
                      enum view_id view, size_t most_parts)
{
    const struct analysis *analysis = sums->analysis;
    struct rows_query query = {.view = view, .keep_zeros = true};
    struct rows rows;
    struct error ignored;
    struct map lines = {0};
    candidates->out_of_memory |= site_sums_rank(sums, &query, &rows, &ignored) < 0;
    for (size_t i = 0; i < rows.count; i++) {
        const struct row *row = &rows.items[i];
        uint32_t line = analysis->locations[row->subject].line;
        bool is_large = i / CANDIDATES_PER_PART < most_parts;
        if (is_large)
            candidates->out_of_memory |= !map_put(&lines, line, 0, true);
        if (map_get(&lines, line, 0))
            add_site(candidates, analysis, row->subject, row->figures.value[views[view].measure],
                     is_large);
    }
    map_free(&lines);
    rows_free(&rows);
}

static void add_candidates(struct candidates *candidates, const struct site_sums *sums,
                           enum breakdown_id breakdown, size_t most_parts)
{
    const struct analysis *analysis = sums->analysis;
    switch (breakdown) {
    case BREAKDOWN_SITE_LIVE:
        add_sites(candidates, sums, VIEW_LIVE, most_parts);
        break;
    case BREAKDOWN_SITE_ALLOCATED:
        add_sites(candidates, sums, VIEW_ALLOCATED, most_parts);
        break;
    case BREAKDOWN_THREAD_LIVE:
        for (uint32_t id = 1; id < analysis->thread_count; id++)
            add_owner(candidates, analysis->threads[id].name, &analysis->threads[id].figures);
        break;
    default:
        for (uint32_t id = 1; id < analysis->label_count; id++)
            add_owner(candidates, analysis->labels[id].name, &analysis->labels[id].figures);
    }
}

static double claim_of(const struct part *part)
{
    return (double)part->bytes * (part->was_shown ? DISPLACING_FACTOR : 1);
}

static int compare_claims(const void *left_part, const void *right_part)
{
    const struct part *left = left_part, *right = right_part;
    if (claim_of(left) != claim_of(right))
        return claim_of(left) > claim_of(right) ? -1 : 1;
    if (left->was_shown != right->was_shown)
        return left->was_shown ? -1 : 1;
    int order = strcmp(left->name, right->name);
    return order ? order : strcmp(left->place, right->place);
}

/* A reading can miss the counts of an exited thread while they move to another record. Prometheus
 * would take that dip for a restart from 0, and show a huge rate. */
static void hold_counter(const struct analysis *analysis, int64_t *count, int64_t previous)
{
    if (!(analysis->sources[0].profile->process.flags & FORMAT_WAS_RESET))
        *count = larger(*count, previous);
}

static void rank_candidates(struct candidates *candidates, const struct digest *previous,
                            const struct analysis *analysis, enum breakdown_id id)
{
    for (size_t i = 0; i < previous->breakdowns[id].count; i++) {
        struct part shown = previous->breakdowns[id].items[i];
        struct part *candidate = find_candidate(candidates, shown);
        if (!candidate)
            continue;
        candidate->was_shown = true;
        if (id == BREAKDOWN_SITE_ALLOCATED)
            hold_counter(analysis, &candidate->bytes, shown.bytes);
    }
    if (candidates->parts.items)
        qsort(candidates->parts.items, candidates->parts.count, sizeof(struct part),
              compare_claims);
}

static bool fill_breakdown(struct digest *digest, const struct digest *previous,
                           const struct site_sums *sums, enum breakdown_id id, size_t most_parts)
{
    struct candidates candidates = {.strings = string_pool_create()};
    if (!candidates.strings)
        return false;
    add_candidates(&candidates, sums, id, most_parts);
    rank_candidates(&candidates, previous, sums->analysis, id);
    bool ok = !candidates.out_of_memory;
    for (size_t i = 0; ok && i < MIN(most_parts, candidates.parts.count); i++) {
        struct part part = candidates.parts.items[i];
        part.name = string_pool_add(digest->strings, part.name);
        part.place = string_pool_add(digest->strings, part.place);
        ok = part.name && part.place && ARRAY_APPEND(&digest->breakdowns[id], part);
    }
    free(candidates.parts.items);
    map_free(&candidates.numbers);
    string_pool_free(candidates.strings);
    return ok;
}

int digest_update(struct digest *digest, const struct profile *profile,
                  const struct analysis_options *options, size_t most_parts, struct error *error)
{
    struct site_sums sums;
    int result = site_sums_create(profile, options, &sums, error);
    if (result < 0)
        return result;
    const struct analysis *analysis = sums.analysis;
    struct digest next = {
        .totals = analysis->totals,
        .own_bytes = analysis->own_bytes,
        .resident_bytes = profile_last_resident_bytes(profile),
        .resident = profile->process.resident,
        .is_complete = analysis->is_complete,
        .has_much_unseen = profile_has_much_unseen(&profile->process),
        .strings = string_pool_create(),
    };
    for (enum measure id = MEASURE_ALLOCATED_BYTES; id <= MEASURE_ALLOCATED_BLOCKS; id++)
        hold_counter(analysis, &next.totals.value[id], digest->totals.value[id]);
    bool ok = next.strings;
    for (enum breakdown_id id = 0; ok && id < BREAKDOWN_COUNT; id++)
        ok = fill_breakdown(&next, digest, &sums, id, most_parts);
    site_sums_free(&sums);
    if (!ok) {
        digest_free(&next);
        return error_no_memory(error);
    }
    digest_free(digest);
    *digest = next;
    return 0;
}

void digest_free(struct digest *digest)
{
    for (enum breakdown_id id = 0; id < BREAKDOWN_COUNT; id++)
        free(digest->breakdowns[id].items);
    string_pool_free(digest->strings);
    *digest = (struct digest){0};
}

size_t digest_series_count(const struct digest *digest)
{
    enum { SERIES_WITHOUT_PARTS = 15 };
    size_t count = SERIES_WITHOUT_PARTS;
    for (enum breakdown_id id = 0; id < BREAKDOWN_COUNT; id++)
        count += digest->breakdowns[id].count;
    return count;
}
