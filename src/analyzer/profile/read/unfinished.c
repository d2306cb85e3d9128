#include "analyzer/profile/read/unfinished.h"

#include "analyzer/profile/model/limits.h"
#include "analyzer/profile/read/reader.h"
#include "analyzer/util/array.h"
#include "analyzer/util/string_pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int no_memory(struct unfinished *load)
{
    return error_no_memory(load->source->error);
}

static int read_process_record(struct source *source, struct format_process *process)
{
    struct file_table table;
    int result = table_open(&table, source, FORMAT_CHUNK_PROCESS);
    if (!result &&
        (!table.chunks.count || table.chunks.items[0].offset != source->header.first_chunk_offset))
        result = source_damaged(source, "it does not start with its process");
    if (!result)
        result = table_copy(&table, 0, 1, process);
    table_close(&table);
    if (!result && !process->state)
        result = error_set(source->error, ENODATA,
                           "%s is empty: its process has not begun to record", source->name);
    return result;
}

static void convert_process(const struct source *source, const struct format_process *record,
                            struct profile *profile)
{
    bool is_open = record->state == FORMAT_STATE_RUNNING &&
                   !(record->flags & (FORMAT_DETACHED | FORMAT_SNAPSHOT));
    profile->process = (struct profile_process){
        .pid = record->pid,
        .parent_pid = record->parent_pid,
        .run_id = source->header.run_id,
        .mode = record->mode,
        .state = is_open && !source->locked ? FORMAT_STATE_KILLED : record->state,
        .flags = record->flags,
        .gaps = record->gaps,
        .gap_errno = (int)record->gap_errno,
        .exit_code = record->exit_code,
        .start_unix_ns = record->start_unix_ns,
        .duration_ns = record->last_seen_ns,
        .peak_ns = record->peak_ns,
        .interval_bytes = record->interval_bytes,
        .always_above_bytes = record->always_above_bytes,
        .min_size_bytes = record->min_size_bytes,
        .max_frames = record->max_frames,
        .own_bytes = record->own_bytes,
        .unknown_frees = record->unknown_frees,
        .block_table_address = record->block_table_address,
        .start_monotonic_ns = record->start_monotonic_ns - (uint64_t)record->clock_offset_ns,
        .process_identity = record->process_identity,
        .boot_identity = record->boot_identity,
        .paths_identity = record->paths_identity,
        .pid_namespace = record->pid_namespace,
        .parent_namespace = record->parent_namespace,
        .resident = record->resident,
    };
    if (is_open && source->locked)
        profile_extend_duration(profile, profile_clock_ns());
    if (profile->process.state == FORMAT_STATE_KILLED &&
        record->resident.last_ns > record->last_seen_ns)
        profile->process.duration_ns = record->resident.last_ns;
    if (record->flags & FORMAT_REPORTS_BLOCKS)
        profile->process.gaps &= ~FORMAT_GAP_OWN_MALLOC;
    profile->totals.max_bytes = record->peak_bytes;
}

/* Text 0 is the empty string. */
static int get_text(struct unfinished *load, uint32_t id, const char **string)
{
    if (id >= load->text.count)
        return source_damaged(load->source, "a name lies outside its text");
    const char *start = (const char *)load->text.records + id;
    size_t length = strnlen(start, LIMIT_STRING_BYTES + 1);
    int result = source_check_limit(load->source, length, LIMIT_STRING_BYTES, "bytes in one name");
    if (result)
        return result;
    *string = string_pool_add_bytes(load->profile->strings, start, length);
    /* Names that overlap could otherwise take memory out of all proportion to the file. */
    if (string_pool_bytes(load->profile->strings) > 4 * (size_t)LIMIT_TEXT_BYTES)
        return source_damaged(load->source, "its names overlap");
    return *string ? 0 : no_memory(load);
}

static int convert_command(struct unfinished *load)
{
    struct profile_process *process = &load->profile->process;
    uint64_t start = load->process.command, end = start + load->process.command_bytes;
    if (end > load->text.count)
        return source_damaged(load->source, "the command lies outside its text");
    const char *text = load->text.records;
    size_t count = 0;
    for (uint64_t at = start; at < end; at += strlen(text + at) + 1)
        count++;
    int result = source_check_limit(load->source, count, LIMIT_ARGUMENTS, "arguments");
    if (result)
        return result;
    if (!(process->arguments = calloc(count + 1, sizeof *process->arguments)))
        return no_memory(load);
    for (uint64_t at = start; !result && at < end; at += strlen(text + at) + 1)
        result = get_text(load, (uint32_t)at, &process->arguments[process->argument_count++]);
    return result ? result : get_text(load, load->process.program, &process->program);
}

static int convert_bypass_names(struct unfinished *load)
{
    struct profile_process *process = &load->profile->process;
    int result = 0;
    if (load->process.bound_library)
        result = get_text(load, load->process.bound_library, &process->bound_library);
    if (!result && load->process.exec_path && process->state == FORMAT_STATE_REPLACED)
        result = get_text(load, load->process.exec_path, &process->exec_path);
    return result;
}

