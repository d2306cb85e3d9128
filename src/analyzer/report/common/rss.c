#include "analyzer/report/common/rss.h"

#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"

#include <stdlib.h>

enum { PROMISED_PERCENT = 2, NAME_COLUMNS = 60 };

const struct rss_part_info rss_parts[RSS_PART_COUNT] = {
    [RSS_LIVE_HEAP] = {"live_heap_bytes", "live heap", "blocks that the program holds"},
    [RSS_ALLOCATOR_SLACK] = {"allocator_slack_bytes", "allocator slack",
                             "freed but kept, padding, bookkeeping"},
    [RSS_OTHER_ANONYMOUS] = {"other_anonymous_bytes", "other anonymous",
                             "the program's mmap, zeroed globals"},
    [RSS_THREAD_STACKS] = {"thread_stacks_bytes", "thread stacks", "as deep as they ever were"},
    [RSS_MAPPED_FILES] = {"mapped_files_bytes", "mapped files", "code, and data from files"},
    [RSS_OWN] = {"own_bytes", "heaptally", "its tables, library and profile"},
};

static void add_warnings(struct rss_report *report)
{
    struct notes *notes = &report->notes;
    const struct rss *rss = report->rss;
    uint32_t flags = rss_report_process(report)->flags;
    notes_collect(report->analysis, 0, notes);
    while (notes->count && notes->items[notes->count - 1].level == NOTE_REMARK)
        notes->count--;
    if (llabs(rss_unexplained_bytes(rss)) > rss->kernel_bytes / 100 * PROMISED_PERCENT)
        notes_add(
            notes, NOTE_WARNING,
            "the parts differ from the kernel's figure by %s: the process changed while it was "
            "read, or the kernel's count lags",
            quantity_bytes(llabs(rss_unexplained_bytes(rss))).text);
    if (flags & (FORMAT_FORKED | FORMAT_ATTACHED | FORMAT_WAS_PAUSED))
        notes_add(
            notes, NOTE_WARNING, "blocks from %s are unknown, so they count as allocator slack%s",
            flags & FORMAT_FORKED     ? "before the fork"
            : flags & FORMAT_ATTACHED ? "before the attach"
                                      : "a pause in tracking",
            flags & FORMAT_ATTACHED && rss->has_foreign_malloc
                ? "; the allocator's pages without a known block count as other anonymous memory"
                : "");
    if (!rss->knows_stacks)
        notes_add(
            notes, NOTE_WARNING,
            "the stacks of threads but the first, and memory that an allocator has mapped, may "
            "count as other anonymous memory; under `heaptally run` they are told apart");
}

static bool is_notable(const struct rss *rss, int64_t bytes)
{
    return bytes >= 1 << 20 && bytes >= rss->kernel_bytes / 10;
}

static void advise_on_pins(struct rss_report *report, int64_t bytes)
{
    struct text text = notes_add(
        &report->notes, NOTE_REMARK,
        "%s of the slack shares its pages with live blocks, so no allocator can give it back.",
        quantity_bytes(bytes).text);
    if (!report->pins.all.count || report->pins.all.items[0].usage.pinned_bytes < bytes / 4)
        return;
    text_add(&text, " Much of it is pinned by the blocks from ");
    name_add_location(&text, report->analysis, report->pins.all.items[0].location, NAME_COLUMNS);
    text_add(&text,
             ", which outlive their neighbours or are too small for the allocator. Keep them "
             "together, in a pool or an array of their own, or allocate them before the "
             "short-lived blocks.");
}

static void add_remarks(struct rss_report *report)
{
    struct notes *notes = &report->notes;
    const struct rss *rss = report->rss;
    const struct profile_process *process = rss_report_process(report);
    if (is_notable(rss, rss->free_page_bytes))
        notes_add(notes, NOTE_REMARK, "%s of the slack is in pages without any live block: %s.",
                  quantity_bytes(rss->free_page_bytes).text,
                  rss->has_foreign_malloc ? "see the allocator's options for giving memory back"
                                          : "malloc_trim(0) would give most of that back");
    int64_t between_bytes = rss->parts[RSS_ALLOCATOR_SLACK] - rss->free_page_bytes;
    report->has_notable_pins = rss->free_page_bytes >= 0 && is_notable(rss, between_bytes);
    if (report->has_notable_pins)
        advise_on_pins(report, between_bytes);
    if (rss->lazy_free_bytes)
        notes_add(notes, NOTE_REMARK,
                  "%s was given up with MADV_FREE, and stays resident until the kernel needs it.",
                  quantity_bytes(rss->lazy_free_bytes).text);
    if (rss->swapped_bytes)
        notes_add(notes, NOTE_REMARK, "Another %s is swapped out.",
                  quantity_bytes(rss->swapped_bytes).text);
    if (is_notable(rss, rss->parts[RSS_OTHER_ANONYMOUS]) &&
        !(process->flags & FORMAT_TRACKS_MAPPINGS))
        notes_add(notes, NOTE_REMARK,
                  "`heaptally run --mmap` shows who made the anonymous mappings.");
    if (process->mode == FORMAT_MODE_SAMPLE)
        notes_add(notes, NOTE_REMARK,
                  "Samples divide the heap into live blocks and slack; their sum is "
                  "measured.");
    if (process->mode != FORMAT_MODE_EXACT)
        notes_add(notes, NOTE_REMARK,
                  "Exact mode also shows how much of each site's blocks is resident.");
}

int rss_report_prepare(struct rss_report *report, const struct analysis *analysis,
                       const struct rss *rss, size_t row_limit, struct error *error)
{
    *report = (struct rss_report){.analysis = analysis, .rss = rss};
    report->shown_file_count =
        row_limit && row_limit < rss->files.count ? row_limit : rss->files.count;
    if (!rss_sites_rank(analysis, rss, RSS_BLOCKS_BY_SIZE, row_limit, &report->blocks) ||
        !rss_sites_rank(analysis, rss, RSS_BLOCKS_BY_PINNED, row_limit, &report->pins) ||
        !rss_sites_rank(analysis, rss, RSS_MAPPINGS_BY_SIZE, row_limit, &report->mappings))
        return error_no_memory(error);
    add_warnings(report);
    add_remarks(report);
    return 0;
}

void rss_report_free(struct rss_report *report)
{
    free(report->blocks.all.items);
    free(report->pins.all.items);
    free(report->mappings.all.items);
}
