/* The page's tables of locations, functions and paths. */
#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/html/page.h"
#include "analyzer/util/strings.h"

#include <stdlib.h>
#include <string.h>

enum { FULL_NAME_COLUMNS = 500, SHORT_NAME_COLUMNS = 72, LONGEST_TEXT_BYTES = 4096 };

void page_write_text(const struct page *page, const char *key, const char *string)
{
    char buffer[LONGEST_TEXT_BYTES];
    struct text text = TEXT_IN(buffer);
    escape_add_terminal(&text, string ? string : "");
    json_stream_string(page->json, key, buffer);
}

/* The row of a key. A new key gets `row_count`, and the caller appends its row. */
static uint32_t row_of(struct page *page, struct map *rows, uint64_t first, uint64_t second,
                       size_t row_count)
{
    uint64_t *row = map_slot(rows, first, second);
    page->out_of_memory |= !row;
    if (row && !*row)
        *row = row_count + 1;
    return row ? *row - 1 : 0;
}

static uint32_t path_row(struct page *page, const char *path)
{
    uint32_t row = row_of(page, &page->path_rows, (uintptr_t)path, 0, page->used_paths.count);
    if (row == page->used_paths.count)
        page->out_of_memory |= !ARRAY_APPEND(&page->used_paths, path);
    return row;
}

uint32_t page_function_row(struct page *page, uint32_t function)
{
    uint32_t row = row_of(page, &page->function_rows, function, 0, page->used_functions.count);
    if (row == page->used_functions.count)
        page->out_of_memory |= !ARRAY_APPEND(&page->used_functions, function);
    return row;
}

static uint32_t location_row(struct page *page, uint32_t function,
                             const struct analysis_location *location)
{
    uint64_t key = (uint64_t)function << 2 | location->guessed << 1 | location->inlined;
    uint32_t row =
        row_of(page, &page->location_rows, key, location->site, page->used_locations.count);
    if (row == page->used_locations.count) {
        struct page_location used = {page_function_row(page, function),
                                     path_row(page, location->file), location->line,
                                     location->inlined, location->guessed};
        page->out_of_memory |= !ARRAY_APPEND(&page->used_locations, used);
    }
    return row;
}

uint32_t page_location_row(struct page *page, uint32_t location)
{
    return location_row(page, page->functions.of_location[location],
                        &page->analysis->locations[location]);
}

uint32_t page_stand_in_row(struct page *page, uint32_t function)
{
    return location_row(page, function, &page->analysis->locations[0]);
}

/* Writes what tells a function from the others of its name. */
static void write_place(const struct page *page, const struct function *function)
{
    const struct analysis_location *location = &page->analysis->locations[function->location];
    char place[NAME_BYTES];
    struct text text = TEXT_IN(place);
    if (location->file && !function_is_unnumbered_closure(function->name))
        name_add_fitted(&text, base_name(location->file), SHORT_NAME_COLUMNS);
    else
        name_add_place(&text, page->analysis, function->location, SHORT_NAME_COLUMNS);
    json_stream_string(page->json, "place", place);
}

static void write_function(struct page *page, uint32_t id)
{
    const struct function *function = &page->functions.all.items[id];
    const struct analysis_location *location = &page->analysis->locations[function->location];
    const char *kind = location->plumbing ? "plumbing" : "code";
    if (id < FUNCTION_FIRST_NAMED)
        kind = id == FUNCTION_OTHER ? "other" : "note";

    char full_buffer[LONGEST_TEXT_BYTES], short_buffer[NAME_BYTES];
    struct text full_name = TEXT_IN(full_buffer), short_name = TEXT_IN(short_buffer);
    name_add_fitted(&full_name, function->name, FULL_NAME_COLUMNS);
    if (location->function)
        name_add_function(&short_name, function->name, SHORT_NAME_COLUMNS);

    struct json_stream *json = page->json;
    json_stream_open(json, NULL, '{');
    json_stream_string(json, "kind", kind);
    json_stream_integer(json, "module",
                        path_row(page, page->analysis->modules[location->module].path));
    json_stream_integer(json, "file", path_row(page, location->file));
    json_stream_string(json, "name", full_buffer);
    if (short_name.length && strcmp(short_buffer, full_buffer) != 0)
        json_stream_string(json, "short", short_buffer);
    if (function->shares_name)
        write_place(page, function);
    json_stream_close(json, '}');
}

void page_write_names(struct page *page)
{
    struct json_stream *json = page->json;
    json_stream_open(json, "locations", '[');
    for (size_t i = 0; i < page->used_locations.count; i++) {
        const struct page_location *location = &page->used_locations.items[i];
        int64_t fields[] = {location->function, location->file, location->line, location->inlined,
                            location->guessed};
        json_stream_integers(json, NULL, fields, sizeof fields / sizeof *fields);
    }
    json_stream_close(json, ']');
    json_stream_open(json, "functions", '[');
    for (size_t i = 0; i < page->used_functions.count; i++)
        write_function(page, page->used_functions.items[i]);
    json_stream_close(json, ']');
    json_stream_open(json, "paths", '[');
    for (size_t i = 0; i < page->used_paths.count; i++)
        page_write_text(page, NULL, page->used_paths.items[i]);
    json_stream_close(json, ']');
}

void page_free_names(struct page *page)
{
    free(page->used_functions.items);
    free(page->used_locations.items);
    free(page->used_paths.items);
    map_free(&page->function_rows);
    map_free(&page->location_rows);
    map_free(&page->path_rows);
}
