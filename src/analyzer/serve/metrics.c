#include "analyzer/serve/metrics.h"

#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/util/strings.h"

#include <inttypes.h>
#include <math.h>

/* A metric's type follows from its name: a counter ends in _total, and the rest are gauges. */
struct family {
    const char *name; /* After "heaptally_". */
    const char *help;
    void (*write)(FILE *stream, const struct family *family, const struct member *member);
    enum measure measure;
    enum breakdown_id breakdown;
    const char *name_label, *place_label;
};

/* The value has no line breaks and is valid UTF-8. */
static void write_label(FILE *stream, const char *separator, const char *name, const char *value)
{
    fprintf(stream, "%s%s=\"", separator, name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            fputc_unlocked('\\', stream);
        fputc_unlocked(*value, stream);
    }
    fputc_unlocked('"', stream);
}

/* Leaves the list of labels open. */
static void begin_series(FILE *stream, const struct family *family, const struct member *member)
{
    char program[NAME_BYTES];
    struct text text = TEXT_IN(program);
    escape_add_terminal(&text, member->peek.program);
    fprintf(stream, "heaptally_%s", family->name);
    write_label(stream, "{", "program", program);
    fprintf(stream, ",pid=\"%" PRIu32 "\",process=\"%s\"", member->peek.pid, member->id);
}

static void end_series(FILE *stream, int64_t value)
{
    fprintf(stream, "} %" PRId64 "\n", value);
}

static void write_series(FILE *stream, const struct family *family, const struct member *member,
                         int64_t value)
{
    begin_series(stream, family, member);
    end_series(stream, value);
}

static void write_info(FILE *stream, const struct family *family, const struct member *member)
{
    begin_series(stream, family, member);
    write_label(stream, ",", "mode", notes_mode_name(member->peek.mode));
    write_label(stream, ",", "state", member_state_name(member));
    end_series(stream, 1);
}

static void write_running(FILE *stream, const struct family *family, const struct member *member)
{
    write_series(stream, family, member, member_is_running(member));
}

static void write_complete(FILE *stream, const struct family *family, const struct member *member)
{
    write_series(stream, family, member, member->digest.is_complete);
}

static void write_start(FILE *stream, const struct family *family, const struct member *member)
{
    write_series(stream, family, member, (int64_t)(member->peek.start_unix_ns / 1000000000U));
}

static void write_total(FILE *stream, const struct family *family, const struct member *member)
{
    write_series(stream, family, member,
                 measure_whole(family->measure, member->digest.totals.value[family->measure]));
}

static void write_error(FILE *stream, const struct family *family, const struct member *member)
{
    write_series(stream, family, member,
                 llround(figures_error(&member->digest.totals, family->measure)));
}

static void write_resident(FILE *stream, const struct family *family, const struct member *member)
{
    if (member->digest.resident_bytes)
        write_series(stream, family, member, member->digest.resident_bytes);
}

static void write_peak_resident(FILE *stream, const struct family *family,
                                const struct member *member)
{
    if (member->digest.resident.peak_bytes)
        write_series(stream, family, member, member->digest.resident.peak_bytes);
}

static void write_unseen(FILE *stream, const struct family *family, const struct member *member)
{
    if (member->digest.resident.anonymous_peak_bytes)
        write_series(stream, family, member, member->digest.resident.unseen_bytes);
}

static void write_headroom(FILE *stream, const struct family *family, const struct member *member)
{
    if (member->digest.knows_headroom)
        write_series(stream, family, member, member->digest.headroom_bytes);
}

static void write_own(FILE *stream, const struct family *family, const struct member *member)
{
    write_series(stream, family, member, member->digest.own_bytes);
}

static void write_parts(FILE *stream, const struct family *family, const struct member *member)
{
    for (size_t i = 0; i < member->digest.breakdowns[family->breakdown].count; i++) {
        const struct part *part = &member->digest.breakdowns[family->breakdown].items[i];
        begin_series(stream, family, member);
        write_label(stream, ",", family->name_label, part->name);
        if (family->place_label)
            write_label(stream, ",", family->place_label, part->place);
        end_series(stream, part->bytes);
    }
}

