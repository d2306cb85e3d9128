#include "analyzer/report/common/advice.h"

#include "analyzer/util/text_format.h"

#include <stdio.h>
#include <string.h>

enum {
    /* Fewer calls than this cost too little to be worth a change, unless the blocks are large. */
    LEAST_CALLS = 1000,
    LEAST_CALLS_IF_LARGE = 16,
    LARGE_BYTES = 64 << 20,
    STACK_CLASS = 10, /* Blocks of up to 1 KiB fit on any stack. */
    LEAST_GROWTH_CLASSES = 3,
};

/* A shape is plain if this share of the blocks has it. */
static const double MOST = 0.9;

uint32_t advice_callee(const struct analysis *analysis, uint32_t stack)
{
    struct stack_walk walk = stack_walk_from(analysis, analysis->stacks[stack].node);
    uint32_t site = analysis->stacks[stack].location;
    uint32_t callee = 0;
    for (uint32_t id; site && (id = stack_walk_next(&walk)) != site;)
        callee = analysis->locations[id].is_interpreter ? callee : id;
    return callee;
}

struct quantity advice_lifetime(int64_t nanoseconds)
{
    if (nanoseconds >= 10000000)
        return quantity_duration((uint64_t)nanoseconds);
    struct quantity quantity;
    double unit = nanoseconds < 1000 ? 1 : nanoseconds < 1000000 ? 1e3 : 1e6;
    double value = (double)nanoseconds / unit;
    snprintf(quantity.text, sizeof quantity.text, "%.20s %s",
             quantity_decimal(value, unit > 1 && value < 9.95).text,
             unit == 1     ? "ns"
             : unit == 1e3 ? "µs"
                           : "ms");
    return quantity;
}

struct quantity advice_class_name(enum view_id view, unsigned index)
{
    int64_t top = (int64_t)1 << index;
    return quantity_marked("up to ",
                           (view == VIEW_LIFETIMES ? advice_lifetime : quantity_bytes)(top));
}

/* Whether the site's plumbing makes room in a container that cannot use realloc. */
static bool regrows_container(const struct analysis *analysis, uint32_t stack)
{
    static const char *const growers[] = {
        "::_M_realloc_insert", "::_M_realloc_append", "_back_slow_path",    "::_M_rehash",
        "::__do_rehash",       "::_M_mutate",         "::__grow_by",        "::reserve_rehash",
        "::grow_one",          "::grow_amortized",    "::_M_default_append"};
    struct stack_walk walk = stack_walk_from(analysis, analysis->stacks[stack].node);
    uint32_t site = analysis->stacks[stack].location;
    for (uint32_t id; site && (id = stack_walk_next(&walk)) != site;) {
        const char *function = analysis->locations[id].function;
        for (size_t i = 0; function && i < sizeof growers / sizeof *growers; i++)
            if (strstr(function, growers[i]))
                return true;
    }
    return false;
}

static double whole(const struct figures *figures, enum measure measure)
{
    return (double)measure_whole(measure, figures->value[measure]);
}

/* An estimate counts only if it rests on about ten samples or more. */
static bool is_firm(const struct figures *figures, enum measure measure)
{
    return figures_error(figures, measure) < whole(figures, measure) / 3;
}

static bool advise_reserving(struct text *text, const struct analysis *analysis, uint32_t stack,
                             const struct figures *figures, const struct histogram_summary *sizes)
{
    double blocks = whole(figures, MEASURE_ALLOCATED_BLOCKS);
    double reallocs = whole(figures, MEASURE_REALLOC_CALLS);
    bool spreads = sizes->last - sizes->first + 1 >= LEAST_GROWTH_CLASSES;
    /* With --realloc origin, a realloc is no allocation and has no size. */
    bool keeps_origin = analysis->sources[0].profile->process.flags & FORMAT_REALLOC_ORIGIN;
    if (is_firm(figures, MEASURE_REALLOC_CALLS) &&
        (keeps_origin ? reallocs >= 2 * blocks : spreads && reallocs >= blocks * 2 / 3)) {
        text_add(text,
                 "Blocks are resized again and again: reserve their final size at the start.");
        return true;
    }
    if (!spreads || !stack || !regrows_container(analysis, stack))
        return false;
    text_add(text, "A container keeps outgrowing its storage: reserve room before filling it.");
    return true;
}