static int convert_modules(struct unfinished *load)
{
    struct profile *profile = load->profile;
    const struct format_module *records = load->modules.records;
    if (!(profile->modules = calloc(load->modules.count, sizeof *profile->modules)))
        return no_memory(load);
    profile->module_count = load->modules.count;
    int result = 0;
    for (uint32_t id = 1; !result && id < profile->module_count; id++) {
        struct format_module record = records[id].path ? records[id] : records[0];
        struct profile_module *module = &profile->modules[id];
        *module = (struct profile_module){
            .build_id_bytes = record.build_id_bytes,
            .load_bias = record.load_bias,
            .start = record.start,
            .end = record.end,
            .file_bytes = record.file_bytes,
            .file_mtime_ns = record.file_mtime_ns,
            .anonymous_bytes = record.anonymous_bytes,
            .flags = record.flags,
        };
        memcpy(module->build_id, record.build_id, sizeof module->build_id);
        result = get_text(load, record.path, &module->path);
    }
    return result;
}

static int convert_frames(struct unfinished *load)
{
    struct profile *profile = load->profile;
    const struct format_frame *records = load->frames.records;
    if (!(profile->frames = array_allocate(load->frames.count, sizeof *profile->frames)))
        return no_memory(load);
    profile->frame_count = load->frames.count;
    for (uint32_t id = 1; id < profile->frame_count; id++)
        if (records[id].address)
            profile->frames[id] = (struct profile_frame){.address = records[id].address,
                                                         .module = records[id].module,
                                                         .flags = records[id].flags};
    return 0;
}

/* Python frames come with their names. */
static int convert_python_frames(struct unfinished *load)
{
    struct profile *profile = load->profile;
    const struct format_frame *records = load->frames.records;
    ARRAY(struct profile_location) locations = {0};
    int result = 0;
    for (uint32_t id = 1; !result && id < profile->frame_count; id++) {
        if (!records[id].address || records[id].language != FORMAT_PYTHON)
            continue;
        struct profile_location location = {.line = records[id].line};
        if ((result = get_text(load, records[id].function, &location.function)) ||
            (result = get_text(load, records[id].file, &location.file)))
            break;
        if ((!locations.count && !ARRAY_PUSH(&locations)) || !ARRAY_APPEND(&locations, location))
            result = no_memory(load);
        profile->frames[id].language = FORMAT_PYTHON;
        profile->frames[id].first_location = (uint32_t)locations.count - 1;
        profile->frames[id].location_count = 1;
    }
    profile->locations = locations.items;
    profile->location_count = (uint32_t)locations.count;
    return result;
}

static int convert_threads(struct unfinished *load)
{
    struct profile *profile = load->profile;
    const struct format_thread *records = load->threads.records;
    if (!(profile->threads = calloc(load->threads.count, sizeof *profile->threads)))
        return no_memory(load);
    profile->thread_count = load->threads.count;
    for (uint32_t id = 1; id < profile->thread_count; id++) {
        const struct format_thread *record = records[id].state ? &records[id] : &records[0];
        size_t name_bytes = strnlen(record->name, sizeof record->name);
        profile->threads[id] = (struct profile_thread){
            .tid = record->tid,
            .state = record->state,
            .folded_threads = record->folded_threads,
            .name = string_pool_add_bytes(profile->strings, record->name, name_bytes),
            .figures = figures_of_thread(record),
        };
        if (!profile->threads[id].name)
            return no_memory(load);
    }
    return 0;
}

static int convert_labels(struct unfinished *load)
{
    struct profile *profile = load->profile;
    const struct format_label *records = load->labels.records;
    if (!(profile->labels = calloc(load->labels.count, sizeof *profile->labels)))
        return no_memory(load);
    profile->label_count = load->labels.count;
    int result = 0;
    for (uint32_t id = 1; !result && id < profile->label_count; id++)
        result = get_text(load, records[id].name, &profile->labels[id].name);
    return result;
}

static int convert_pools(struct unfinished *load)
{
    struct profile *profile = load->profile;
    const struct format_pool *records = load->pools.records;
    if (!(profile->pools = calloc(load->pools.count, sizeof *profile->pools)))
        return no_memory(load);
    profile->pool_count = 1;
    int result = 0;
    for (const struct format_pool *record = records + 1;
         !result && record < records + load->pools.count; record++) {
        if (!record->name)
            continue;
        struct profile_pool *pool = &profile->pools[profile->pool_count++];
        pool->node = record->node;
        pool->figures = figures_of_pool(record);
        result = get_text(load, record->name, &pool->name);
    }
    return result;
}

static int convert_totals(struct unfinished *load)
{
    struct profile *profile = load->profile;
    const struct format_total *records = load->totals.records;
    if (!(profile->stack_maxima = calloc(load->totals.count, sizeof *profile->stack_maxima)))
        return no_memory(load);
    profile->stack_maximum_count = 1;
    for (const struct format_total *total = records + 1; total < records + load->totals.count;
         total++) {
        if (!total->subject || total->kind > FORMAT_ACCOUNT_MAPPED)
            continue;
        if (total->kind != FORMAT_ACCOUNT_LABEL)
            profile->stack_maxima[profile->stack_maximum_count++] =
                (struct profile_stack_maximum){total->subject, total->kind, total->max_bytes};
        else if (total->subject < profile->label_count)
            profile->labels[total->subject].figures.max_bytes = total->max_bytes;
        else
            return source_damaged(load->source, "a total belongs to a label that does not exist");
    }
    return 0;
}