static const struct family families[] = {
    {"process_info", "The mode and state of the process. Always 1.", .write = write_info},
    {"process_running", "1 while the process records; 0 once its figures are final.",
     .write = write_running},
    {"process_complete", "0 if recording had to stop, or allocations went past it, else 1.",
     .write = write_complete},
    {"process_start_time_seconds", "When recording began, as Unix time.", .write = write_start},
    {"live_bytes", "Bytes allocated and not yet freed.", write_total,
     .measure = MEASURE_LIVE_BYTES},
    {"live_error_bytes", "Standard error of the live bytes; 0 where they are exact.", write_error,
     .measure = MEASURE_LIVE_BYTES},
    {"live_blocks", "Blocks allocated and not yet freed.", write_total,
     .measure = MEASURE_LIVE_BLOCKS},
    {"peak_bytes", "Most bytes that were live at once. Leans high in sample mode.", write_total,
     .measure = MEASURE_MAX_BYTES},
    {"allocated_bytes_total", "Bytes allocated, whether freed or not.", write_total,
     .measure = MEASURE_ALLOCATED_BYTES},
    {"allocated_blocks_total", "Blocks allocated, whether freed or not.", write_total,
     .measure = MEASURE_ALLOCATED_BLOCKS},
    {"resident_bytes", "Resident memory of the process.", .write = write_resident},
    {"peak_resident_bytes", "Most memory that was resident at once.", .write = write_peak_resident},
    {"unseen_bytes", "Most resident anonymous memory that the heap did not explain.",
     .write = write_unseen},
    {"headroom_bytes", "Memory that is left under the limits of its cgroups and the machine.",
     .write = write_headroom},
    {"own_bytes", "Memory that heaptally itself takes in the process.", .write = write_own},
    {"site_live_bytes", "Live bytes of the sites that hold most.", write_parts,
     .breakdown = BREAKDOWN_SITE_LIVE, "function", "location"},
    {"site_allocated_bytes_total", "Bytes allocated by the sites that have allocated most.",
     write_parts, .breakdown = BREAKDOWN_SITE_ALLOCATED, "function", "location"},
    {"thread_live_bytes", "Live bytes of the thread names that hold most.", write_parts,
     .breakdown = BREAKDOWN_THREAD_LIVE, "thread"},
    {"label_live_bytes", "Live bytes of the labels that hold most.", write_parts,
     .breakdown = BREAKDOWN_LABEL_LIVE, "label"},
};

static void write_heading(FILE *stream, const char *name, const char *help)
{
    fprintf(stream, "# HELP heaptally_%s %s\n# TYPE heaptally_%s %s\n", name, help, name,
            ends_with(name, "_total") ? "counter" : "gauge");
}

static void write_count(FILE *stream, const char *name, const char *help, size_t count)
{
    write_heading(stream, name, help);
    fprintf(stream, "heaptally_%s %zu\n", name, count);
}

static void write_own_metrics(FILE *stream, const struct fleet *fleet)
{
    write_heading(stream, "build_info", "The version of heaptally serve. Always 1.");
    fputs("heaptally_build_info{version=\"" HEAPTALLY_VERSION "\"} 1\n", stream);
    write_count(stream, "serve_processes", "Processes whose profiles can be fetched.",
                fleet->processes.count);
    write_count(stream, "serve_omitted_processes",
                "Processes left out of the metrics by --max-processes.", fleet->omitted_count);
    write_count(stream, "serve_young_processes", "Processes left out of the metrics by --min-age.",
                fleet->young_count);
    write_count(stream, "serve_deleted_files_total", "Profiles that --keep-files has deleted.",
                fleet->deleted_count);
    write_count(stream, "serve_keeping_failures_total",
                "Profiles that --keep-files could not finish or delete.",
                fleet->keeping_failure_count);
    write_count(stream, "serve_skipped_files", "Files and directories that cannot be read.",
                fleet_skipped_count(fleet));
}

static void write_programs(FILE *stream, const struct programs *programs)
{
    static const struct {
        const char *name, *help;
    } totals[PROGRAM_FIGURE_COUNT] = {
        [PROGRAM_RUNNING] = {"program_running_processes", "Its processes that are recording."},
        [PROGRAM_LIVE_BYTES] = {"program_live_bytes", "Live bytes of its running processes."},
        [PROGRAM_PEAK_BYTES] =
            {"program_peak_bytes",
             "The highest peak of one of its processes, running or lately ended."},
        [PROGRAM_ALLOCATED_BYTES] = {"program_allocated_bytes_total",
                                     "Bytes allocated by all its processes."},
        [PROGRAM_STARTED] = {"program_started_total", "Its processes that were seen."},
        [PROGRAM_KILLED] = {"program_killed_total", "Those of them that ended without an exit."},
    };
    for (enum program_figure figure = 0; figure < PROGRAM_FIGURE_COUNT; figure++) {
        write_heading(stream, totals[figure].name, totals[figure].help);
        for (size_t i = 0; i < programs->list.count; i++) {
            fprintf(stream, "heaptally_%s", totals[figure].name);
            write_label(stream, "{", "program", programs->list.items[i].name);
            end_series(stream, programs->list.items[i].figures[figure]);
        }
    }
}

void metrics_write(FILE *stream, const struct fleet *fleet)
{
    write_own_metrics(stream, fleet);
    write_programs(stream, &fleet->programs);
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        write_heading(stream, families[i].name, families[i].help);
        for (size_t j = 0; j < fleet->processes.count; j++) {
            if (fleet->processes.items[j]->digest_is_current)
                families[i].write(stream, &families[i], fleet->processes.items[j]);
        }
    }
}
