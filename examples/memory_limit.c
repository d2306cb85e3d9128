/* A cache that keeps itself within a limit, and then shows the top stacks as of the peak. Totals
 * are exact, and stacks are sampled.
 *
 *     cc -g memory_limit.c $(pkg-config --cflags --libs heaptally-malloc heaptally-report) */
#include <heaptally-report.h>

#include <stdlib.h>

enum { ENTRIES = 10000, ENTRY_BYTES = 4000 };

static void *entries[ENTRIES];
static int oldest, count;

static void add_entry(void)
{
    entries[count++] = malloc(ENTRY_BYTES);
}

static void drop_entries(double fraction)
{
    for (int end = oldest + (int)((count - oldest) * fraction + 0.5); oldest < end; oldest++)
        free(entries[oldest]);
}

static int print_top_stacks(size_t most)
{
    heaptally_options options = {.size = sizeof options};
    heaptally_snapshot *snapshot;
    heaptally_report *report;
    if (heaptally_get_options(&options) < 0 ||
        heaptally_snapshot_take(&(heaptally_snapshot_options){.order = HEAPTALLY_ORDER_AT_PEAK},
                                &snapshot) < 0 ||
        heaptally_report_from_snapshot(snapshot, &(heaptally_report_options){.strip_home = 1},
                                       &report) < 0)
        return 1;
    printf("one sample in %ju bytes\n", (uintmax_t)options.interval);
    heaptally_row row = {.size = sizeof row};
    heaptally_frame frame = {.size = sizeof frame};
    for (size_t i = 0;
         i < most && heaptally_snapshot_row(snapshot, HEAPTALLY_TABLE_STACKS, i, &row) == 0; i++) {
        heaptally_report_frame(report, row.stack, 0, &frame);
        printf("about %ju bytes at the peak: %s\n", (uintmax_t)row.bytes_at_peak,
               frame.function ? frame.function : "?");
    }
    heaptally_report_free(report);
    heaptally_snapshot_free(snapshot);
    return 0;
}

int main(int argument_count, char **arguments)
{
    const char *limit = argument_count > 1 ? arguments[1] : "30MB";
    if (heaptally_limit_set(limit) < 0) {
        fprintf(stderr, "'%s' is no limit; try 16GB, 50%% or unlimited\n", limit);
        return 2;
    }
    while (count < ENTRIES)
        add_entry();

    heaptally_limit_status status = {.size = sizeof status};
    heaptally_limit_check(&status);
    drop_entries(status.fraction_to_free);
    heaptally_footprint footprint = {.size = sizeof footprint};
    heaptally_process_footprint(&footprint);

    printf("freed %.0f%% of %ju bytes\n", 100 * status.fraction_to_free,
           (uintmax_t)status.used_bytes);
    printf("counted: %ju, resident: %ju, heaptally's own: %ju\n",
           (uintmax_t)footprint.counted_bytes, (uintmax_t)footprint.resident_bytes,
           (uintmax_t)footprint.own_bytes);
    return print_top_stacks(3);
}
