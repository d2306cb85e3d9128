/* This folder writes the report page: the files of web/, with the JSON that web/data.js describes
 * between them. It may use analyzer/report/json and analyzer/report/common.
 *
 * This header has what its writers share. A row is an index into one of the page's arrays. Unlike
 * IDs, rows count from 0. */
#pragma once

#include "analyzer/report/common/calls.h"
#include "analyzer/report/common/report.h"
#include "analyzer/report/json/json_stream.h"
#include "analyzer/util/map.h"

/* One measure for each row of a table. */
struct page_column {
    const char *name;
    enum measure measure;
    bool is_estimate;
    int64_t *values;
    int64_t *before;   /* Only in a diff. */
    double *variances; /* Only for estimates. */
    int64_t *maxima;   /* Only for maxima: above 1, the value is a sum of several. */
};

struct page_location {
    uint32_t function; /* A row. */
    uint32_t file;     /* A row. */
    uint32_t line;
    bool inlined, guessed;
};

enum { PAGE_TREE_COUNT = 4 };

struct page {
    struct json_stream *json;
    const struct analysis *analysis;
    const struct report_options *options;
    struct functions functions;
    bool out_of_memory; /* Once this is set, rows may be wrong, and the page is abandoned. */

    /* The views with figures of their own, and each one's figures by stack. See
     * calls_stack_figures().
     */
    enum view_id views[VIEW_COUNT];
    struct page_column columns[VIEW_COUNT];
    size_t view_count;
    float *weights; /* By stack: its greatest share of any view. It decides what is kept. */

    /* Only the names that the page refers to are written. Maps give the row plus one. */
    ARRAY(uint32_t) used_functions;
    ARRAY(struct page_location) used_locations;
    ARRAY(const char *) used_paths;
    struct map function_rows, location_rows, path_rows;
    struct map site_rows; /* By analysis_stack.site. */
    /* By stack, its row in each table or PAGE_NO_ROW, and its call in each flame graph. */
    uint32_t *site_of_stack, *row_of_stack, *caller_of_stack, *call_of_stack[PAGE_TREE_COUNT];
    size_t tree_count;
};

/* calloc that notes a failure in the page. */
void *page_allocate(struct page *page, size_t count, size_t item_bytes);

/* page_columns.c */

#define PAGE_NO_ROW UINT32_MAX

/* Fills in the page's views, columns and weights. */
void page_measure_stacks(struct page *page);
void page_free_columns(struct page *page);
/* Writes an element of an array, rounded to this many decimals. */
void page_write_decimal(const struct page *page, double value, int decimals);
/* Writes "columns": the sums of the stacks in each row. */
void page_write_stack_columns(struct page *page, const uint32_t *row_of_stack, size_t row_count);

/* A row whose figures do not come from stacks. */
struct page_row {
    const struct figures *figures;
    const struct figures *before; /* Read only in a diff. */
    bool max_is_bound;
};

struct page_column_choice {
    const char *name;
    enum measure measure;
    bool is_estimate;
};

/* Writes "columns" for such rows. */
void page_write_row_columns(struct page *page, const struct page_row *rows, size_t row_count,
                            const struct page_column_choice *choices, size_t choice_count);

/* page_names.c */

/* Writes a JSON string in which control characters and invalid bytes are visible. */
void page_write_text(const struct page *page, const char *key, const char *string);
uint32_t page_function_row(struct page *page, uint32_t function);
uint32_t page_location_row(struct page *page, uint32_t location);
/* The row of a location that has only one of the stand-in functions. */
uint32_t page_stand_in_row(struct page *page, uint32_t function);
/* Writes "locations", "functions" and "paths", after everything that refers to them. */
void page_write_names(struct page *page);
void page_free_names(struct page *page);

/* page_sites.c: writes "sites" and "stacks", and fills in the rows of the stacks. */
void page_write_sites(struct page *page);

/* page_shapes.c */

/* The stacks of each site: the first by site, and the next by stack. Stack 0 ends a list. */
struct page_site_stacks {
    uint32_t *first, *next;
};

/* Writes what a site called, its histograms and what to try. */
void page_write_shape(struct page *page, const struct page_site_stacks *lists, size_t site);
/* Writes "callers": the lines that call each site, with the sums of the stacks that they lead to.
 */
void page_write_callers(struct page *page, const struct page_site_stacks *lists, size_t site_count);

/* page_history.c */

/* Gives a weight to the stacks that a reset has emptied, so that earlier windows can name them. */
void page_weigh_history(struct page *page);
void page_write_history(struct page *page);

/* page_owners.c: writes "threads", "labels" and "pools". */
void page_write_owners(struct page *page);
