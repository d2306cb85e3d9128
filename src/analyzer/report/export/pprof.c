/* The pprof format. Mappings, locations and functions are numbered from 1 in the order in which
 * they are written, because Parca accepts nothing else.
 *
 * Alloy subtracts each scrape from the next, and matches samples by their addresses and labels. So
 * with options.for_scrapers, those must not depend on which processes are merged, on where they
 * were loaded, or on threads, which end and are renamed. Each inlined call is then a location of
 * its own, its address is a hash of its name and line, and samples carry no thread. */
#include "analyzer/report/common/advice.h"
#include "analyzer/report/common/calls.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/report/common/report.h"
#include "analyzer/report/export/pprof_encoder.h"
#include "analyzer/util/map.h"

#include <stdlib.h>
#include <string.h>

struct sample_type {
    const char *name;
    enum measure measure;
};

/* The first four are Go's. Except for scrapers, the fifth follows, and another if it is the view.
 */
static const struct sample_type sample_types[] = {
    {"alloc_objects", MEASURE_ALLOCATED_BLOCKS},
    {"alloc_space", MEASURE_ALLOCATED_BYTES},
    {"inuse_objects", MEASURE_LIVE_BLOCKS},
    {"inuse_space", MEASURE_LIVE_BYTES},
    {"peak_space", MEASURE_BYTES_AT_PEAK},
    {"max_space", MEASURE_MAX_BYTES},
    {"temporary_objects", MEASURE_TEMPORARY_BLOCKS},
    {"growth_space_per_second", MEASURE_GROWTH},
    {"lost_space", MEASURE_LOST_BYTES},
    {"mapped_space", MEASURE_MAPPED_BYTES},
    {"realloc_calls", MEASURE_REALLOC_CALLS},
};

#define HASHED_ADDRESS_END (UINT64_C(1) << 48)

enum {
    GO_TYPE_COUNT = 4,
    FIXED_TYPE_COUNT = 5,
    MAX_TYPE_COUNT = FIXED_TYPE_COUNT + 1,
    MAX_LABEL_COUNT = 5,
    /* Where the allocated figures are in sample_types. */
    ALLOC_OBJECTS = 0,
    ALLOC_SPACE = 1,
};

/* What one thread allocated under one label at the current stack. */
struct sample {
    uint32_t pid; /* 0: no label. */
    uint32_t thread;
    uint32_t label;
    uint32_t leaf; /* A class of sizes or lifetimes plus one, or 0. */
    int64_t values[MAX_TYPE_COUNT];
};

struct writer {
    struct pprof_encoder encoder;
    const struct analysis *analysis;
    const struct report_options *options;
    enum view_id view;
    struct sample_type types[MAX_TYPE_COUNT];
    size_t type_count;
    struct functions functions;
    struct map function_ids; /* By the indices of name and file. */
    uint32_t *mapping_ids;   /* By module. */
    /* By frame, or for scrapers by location. The stand-ins follow the analysis's locations. */
    uint32_t *location_ids;
    uint32_t mapping_count, location_count;
    ARRAY(struct sample) samples;
    ARRAY(uint64_t) stack;
};

/* Encodes a profile that holds nothing but one item of a repeated field. */
#define ENCODE_ITEM(writer, field, item)                                                           \
    do {                                                                                           \
        __typeof__(item) items[] = {item};                                                         \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                \
        part.n_##field = 1;                                                                        \
        part.field = items;                                                                        \
        pprof_encode(&(writer)->encoder, &part);                                                   \
    } while (0)

static Pprof__ValueType value_type(struct writer *writer, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.name = pprof_string(&writer->encoder, name);
    type.unit = pprof_string(&writer->encoder, unit);
    return type;
}