/* The blocks and the bytes in the classes from `first` to `last`, as shares of all. */
struct part {
    double blocks, bytes;
};

static struct part part_of(const struct histogram *sizes, unsigned first, unsigned last)
{
    struct part part = {0}, all = {0};
    for (unsigned index = 0; index < HISTOGRAM_CLASSES; index++) {
        const struct histogram_class *found = histogram_class(sizes, index);
        if (!found)
            continue;
        bool is_inside = index >= first && index <= last;
        all = (struct part){all.blocks + (double)found->blocks, all.bytes + found->total};
        part.blocks += is_inside ? (double)found->blocks : 0;
        part.bytes += is_inside ? found->total : 0;
    }
    return (struct part){all.blocks > 0 ? part.blocks / all.blocks : 0,
                         all.bytes > 0 ? part.bytes / all.bytes : 0};
}

/* For blocks that are freed before the thread allocates again. */
static bool advise_on_temporaries(struct text *text, const struct histogram *histogram,
                                  const struct histogram_summary *sizes)
{
    struct part small = part_of(histogram, 0, STACK_CLASS);
    struct part largest = part_of(histogram, sizes->last, sizes->last);
    if (small.blocks >= MOST && sizes->last > STACK_CLASS && largest.bytes >= MOST)
        text_add_format(
            text,
            "A few blocks of %s make the bytes: reuse one, and keep the small ones on "
            "the stack.",
            quantity_bytes(histogram_class_mean(&histogram->classes[sizes->last])).text);
    else if (small.blocks >= MOST)
        text_add(text, "Blocks are small and freed at once: keep them on the stack.");
    else
        text_add(text, "Each block is freed before the next is made: reuse one buffer.");
    return true;
}

/* A script can neither reserve room nor use the stack, but it can keep a large buffer. Its lines
 * also make small objects of the interpreter's, so this goes by bytes. */
static bool advise_script(struct text *text, const struct figures *figures,
                          const struct histogram *histogram, const struct histogram_summary *sizes)
{
    if (sizes->last <= STACK_CLASS || part_of(histogram, sizes->last, sizes->last).bytes < MOST ||
        whole(figures, MEASURE_MAX_BYTES) > (1 - MOST) * whole(figures, MEASURE_ALLOCATED_BYTES))
        return false;
    text_add(text, "Large blocks come and go, and few are live at once: reuse them.");
    return true;
}

bool advice_add(struct text *text, const struct analysis *analysis, uint32_t stack,
                const struct figures *figures, const struct shape *shape)
{
    struct histogram_summary sizes = histogram_summarize(&shape->sizes);
    double blocks = whole(figures, MEASURE_ALLOCATED_BLOCKS);
    double bytes = whole(figures, MEASURE_ALLOCATED_BYTES);
    double calls = blocks + whole(figures, MEASURE_REALLOC_CALLS);
    if (analysis->is_diff || !sizes.blocks || !is_firm(figures, MEASURE_ALLOCATED_BYTES) ||
        calls < (bytes >= LARGE_BYTES ? LEAST_CALLS_IF_LARGE : LEAST_CALLS))
        return false;
    if (analysis->locations[analysis->stacks[stack].site].language != FORMAT_NATIVE)
        return advise_script(text, figures, &shape->sizes, &sizes);
    if (advise_reserving(text, analysis, stack, figures, &sizes))
        return true;
    /* A block that is resized counts as temporary too, although its contents live on. */
    if (whole(figures, MEASURE_REALLOC_CALLS) > (1 - MOST) * blocks)
        return false;
    if (whole(figures, MEASURE_TEMPORARY_BLOCKS) >= MOST * blocks)
        return advise_on_temporaries(text, &shape->sizes, &sizes);
    /* The maximum is a bound, so no more than this many blocks were ever live together. */
    double most_live = whole(figures, MEASURE_MAX_BYTES) / (bytes / blocks);
    if (sizes.first != sizes.last || sizes.first <= STACK_CLASS || most_live > blocks / 100)
        return false;
    text_add(text, "Blocks of one size come and go, and few are live at once: reuse them.");
    return true;
}
