/* Wraps an allocator's table of functions, and reports by name and by raw address.
 *
 *     cc -g wrapped_allocator.c $(pkg-config --cflags --libs heaptally-report) */
#include <heaptally-report.h>

#include <errno.h>
#include <stdlib.h>

static void *plain_allocate(void *context, size_t bytes)
{
    (void)context;
    return malloc(bytes);
}

static void plain_deallocate(void *context, void *block)
{
    (void)context;
    free(block);
}

static const heaptally_allocator plain = {
    .size = sizeof plain, .allocate = plain_allocate, .deallocate = plain_deallocate};
static heaptally_allocator tracked;

/* skip_frames keeps this helper out of the stacks. */
static void *get(size_t bytes)
{
    return tracked.allocate(tracked.context, bytes);
}

static void *load_page(void)
{
    return get(8192);
}

static void *make_tag(void)
{
    return get(16);
}

/* A block is found by its address, so a free counts wherever it happens, and however small. */
static void evict(void **blocks, int count)
{
    for (int i = 0; i < count; i++)
        tracked.deallocate(tracked.context, blocks[i]);
}

static void print_report(uint32_t no_names)
{
    heaptally_report_options options = {.size = sizeof options, .no_names = no_names};
    heaptally_export how = {.size = sizeof how, .format = "folded", .view = "live"};
    heaptally_report *report;
    if (heaptally_report_from_snapshot(NULL, &options, &report) < 0 ||
        heaptally_report_print(report, &how, stdout) < 0) {
        fprintf(stderr, "%s\n", heaptally_report_error());
        exit(1);
    }
    heaptally_report_free(report);
}

int main(void)
{
    heaptally_options options = {.size = sizeof options,
                                 .interval = 64, /* The rate: a stack for every 64 bytes or so. */
                                 .min_size = 1024,
                                 .skip_frames = 1,
                                 .max_frames = 2};
    int result = heaptally_start(&options);
    if ((result < 0 && result != -EALREADY) || heaptally_allocator_wrap(&plain, &tracked) < 0)
        return 1;

    void *pages[100], *tags[100];
    for (int i = 0; i < 100; i++) {
        pages[i] = load_page();
        tags[i] = make_tag();
    }
    evict(pages, 75);
    evict(tags, 90);

    heaptally_usage usage = {.size = sizeof usage};
    heaptally_process_usage(&usage);
    printf("live: %ju bytes in %ju blocks\n", (uintmax_t)usage.live_bytes,
           (uintmax_t)usage.live_blocks);
    print_report(0);
    print_report(1);
    return 0;
}