static int convert_lost(struct unfinished *load)
{
    struct profile *profile = load->profile;
    const struct format_lost *records = load->lost.records;
    if (!(profile->lost = calloc(load->lost.count, sizeof *profile->lost)))
        return no_memory(load);
    profile->lost_count = 1;
    int result = load->process.why_not_scanned ? get_text(load, load->process.why_not_scanned,
                                                          &profile->process.why_not_scanned)
                                               : 0;
    if (result)
        return result;
    for (const struct format_lost *lost = records + 1; lost < records + load->lost.count; lost++) {
        if (lost->account >= load->file_account_count ||
            lost->root_account >= load->file_account_count)
            return source_damaged(load->source, "lost blocks belong to no account");
        if (load->account_ids[lost->account])
            profile->lost[profile->lost_count++] = (struct profile_lost){
                load->account_ids[lost->account], lost->bytes, figure_of_blocks(lost->blocks),
                load->account_ids[lost->root_account], lost->role};
    }
    return 0;
}

/* The runtime's nodes are the model's, so they are copied only once. */
static int copy_nodes(struct unfinished *load)
{
    struct table_copy nodes = {0};
    int result = table_load(load->source, FORMAT_CHUNK_NODES, &nodes);
    load->profile->nodes = nodes.records;
    load->profile->node_count = nodes.count > FORMAT_FIRST_NODE ? nodes.count : FORMAT_FIRST_NODE;
    if (nodes.records)
        memset(nodes.records, 0, FORMAT_FIRST_NODE * sizeof(struct format_node));
    return result;
}

/* Copies each table before those that it refers to, so that every ID finds its record even while
 * the process adds more. */
static int copy_tables(struct unfinished *load)
{
    struct source *source = load->source;
    int result;
    if ((result = unfinished_copy_history(load)) ||
        (result = table_load(source, FORMAT_CHUNK_TOTALS, &load->totals)) ||
        (result = table_load(source, FORMAT_CHUNK_POOLS, &load->pools)) ||
        /* The process's FORMAT_LOST_SCANNED must be read before the table of lost blocks. */
        (result = read_process_record(source, &load->process)) ||
        (result = table_load(source, FORMAT_CHUNK_LOST, &load->lost)) ||
        (result = unfinished_copy_counters(load)) || (result = unfinished_copy_accounts(load)) ||
        (source->locked && (result = unfinished_copy_counters(load))) ||
        (result = table_load(source, FORMAT_CHUNK_THREADS, &load->threads)) ||
        (result = table_load(source, FORMAT_CHUNK_LABELS, &load->labels)) ||
        (result = copy_nodes(load)) ||
        (result = table_load(source, FORMAT_CHUNK_FRAMES, &load->frames)) ||
        (result = table_load(source, FORMAT_CHUNK_MODULES, &load->modules)))
        return result;
    return table_load(source, FORMAT_CHUNK_TEXT, &load->text);
}

int unfinished_read(struct source *source, struct profile *profile)
{
    static int (*const steps[])(struct unfinished *) = {
        convert_command,
        convert_bypass_names,
        convert_modules,
        convert_frames,
        convert_python_frames,
        convert_threads,
        convert_labels,
        convert_pools,
        convert_totals,
        convert_lost,
        unfinished_convert_samples,
        unfinished_sum_accounts,
        unfinished_make_shapes,
        unfinished_make_history,
    };
    struct unfinished load = {.source = source, .profile = profile};
    int result = copy_tables(&load);
    convert_process(source, &load.process, profile);
    for (size_t i = 0; !result && i < sizeof steps / sizeof *steps; i++)
        result = steps[i](&load);

    void *temporaries[] = {
        load.points.records,    load.series.records, load.readings.records,
        load.levels.records,    load.lives.records,  load.totals.records,
        load.lost.records,      load.pools.records,  load.threads.records,
        load.labels.records,    load.frames.records, load.modules.records,
        load.text.records,      load.account_ids,    load.shapes.counters.records,
        load.shapes.noted.items};
    for (size_t i = 0; i < sizeof temporaries / sizeof *temporaries; i++)
        free(temporaries[i]);
    return result;
}

int unfinished_read_process(struct source *source, struct profile *profile)
{
    struct format_process record = {0};
    int result = read_process_record(source, &record);
    if (result)
        return result;
    convert_process(source, &record, profile);

    char text[PROFILE_PEEK_PROGRAM_BYTES] = "";
    struct file_table table;
    result = table_open(&table, source, FORMAT_CHUNK_TEXT);
    if (!result && record.program && record.program < table.count)
        result = table_copy(&table, record.program, sizeof text - 1, text);
    table_close(&table);
    if (!result && !(profile->process.program = string_pool_add(profile->strings, text)))
        result = error_no_memory(source->error);
    return result;
}
