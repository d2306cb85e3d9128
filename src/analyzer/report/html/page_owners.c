/* The page's tables of threads, labels and pools. */
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/html/page.h"
#include "shared/base/text.h"

#include <stdlib.h>

#define VIEW_BIT(view) (1U << (view))
#define ALL_VIEWS (~0U)

enum {
    POOL_VIEWS = VIEW_BIT(VIEW_LIVE) | VIEW_BIT(VIEW_MAX) | VIEW_BIT(VIEW_ALLOCATED) |
                 VIEW_BIT(VIEW_ALLOCATIONS),
    /* An owner has counters for these. Its other figures are sums of stacks. */
    COUNTED_VIEWS = POOL_VIEWS | VIEW_BIT(VIEW_TEMPORARY),
};

struct page_owner {
    const char *name;
    char detail[96];
    struct page_row row;
};

struct owner_table {
    const char *key;
    uint32_t id_count;
    unsigned view_mask; /* The views that such an owner has figures for. */
    bool is_estimate;
    /* False if the owner is left out. */
    bool (*describe)(const struct analysis *analysis, uint32_t id, struct page_owner *owner);
};

static bool describe_thread(const struct analysis *analysis, uint32_t id, struct page_owner *owner)
{
    const struct analysis_thread *thread = &analysis->threads[id];
    struct text detail = TEXT_IN(owner->detail);
    if (thread->tid) {
        text_add(&detail, "TID ");
        text_add_decimal(&detail, thread->tid);
    } else if (!analysis->is_diff) {
        text_add(&detail, quantity_count((int64_t)thread->thread_count).text);
        text_add(&detail, thread->thread_count == 1 ? " thread" : " threads");
    }
    if (analysis_is_merge(analysis)) {
        text_add(&detail, " of PID ");
        text_add_decimal(&detail, thread->pid);
    }
    if (thread->state != FORMAT_THREAD_RUNNING && !analysis->is_diff)
        text_add(&detail, ", exited");
    owner->name = thread->name;
    owner->row = (struct page_row){&thread->figures, &thread->before, thread->thread_count > 1};
    return id && thread->selected;
}

static bool describe_label(const struct analysis *analysis, uint32_t id, struct page_owner *owner)
{
    const struct analysis_label *label = &analysis->labels[id];
    owner->name = id ? label->name : "(no label)";
    owner->row =
        (struct page_row){&label->figures, &label->before, !id || analysis_is_merge(analysis)};
    return analysis->label_count > 1;
}

static bool describe_pool(const struct analysis *analysis, uint32_t id, struct page_owner *owner)
{
    const struct analysis_pool *pool = &analysis->pools[id];
    owner->name = pool->name;
    owner->row = (struct page_row){&pool->figures, &pool->before, analysis_is_merge(analysis)};
    return id;
}

static size_t choose_columns(const struct page *page, const struct owner_table *table,
                             struct page_column_choice *choices)
{
    size_t count = 0;
    for (size_t i = 0; i < page->view_count; i++) {
        const struct page_column *column = &page->columns[i];
        if (!(table->view_mask & VIEW_BIT(page->views[i])))
            continue;
        bool is_counted = VIEW_BIT(page->views[i]) & COUNTED_VIEWS;
        bool is_estimate = is_counted ? table->is_estimate : column->is_estimate;
        choices[count++] = (struct page_column_choice){column->name, column->measure, is_estimate};
    }
    return count;
}

static void write_owners(struct page *page, const struct owner_table *table)
{
    struct page_row *rows = page_allocate(page, table->id_count, sizeof(*rows));
    size_t row_count = 0;
    json_stream_open(page->json, table->key, '{');
    json_stream_open(page->json, "rows", '[');
    for (uint32_t id = 0; rows && id < table->id_count; id++) {
        struct page_owner owner = {0};
        if (!table->describe(page->analysis, id, &owner))
            continue;
        rows[row_count++] = owner.row;
        json_stream_open(page->json, NULL, '{');
        json_stream_integer(page->json, "id", id);
        page_write_text(page, "name", owner.name);
        json_stream_string(page->json, "detail", owner.detail);
        json_stream_close(page->json, '}');
    }
    json_stream_close(page->json, ']');
    struct page_column_choice choices[VIEW_COUNT];
    page_write_row_columns(page, rows, row_count, choices, choose_columns(page, table, choices));
    json_stream_close(page->json, '}');
    free(rows);
}

void page_write_owners(struct page *page)
{
    const struct analysis *analysis = page->analysis;
    const struct owner_table tables[] = {
        {"threads", analysis->thread_count, ALL_VIEWS, analysis->totals_estimated, describe_thread},
        {"labels", analysis->label_count, ALL_VIEWS, analysis->totals_estimated, describe_label},
        {"pools", analysis->pool_count, POOL_VIEWS, false, describe_pool},
    };
    for (size_t i = 0; i < sizeof(tables) / sizeof(*tables); i++)
        write_owners(page, &tables[i]);
}
