#include "analyzer/profile/columns/schema.h"

#include "analyzer/profile/model/limits.h"

#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names of types and members.
#define COLUMN(row, member, coding)                                                                \
    {                                                                                              \
        offsetof(struct row, member), sizeof(__typeof__(((struct row *)0)->member)),               \
            FINISHED_##coding                                                                      \
    }

#define FIGURES(row, member)                                                                       \
    COLUMN(row, member.live_bytes, PLAIN), COLUMN(row, member.live_blocks, PLAIN),                 \
        COLUMN(row, member.bytes_at_peak, PLAIN), COLUMN(row, member.max_bytes, PLAIN),            \
        COLUMN(row, member.allocated_bytes, PLAIN), COLUMN(row, member.allocated_blocks, PLAIN),   \
        COLUMN(row, member.temporary_blocks, PLAIN)

#define VARIANCES(row, member)                                                                     \
    COLUMN(row, member.live_bytes, PLAIN), COLUMN(row, member.live_blocks, PLAIN),                 \
        COLUMN(row, member.bytes_at_peak, PLAIN), COLUMN(row, member.allocated_bytes, PLAIN),      \
        COLUMN(row, member.allocated_blocks, PLAIN), COLUMN(row, member.temporary_blocks, PLAIN)

#define TABLE(type, name, limit, first_id, rows, count, columns)                                   \
    {                                                                                              \
        FINISHED_CHUNK_##type, limit, name, first_id, offsetof(struct schema_image, rows),         \
            offsetof(struct schema_image, count),                                                  \
            sizeof(__typeof__(*((struct schema_image *)0)->rows)), columns, COUNT_OF(columns)      \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define BUILD_ID_WORD(index)                                                                       \
    {                                                                                              \
        offsetof(struct profile_module, build_id) + (index) * sizeof(uint64_t), sizeof(uint64_t),  \
            FINISHED_PLAIN                                                                         \
    }

static const struct schema_column process[] = {
    COLUMN(profile, process.pid, PLAIN),
    COLUMN(profile, process.parent_pid, PLAIN),
    COLUMN(profile, process.program, STRING),
    COLUMN(profile, process.mode, PLAIN),
    COLUMN(profile, process.state, PLAIN),
    COLUMN(profile, process.flags, PLAIN),
    COLUMN(profile, process.gaps, PLAIN),
    COLUMN(profile, process.gap_errno, PLAIN),
    COLUMN(profile, process.exit_code, PLAIN),
    COLUMN(profile, process.exit_signal, PLAIN),
    COLUMN(profile, process.start_unix_ns, PLAIN),
    COLUMN(profile, process.duration_ns, PLAIN),
    COLUMN(profile, process.peak_ns, PLAIN),
    COLUMN(profile, process.interval_bytes, PLAIN),
    COLUMN(profile, process.always_above_bytes, PLAIN),
    COLUMN(profile, process.min_size_bytes, PLAIN),
    COLUMN(profile, process.max_frames, PLAIN),
    COLUMN(profile, process.own_bytes, PLAIN),
    COLUMN(profile, process.unknown_frees, PLAIN),
    COLUMN(profile, has_names, PLAIN),
    FIGURES(profile, totals),
    VARIANCES(profile, total_variances),
    COLUMN(profile, process.start_monotonic_ns, PLAIN),
    COLUMN(profile, process.process_identity, PLAIN),
    COLUMN(profile, process.boot_identity, PLAIN),
    COLUMN(profile, process.paths_identity, PLAIN),
    COLUMN(profile, process.pid_namespace, PLAIN),
    COLUMN(profile, process.parent_namespace, PLAIN),
    COLUMN(profile, process.resident.peak_bytes, PLAIN),
    COLUMN(profile, process.resident.last_bytes, PLAIN),
    COLUMN(profile, process.resident.last_ns, PLAIN),
    COLUMN(profile, process.resident.excluded_bytes, PLAIN),
    COLUMN(profile, process.resident.heap_span_bytes, PLAIN),
    COLUMN(profile, process.resident.allocator_bytes, PLAIN),
    COLUMN(profile, process.resident.elsewhere_bytes, PLAIN),
    COLUMN(profile, process.resident.anonymous_peak_bytes, PLAIN),
    COLUMN(profile, process.resident.unseen_bytes, PLAIN),
    COLUMN(profile, process.resident.stack_bytes, PLAIN),
    COLUMN(profile, process.bound_library, OPTIONAL_STRING),
    COLUMN(profile, process.exec_path, OPTIONAL_STRING),
    COLUMN(profile, process.exec_obstacle, OPTIONAL_STRING),
    COLUMN(profile, process.untracked_children, OPTIONAL_STRING),
    COLUMN(profile, process.why_not_scanned, OPTIONAL_STRING),
    COLUMN(profile, process.pause_ns, PLAIN),
    COLUMN(profile, process.scan_ns, PLAIN),
    COLUMN(profile, process.why_not_copied, OPTIONAL_STRING),
    COLUMN(profile, process.unread_thread_count, PLAIN),
};

static const struct schema_column strings[] = {{0, sizeof(char *), FINISHED_STRING}};

static const struct schema_column modules[] = {
    COLUMN(profile_module, path, STRING),
    COLUMN(profile_module, build_id_bytes, PLAIN),
    BUILD_ID_WORD(0),
    BUILD_ID_WORD(1),
    BUILD_ID_WORD(2),
    BUILD_ID_WORD(3),
    COLUMN(profile_module, load_bias, PLAIN),
    COLUMN(profile_module, start, PLAIN),
    COLUMN(profile_module, end, PLAIN),
    COLUMN(profile_module, file_bytes, PLAIN),
    COLUMN(profile_module, file_mtime_ns, PLAIN),
    COLUMN(profile_module, anonymous_bytes, PLAIN),
    COLUMN(profile_module, flags, PLAIN),
    COLUMN(profile_module, allocator, OPTIONAL_STRING),
};

static const struct schema_column frames[] = {
    COLUMN(profile_frame, address, DELTA),        COLUMN(profile_frame, module, PLAIN),
    COLUMN(profile_frame, first_location, DELTA), COLUMN(profile_frame, location_count, PLAIN),
    COLUMN(profile_frame, flags, PLAIN),          COLUMN(profile_frame, language, PLAIN),
};

static const struct schema_column locations[] = {
    COLUMN(profile_location, function, OPTIONAL_STRING),
    COLUMN(profile_location, file, OPTIONAL_STRING),
    COLUMN(profile_location, line, PLAIN),
    COLUMN(profile_location, inlined, PLAIN),
};

static const struct schema_column nodes[] = {
    COLUMN(format_node, parent, BACKWARD),
    COLUMN(format_node, frame, PLAIN),
};

static const struct schema_column threads[] = {
    COLUMN(profile_thread, tid, PLAIN),
    COLUMN(profile_thread, state, PLAIN),
    COLUMN(profile_thread, folded_threads, PLAIN),
    COLUMN(profile_thread, name, STRING),
    FIGURES(profile_thread, figures),
    VARIANCES(profile_thread, variances),
};

static const struct schema_column labels[] = {
    COLUMN(profile_label, name, STRING),
    FIGURES(profile_label, figures),
    VARIANCES(profile_label, variances),
};

static const struct schema_column pools[] = {
    COLUMN(profile_pool, name, STRING),
    COLUMN(profile_pool, node, PLAIN),
    FIGURES(profile_pool, figures),
};

static const struct schema_column accounts[] = {
    COLUMN(profile_account, node, DELTA),  COLUMN(profile_account, thread, PLAIN),
    COLUMN(profile_account, label, PLAIN), COLUMN(profile_account, kind, PLAIN),
    FIGURES(profile_account, figures),
};

static const struct schema_column variances[] = {
    COLUMN(format_variances, live_bytes, PLAIN),
    COLUMN(format_variances, live_blocks, PLAIN),
    COLUMN(format_variances, bytes_at_peak, PLAIN),
    COLUMN(format_variances, allocated_bytes, PLAIN),
    COLUMN(format_variances, allocated_blocks, PLAIN),
    COLUMN(format_variances, temporary_blocks, PLAIN),
};

static const struct schema_column maxima[] = {
    COLUMN(profile_stack_maximum, node, DELTA),
    COLUMN(profile_stack_maximum, kind, PLAIN),
    COLUMN(profile_stack_maximum, max_bytes, PLAIN),
};

static const struct schema_column lost[] = {
    COLUMN(profile_lost, account, DELTA), COLUMN(profile_lost, bytes, PLAIN),
    COLUMN(profile_lost, blocks, PLAIN),  COLUMN(profile_lost, root_account, PLAIN),
    COLUMN(profile_lost, role, PLAIN),
};

static const struct schema_column counters[] = {
    COLUMN(profile_counter, account, DELTA),  COLUMN(profile_counter, kind, PLAIN),
    COLUMN(profile_counter, count, PLAIN),    COLUMN(profile_counter, bytes, PLAIN),
    COLUMN(profile_counter, variance, PLAIN),
};

static const struct schema_column holders[] = {
    COLUMN(profile_holder, parent, DELTA),         COLUMN(profile_holder, kind, PLAIN),
    COLUMN(profile_holder, flags, PLAIN),          COLUMN(profile_holder, structure_count, PLAIN),
    COLUMN(profile_holder, name, OPTIONAL_STRING), COLUMN(profile_holder, path, OPTIONAL_STRING),
    COLUMN(profile_holder, bytes, PLAIN),          COLUMN(profile_holder, blocks, PLAIN),
};

static const struct schema_column holdings[] = {
    COLUMN(profile_holding, holder, DELTA),
    COLUMN(profile_holding, account, PLAIN),
    COLUMN(profile_holding, bytes, PLAIN),
    COLUMN(profile_holding, blocks, PLAIN),
};

static const struct schema_column points[] = {
    COLUMN(profile_point, time_ns, DELTA),          COLUMN(profile_point, live_bytes, DELTA),
    COLUMN(profile_point, resident_bytes, DELTA),   COLUMN(profile_point, allocated_bytes, DELTA),
    COLUMN(profile_point, allocated_blocks, DELTA), COLUMN(profile_point, live_blocks, DELTA),
    COLUMN(profile_point, lowest_bytes, DELTA),     COLUMN(profile_point, highest_bytes, DELTA),
    COLUMN(profile_point, highest_ns, DELTA),       COLUMN(profile_point, reading_ns, DELTA),
    COLUMN(profile_point, step_bytes, PLAIN),       COLUMN(profile_point, first_level, DELTA),
    COLUMN(profile_point, level_count, PLAIN),      COLUMN(profile_point, is_present, PLAIN),
};

static const struct schema_column levels[] = {
    COLUMN(profile_level, account, DELTA),
    COLUMN(profile_level, bytes, PLAIN),
    COLUMN(profile_level, blocks, PLAIN),
    COLUMN(profile_level, variance, PLAIN),
};

static const struct schema_column lives[] = {
    COLUMN(profile_life, account, PLAIN),       COLUMN(profile_life, birth_ns, DELTA),
    COLUMN(profile_life, lifetime_ns, PLAIN),   COLUMN(profile_life, bytes, PLAIN),
    COLUMN(profile_life, sample_chance, PLAIN), COLUMN(profile_life, keep_chance, PLAIN),
};

static const struct schema_column series[] = {
    COLUMN(profile_series, node, PLAIN),
    COLUMN(profile_series, first_point, PLAIN),
};

static const struct schema_column series_values[] = {{0, sizeof(int64_t), FINISHED_DELTA}};

const struct schema_table schema_tables[] = {
    TABLE(PROCESS, "processes", 1, 0, process_rows, process_count, process),
    TABLE(ARGUMENTS, "arguments", LIMIT_ARGUMENTS, 0, profile.process.arguments,
          profile.process.argument_count, strings),
    TABLE(MODULES, "modules", LIMIT_MODULES, 1, profile.modules, profile.module_count, modules),
    TABLE(FRAMES, "frames", LIMIT_FRAMES, 1, profile.frames, profile.frame_count, frames),
    TABLE(LOCATIONS, "locations", LIMIT_LOCATIONS, 1, profile.locations, profile.location_count,
          locations),
    TABLE(NODES, "stack nodes", LIMIT_NODES, FORMAT_FIRST_NODE, profile.nodes, profile.node_count,
          nodes),
    TABLE(THREADS, "threads", LIMIT_THREADS, 1, profile.threads, profile.thread_count, threads),
    TABLE(LABELS, "labels", LIMIT_LABELS, 1, profile.labels, profile.label_count, labels),
    TABLE(POOLS, "pools", LIMIT_POOLS, 1, profile.pools, profile.pool_count, pools),
    TABLE(ACCOUNTS, "accounts", LIMIT_ACCOUNTS, 1, profile.accounts, profile.account_count,
          accounts),
    TABLE(VARIANCES, "variances", LIMIT_ACCOUNTS, 1, profile.account_variances, variance_count,
          variances),
    TABLE(MAXIMA, "maxima", LIMIT_ACCOUNTS, 1, profile.stack_maxima, profile.stack_maximum_count,
          maxima),
    TABLE(LOST, "lost accounts", LIMIT_ACCOUNTS, 1, profile.lost, profile.lost_count, lost),
    TABLE(POINTS, "points", LIMIT_POINTS, 0, profile.history.points, profile.history.point_count,
          points),
    TABLE(SERIES, "series", LIMIT_SERIES, 0, series, series_count, series),
    TABLE(SERIES_VALUES, "values of series", (LIMIT_POINTS * LIMIT_SERIES), 0, series_values,
          series_value_count, series_values),
    TABLE(LEVELS, "levels", LIMIT_LEVELS, 0, profile.history.levels, profile.history.level_count,
          levels),
    TABLE(LIVES, "lives", LIMIT_LIVES, 0, profile.history.lives, profile.history.life_count, lives),
    TABLE(WARNINGS, "warnings", LIMIT_WARNINGS, 0, profile.warnings, profile.warning_count,
          strings),
    TABLE(HOLDERS, "holders", LIMIT_HOLDERS, 1, profile.holders, profile.holder_count, holders),
    TABLE(HOLDINGS, "holdings", LIMIT_ACCOUNTS, 1, profile.holdings, profile.holding_count,
          holdings),
    TABLE(COUNTERS, "counters", LIMIT_ACCOUNTS, 1, profile.counters, profile.counter_count,
          counters),
    {0},
};

char *schema_rows(const struct schema_image *image, const struct schema_table *table)
{
    char *rows;
    memcpy(&rows, (const char *)image + table->rows_offset, sizeof rows);
    return rows;
}

uint32_t schema_count(const struct schema_image *image, const struct schema_table *table)
{
    uint32_t count;
    memcpy(&count, (const char *)image + table->count_offset, sizeof count);
    return count;
}

void schema_set_rows(struct schema_image *image, const struct schema_table *table, void *rows,
                     uint32_t count)
{
    memcpy((char *)image + table->rows_offset, &rows, sizeof rows);
    memcpy((char *)image + table->count_offset, &count, sizeof count);
}