/* Returns the name of the view's type. */
static const char *write_sample_types(struct writer *writer)
{
    const char *default_name = NULL;
    for (size_t i = 0; i < sizeof(sample_types) / sizeof(*sample_types); i++) {
        const struct sample_type *type = &sample_types[i];
        if (type->measure == views[writer->view].measure)
            default_name = type->name;
        else if (i >= (writer->options->for_scrapers ? GO_TYPE_COUNT : FIXED_TYPE_COUNT))
            continue;
        writer->types[writer->type_count++] = *type;
        bool is_count = measures[type->measure].unit == UNIT_BLOCKS;
        Pprof__ValueType encoded = value_type(writer, type->name, is_count ? "count" : "bytes");
        ENCODE_ITEM(writer, sample_types, &encoded);
    }
    return default_name;
}

/* The difference of two readings of one process covers the time between them. Scrapers file a
 * profile under its time, and take any duration to mean that it is such a difference. */
static void set_times(Pprof__Profile *header, const struct analysis *analysis,
                      uint64_t scrape_unix_ns)
{
    const struct profile_process *first = &analysis->sources[0].profile->process;
    const struct profile_process *last =
        &analysis->sources[analysis->source_count - 1].profile->process;
    bool is_interval = analysis->is_diff && first->pid == last->pid &&
                       first->start_unix_ns == last->start_unix_ns &&
                       first->duration_ns <= last->duration_ns;
    uint64_t skipped_ns = is_interval ? first->duration_ns : 0;
    uint64_t end_ns = last->duration_ns;
    if (analysis->window && analysis->source_count == 1) {
        const struct profile_window *window = &analysis->sources[0].profile->window;
        end_ns = window->to_ns;
        skipped_ns = window->kind == WINDOW_MOMENT ? end_ns : window->from_ns;
    }
    header->start_unix_ns = scrape_unix_ns ? scrape_unix_ns : last->start_unix_ns + skipped_ns;
    header->duration_ns = scrape_unix_ns && !is_interval ? 0 : end_ns - skipped_ns;
}

static void write_header(struct writer *writer)
{
    const struct profile_process *process = &writer->analysis->sources[0].profile->process;
    Pprof__ValueType period_type = value_type(writer, "space", "bytes");
    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.default_sample_type = pprof_string(&writer->encoder, write_sample_types(writer));
    header.period_type = &period_type;
    header.period = process->mode == FORMAT_MODE_EXACT ? 1 : process->interval_bytes;
    set_times(&header, writer->analysis, writer->options->scrape_unix_ns);

    struct notes notes;
    int64_t comments[NOTES_MAX];
    notes_collect(writer->analysis, 1U << writer->view, &notes);
    for (size_t i = 0; i < notes.count; i++)
        comments[i] = pprof_string(&writer->encoder, notes.items[i].text);
    header.comments = comments;
    header.n_comments = notes.count;
    pprof_encode(&writer->encoder, &header);
}

static void write_mapping(struct writer *writer, uint32_t id)
{
    const struct analysis_module *module = &writer->analysis->modules[id];
    char build_id[2 * FORMAT_BUILD_ID_BYTES + 1] = "";
    for (size_t i = 0; i < module->original->build_id_bytes; i++)
        snprintf(build_id + 2 * i, 3, "%02x", module->original->build_id[i]);

    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = writer->mapping_ids[id] = ++writer->mapping_count;
    mapping.start = writer->options->for_scrapers ? 0 : module->original->start;
    mapping.end = writer->options->for_scrapers ? HASHED_ADDRESS_END : module->original->end;
    mapping.path = pprof_string(&writer->encoder, module->path);
    mapping.build_id = pprof_string(&writer->encoder, build_id);
    mapping.has_functions = mapping.has_files = true;
    mapping.has_lines = mapping.has_inlined_frames = true;
    ENCODE_ITEM(writer, mappings, &mapping);
}

static void write_mappings(struct writer *writer)
{
    const struct analysis *analysis = writer->analysis;
    const char *program = analysis->sources[0].profile->process.program;
    uint32_t first = 0;
    for (uint32_t id = 1; program && !first && id < analysis->module_count; id++)
        if (strcmp(basename(analysis->modules[id].path), program) == 0)
            write_mapping(writer, first = id);
    for (uint32_t id = 1; id < analysis->module_count; id++)
        if (id != first)
            write_mapping(writer, id);
}

