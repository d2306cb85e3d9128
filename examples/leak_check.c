/* Pauses, resets and hooks the tracker, then lists each block that is still live. Its status is the
 * number of leaks.
 *
 *     cc -g leak_check.c $(pkg-config --cflags --libs heaptally-malloc heaptally-report)
 *     HEAPTALLY_MODE=exact ./a.out */
#include <heaptally-report.h>

#include <stdlib.h>
#include <string.h>

static void count_bytes(void *total, void *block, size_t bytes)
{
    (void)block;
    *(size_t *)total += bytes;
}

static char *read_name(void)
{
    return strdup("a name that is lost");
}

static void *read_body(void)
{
    return malloc(4096);
}

static void print_site(const heaptally_report *report, uint32_t stack)
{
    heaptally_frame frame = {.size = sizeof frame};
    for (size_t i = 0; heaptally_report_frame(report, stack, i, &frame) == 0; i++) {
        if (frame.is_site && frame.function && frame.file)
            printf(" from %s at %s:%u", frame.function, frame.file, frame.line);
    }
}

static int print_leaks(const heaptally_snapshot *snapshot)
{
    heaptally_report *report;
    if (heaptally_report_from_snapshot(snapshot, NULL, &report) < 0)
        return -1;
    heaptally_row row = {.size = sizeof row};
    for (size_t i = 0; heaptally_snapshot_row(snapshot, HEAPTALLY_TABLE_BLOCKS, i, &row) == 0;
         i++) {
        printf("%p: %ju bytes", row.address, (uintmax_t)row.live_bytes);
        print_site(report, row.stack);
        printf("\n");
    }
    heaptally_report_print(report, &(heaptally_export){.format = "folded", .view = "live"}, stdout);
    heaptally_report_free(report);
    return (int)heaptally_snapshot_count(snapshot, HEAPTALLY_TABLE_BLOCKS);
}

int main(void)
{
    void *warm_up = malloc(1 << 20);
    heaptally_pause();
    void *cache = malloc(777); /* Not recorded. */
    free(warm_up);             /* Still counts. */
    heaptally_resume();
    heaptally_reset();

    size_t hooked_bytes = 0;
    heaptally_hooks_set(&(heaptally_hooks){.context = &hooked_bytes, .on_alloc = count_bytes});
    free(read_body());
    char *name = read_name();
    void *body = read_body();
    heaptally_hooks_set(NULL);

    heaptally_snapshot *snapshot;
    heaptally_snapshot_take(&(heaptally_snapshot_options){.blocks = 1}, &snapshot);
    free(name); /* The snapshot keeps them. */
    free(body);
    free(cache);

    heaptally_row total = {.size = sizeof total};
    if (heaptally_snapshot_row(snapshot, HEAPTALLY_TABLE_PROCESS, 0, &total) < 0)
        return -1;
    printf("hooked: %zu bytes, peak: %ju bytes\n", hooked_bytes, (uintmax_t)total.peak_bytes);
    int leaks = print_leaks(snapshot);
    heaptally_snapshot_free(snapshot);
    return leaks;
}