static uint64_t function_id(struct writer *writer, uint32_t function, const char *file)
{
    Pprof__Function encoded = PPROF__FUNCTION__INIT;
    encoded.name = pprof_string(&writer->encoder, writer->functions.all.items[function].name);
    encoded.file = pprof_string(&writer->encoder, file);
    encoded.id = map_get(&writer->function_ids, encoded.name, encoded.file);
    if (!encoded.id) {
        encoded.id = writer->function_ids.count + 1;
        writer->encoder.out_of_memory |=
            !map_put(&writer->function_ids, encoded.name, encoded.file, encoded.id);
        ENCODE_ITEM(writer, functions, &encoded);
    }
    return encoded.id;
}

/* A stand-in has location 0. */
static uint64_t address_of(const struct writer *writer, uint32_t location, uint32_t function)
{
    const struct analysis_location *found = &writer->analysis->locations[location];
    if (writer->options->for_scrapers) {
        uint64_t name = map_hash_string(writer->functions.all.items[function].name);
        return map_hash(map_hash(name, map_hash_string(found->file)), found->line) %
               HASHED_ADDRESS_END;
    }
    if (!found->address)
        return 0;
    uint64_t bias =
        found->module ? writer->analysis->modules[found->module].original->load_bias : 0;
    return bias + found->address - 1; /* Within the call, not after it. */
}

/* Writes the locations of a frame as one, or else a stand-in, and returns its ID. */
static uint32_t write_location(struct writer *writer, struct analysis_frame frame,
                               uint32_t stand_in)
{
    const struct analysis_location *locations = &writer->analysis->locations[frame.first_location];
    const uint32_t *functions =
        stand_in ? &stand_in : &writer->functions.of_location[frame.first_location];
    Pprof__Line *lines = calloc(frame.location_count, sizeof(Pprof__Line));
    Pprof__Line **line_pointers = calloc(frame.location_count, sizeof(Pprof__Line *));
    writer->encoder.out_of_memory |= !lines || !line_pointers;
    for (uint32_t i = 0; lines && line_pointers && i < frame.location_count; i++) {
        lines[i] = (Pprof__Line)PPROF__LINE__INIT;
        lines[i].function = function_id(writer, functions[i], locations[i].file);
        lines[i].line = locations[i].line;
        line_pointers[i] = &lines[i];
    }
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = ++writer->location_count;
    location.mapping = writer->mapping_ids[locations->module];
    location.address = address_of(writer, frame.first_location, functions[0]);
    location.n_lines = frame.location_count;
    location.lines = line_pointers;
    ENCODE_ITEM(writer, locations, &location);
    free(lines);
    free(line_pointers);
    return location.id;
}

static void push_location(struct writer *writer, size_t key, struct analysis_frame frame,
                          uint32_t stand_in)
{
    if (!writer->location_ids[key])
        writer->location_ids[key] = write_location(writer, frame, stand_in);
    writer->encoder.out_of_memory |= !ARRAY_APPEND(&writer->stack, writer->location_ids[key]);
}

static void push_frame(struct writer *writer, uint32_t id)
{
    struct analysis_frame frame = writer->analysis->frames[id];
    if (!writer->options->for_scrapers) {
        push_location(writer, id, frame, 0);
        return;
    }
    for (uint32_t i = 0; i < frame.location_count; i++) {
        uint32_t site = writer->analysis->locations[frame.first_location + i].site;
        push_location(writer, site, (struct analysis_frame){site, 1}, 0);
    }
}

static void push_stack(struct writer *writer, uint32_t node)
{
    const struct analysis *analysis = writer->analysis;
    for (; node >= FORMAT_FIRST_NODE; node = analysis->nodes[node].parent)
        push_frame(writer, analysis->nodes[node].frame);
    uint32_t stand_in = function_of_root(node);
    if (stand_in == FUNCTION_ALL && !writer->stack.count)
        stand_in = FUNCTION_NO_FRAMES;
    if (stand_in != FUNCTION_ALL)
        push_location(writer, (size_t)analysis->location_count + stand_in,
                      (struct analysis_frame){0, 1}, stand_in);
}

struct labels {
    Pprof__Label items[MAX_LABEL_COUNT];
    Pprof__Label *pointers[MAX_LABEL_COUNT];
    size_t count;
};

static void add_label(struct writer *writer, struct labels *labels, const char *key,
                      const char *text)
{
    if (!text || !*text)
        return;
    Pprof__Label *label = &labels->items[labels->count];
    *label = (Pprof__Label)PPROF__LABEL__INIT;
    label->key = pprof_string(&writer->encoder, key);
    label->text = pprof_string(&writer->encoder, text);
    labels->pointers[labels->count++] = label;
}

/* IDs are written as text, because readers scale numeric labels and take them for quantities. */
static void add_id_label(struct writer *writer, struct labels *labels, const char *key, uint32_t id)
{
    char digits[16];
    struct text text = TEXT_IN(digits);
    text_add_decimal(&text, id);
    add_label(writer, labels, key, id ? digits : NULL);
}

static void write_sample(struct writer *writer, uint32_t node, struct sample *sample)
{
    const struct analysis *analysis = writer->analysis;
    bool is_empty = true;
    for (size_t i = 0; i < writer->type_count; i++) {
        sample->values[i] = measure_whole(writer->types[i].measure, sample->values[i]);
        is_empty &= !sample->values[i];
    }
    if (is_empty)
        return;
    if (!writer->stack.count)
        push_stack(writer, node);

    struct labels labels = {0};
    const struct analysis_thread *thread = &analysis->threads[sample->thread];
    add_label(writer, &labels, "thread", thread->name);
    add_id_label(writer, &labels, "tid", thread->tid);
    add_id_label(writer, &labels, "pid", sample->pid);
    if (sample->label)
        add_label(writer, &labels, "label", analysis->labels[sample->label].name);
    if (sample->leaf)
        add_label(writer, &labels, writer->view == VIEW_SIZES ? "size" : "lifetime",
                  advice_class_name(writer->view, sample->leaf - 1).text);

    Pprof__Sample encoded = PPROF__SAMPLE__INIT;
    encoded.n_locations = writer->stack.count;
    encoded.locations = writer->stack.items;
    encoded.n_values = writer->type_count;
    encoded.values = sample->values;
    encoded.n_labels = labels.count;
    encoded.labels = labels.pointers;
    ENCODE_ITEM(writer, samples, &encoded);
}

static int compare_owners(const void *left_sample, const void *right_sample)
{
    const struct sample *left = left_sample, *right = right_sample;
    if (left->pid != right->pid)
        return left->pid < right->pid ? -1 : 1;
    if (left->thread != right->thread)
        return left->thread < right->thread ? -1 : 1;
    if (left->label != right->label)
        return left->label < right->label ? -1 : 1;
    return (left->leaf > right->leaf) - (left->leaf < right->leaf);
}

/* Moves a share's allocated figures into a sample for each class of the view's histogram. */
static void split_into_classes(struct writer *writer, uint32_t share, struct sample *sample)
{
    struct shape shape;
    shape_clear(&shape);
    shape_add_share(&shape, writer->analysis, share);
    sample->values[ALLOC_OBJECTS] = sample->values[ALLOC_SPACE] = 0;
    for (unsigned index = 0; index < HISTOGRAM_CLASSES; index++) {
        const struct histogram_class *found =
            histogram_class(shape_in_view(&shape, writer->view), index);
        if (!found)
            continue;
        struct sample part = {sample->pid,
                              sample->thread,
                              sample->label,
                              index + 1,
                              {[ALLOC_OBJECTS] = found->blocks, [ALLOC_SPACE] = found->bytes}};
        writer->encoder.out_of_memory |= !ARRAY_APPEND(&writer->samples, part);
    }
}

/* Shares of one thread and label become one sample, so that what a diff leaves unchanged is gone.
 */
static void write_stack(struct writer *writer, uint32_t stack)
{
    const struct analysis *analysis = writer->analysis;
    bool for_scrapers = writer->options->for_scrapers;
    writer->stack.count = writer->samples.count = 0;
    uint32_t share = analysis->stacks[stack].first_share;
    for (; share; share = analysis->shares[share].next) {
        uint32_t pid = analysis->sources[analysis->shares[share].source].profile->process.pid;
        struct sample sample = {.pid = for_scrapers || analysis_is_merge(analysis) ? pid : 0,
                                .thread = for_scrapers ? 0 : analysis_share_thread(analysis, share),
                                .label = analysis_share_label(analysis, share)};
        for (size_t i = 0; i < writer->type_count; i++)
            sample.values[i] = analysis_share_value(analysis, share, writer->types[i].measure);
        if (view_has_histogram(writer->view))
            split_into_classes(writer, share, &sample);
        writer->encoder.out_of_memory |= !ARRAY_APPEND(&writer->samples, sample);
    }
    struct sample *samples = writer->samples.items;
    size_t count = writer->samples.count;
    if (count > 1)
        qsort(samples, count, sizeof(*samples), compare_owners);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 == count || compare_owners(&samples[i], &samples[i + 1])) {
            write_sample(writer, analysis->stacks[stack].node, &samples[i]);
            continue;
        }
        for (size_t type = 0; type < writer->type_count; type++)
            samples[i + 1].values[type] =
                saturating_add(samples[i + 1].values[type], samples[i].values[type]);
    }
}

static bool can_go_on(const struct writer *writer)
{
    return !writer->encoder.out_of_memory && !ferror(writer->encoder.stream);
}

static void write_all_stacks(struct writer *writer)
{
    struct figures figures;
    calls_stack_figures(writer->analysis, 0, SIDE_NET, &figures);
    struct sample stackless = {0};
    for (size_t i = 0; i < writer->type_count; i++)
        stackless.values[i] = figures.value[writer->types[i].measure];
    write_sample(writer, FORMAT_NO_STACK, &stackless);
    for (uint32_t stack = 1; stack < writer->analysis->stack_count && can_go_on(writer); stack++)
        write_stack(writer, stack);
}

static void write_largest_stacks(struct writer *writer, size_t limit, struct error *error)
{
    struct rows_query query = {.view = writer->view, .grouping = GROUPING_STACK, .limit = limit};
    uint32_t *stacks = NULL;
    size_t count = 0, omitted_count;
    writer->encoder.out_of_memory |=
        rows_rank_stacks(writer->analysis, &query, &stacks, &count, &omitted_count, error) < 0;
    for (size_t i = 0; i < count && can_go_on(writer); i++)
        write_stack(writer, stacks[i]);
    free(stacks);
}

int report_write_pprof(FILE *stream, const struct analysis *analysis,
                       const struct report_options *options, struct error *error)
{
    struct writer writer = {
        .analysis = analysis,
        .options = options,
        .view = options->view_given ? options->view : VIEW_LIVE,
        .mapping_ids = calloc(analysis->module_count, sizeof(uint32_t)),
        .location_ids =
            calloc((size_t)analysis->location_count + FUNCTION_FIRST_NAMED, sizeof(uint32_t)),
    };
    bool ok = functions_collect(&writer.functions, analysis, FUNCTIONS_BY_NAME) &&
              writer.mapping_ids && writer.location_ids;
    if (ok) {
        pprof_encoder_start(&writer.encoder, stream);
        write_header(&writer);
        write_mappings(&writer);
        if (options->row_limit)
            write_largest_stacks(&writer, options->row_limit, error);
        else
            write_all_stacks(&writer);
        ok = pprof_encoder_finish(&writer.encoder);
    }
    free(writer.stack.items);
    free(writer.samples.items);
    free(writer.mapping_ids);
    free(writer.location_ids);
    map_free(&writer.function_ids);
    functions_free(&writer.functions);
    return ok ? 0 : error_no_memory(error);
}
