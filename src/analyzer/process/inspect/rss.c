/* The page table says which pages are resident. Each then goes to one owner: first by the kernel's
 * name for its mapping, then by what the runtime and glibc know, and last by the live blocks. */
#include "analyzer/process/inspect/rss.h"

#include "analyzer/process/inspect/find.h"
#include "analyzer/process/inspect/residency.h"
#include "analyzer/util/map.h"
#include "shared/heap/address_space.h"
#include "shared/heap/block_table.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_ATTEMPTS = 5, TOLERATED_PERCENT = 1 };

struct survey {
    const struct profile *profile;
    struct rss *rss;
    struct peer_memory peer;
    struct word_reader reader;
    struct residency residency;
    struct map account_ids; /* From the runtime's to the profile's. */
    double live_bytes;
    uint32_t *page_live_bytes; /* Beside the residency's owners, where pins are charged. */
    double *pinned_bytes;      /* Beside the profile's accounts. */
    double block_pinned_bytes;
};

/* An account that is newer than the profile is not shown. */
static void charge(struct survey *survey, uint32_t account, uint64_t bytes, uint64_t resident_bytes)
{
    uint64_t id = map_get(&survey->account_ids, account, 0);
    if (id)
        rss_usage_add(&survey->rss->accounts[id],
                      &(struct rss_usage){(int64_t)bytes, (int64_t)resident_bytes, 1, 0});
}

static void assign_mapping(void *context, const struct mapping *mapping)
{
    struct survey *survey = context;
    struct residency *residency = &survey->residency;
    if (mapping->owner == MAPPING_OF_HEAPTALLY)
        residency_assign(residency, mapping->start, mapping->end, PAGE_HEAPTALLY);
    else if (mapping->owner == MAPPING_OF_ALLOCATOR)
        residency_assign(residency, mapping->start, mapping->end, PAGE_ALLOCATOR);
    else if (mapping->table == survey->profile->process.block_table_address)
        charge(survey, mapping->account, mapping->end - mapping->start,
               residency_bytes_in(residency, mapping->start, mapping->end));
}

static void assign_stack(void *residency, const struct glibc_thread *thread)
{
    residency_assign(residency, thread->stack_start, thread->stack_end, PAGE_STACK);
}

/* The chance that a block was sampled: see runtime/tracker/sampler.h. */
static double chance_of(const struct profile_process *process, const struct block *block)
{
    return block_drawn_bytes(block) && process->interval_bytes
               ? -expm1(-(double)block_drawn_bytes(block) / (double)process->interval_bytes)
               : 1;
}

static void add_live_bytes(void *survey, size_t page, size_t bytes)
{
    ((struct survey *)survey)->page_live_bytes[page] += (uint32_t)bytes;
}

static bool assign_block(void *context, uintptr_t address, const struct block *block)
{
    struct survey *survey = context;
    const struct profile_process *process = &survey->profile->process;
    uint64_t resident_bytes =
        residency_assign(&survey->residency, address, address + block->bytes, PAGE_WITH_BLOCK);
    double p = process->mode == FORMAT_MODE_SAMPLE ? chance_of(process, block) : 1;
    double weight = (double)resident_bytes / p;
    survey->live_bytes += weight;
    survey->rss->live_variance += (1 - p) * weight * weight;
    if (process->mode == FORMAT_MODE_EXACT)
        charge(survey, block->account, block->bytes, resident_bytes);
    if (survey->page_live_bytes)
        residency_visit(&survey->residency, address, address + block->bytes, add_live_bytes,
                        survey);
    return true;
}

/* The blocks on a page share its slack by their sizes. One that is newer than the first visit of
 * the table may find the page full, or empty. */
static void add_pinned_bytes(void *context, size_t page, size_t bytes)
{
    struct survey *survey = context;
    double live_bytes = survey->page_live_bytes[page];
    if (live_bytes >= (double)bytes && live_bytes < (double)survey->residency.page_bytes)
        survey->block_pinned_bytes +=
            ((double)survey->residency.page_bytes - live_bytes) * (double)bytes / live_bytes;
}

static bool charge_pins(void *context, uintptr_t address, const struct block *block)
{
    struct survey *survey = context;
    if (!block->account)
        return true;
    survey->block_pinned_bytes = 0;
    residency_visit(&survey->residency, address, address + block->bytes, add_pinned_bytes, survey);
    survey->pinned_bytes[map_get(&survey->account_ids, block->account, 0)] +=
        survey->block_pinned_bytes / chance_of(&survey->profile->process, block);
    return true;
}

static bool read_for_blocks(void *survey, uintptr_t address, uint64_t *words, size_t count)
{
    return peer_memory_read(&((struct survey *)survey)->peer, address, words, count);
}

/* The size of the mapping of glibc's malloc that starts at this page; 0 if none does. A large
 * block's is looked for only if the block may be unknown, since that means reading every page. */
static uint64_t glibc_mapping_bytes(struct survey *survey, uintptr_t page)
{
    uint64_t bytes = page % GLIBC_HEAP_ALIGNMENT ? 0 : glibc_heap_bytes(&survey->reader, page);
    uint64_t header[2];
    if (bytes || survey->rss->has_foreign_malloc ||
        profile_knows_every_block(&survey->profile->process) ||
        !peer_memory_read(&survey->peer, page, header, 2))
        return bytes;
    return glibc_own_mapping_bytes(header, survey->residency.page_bytes);
}

static void assign_glibc_mappings(struct survey *survey)
{
    struct residency *residency = &survey->residency;
    for (size_t i = 0; i < residency->runs.count; i++) {
        const struct page_run *run = &residency->runs.items[i];
        for (uintptr_t page = run->start; page < run->end; page += residency->page_bytes) {
            uint64_t bytes = residency_owner(residency, run, page) == PAGE_ANONYMOUS
                                 ? glibc_mapping_bytes(survey, page)
                                 : 0;
            if (bytes && bytes <= run->mapping_end - page)
                residency_assign(residency, page, page + bytes, PAGE_ALLOCATOR);
        }
    }
}

static bool assign_pages(struct survey *survey)
{
    uintptr_t table = survey->profile->process.block_table_address;
    struct address_space space;
    if (!address_space_read(&survey->reader, table, &space) ||
        !address_space_visit(&survey->reader, &space, assign_mapping, survey))
        return false;
    survey->rss->knows_stacks = space.glibc.thread_lists;
    survey->rss->has_foreign_malloc = space.has_foreign_malloc;
    residency_assign(&survey->residency, space.library_start, space.library_end, PAGE_HEAPTALLY);
    glibc_visit_threads(&survey->reader, &space.glibc, assign_stack, &survey->residency);
    assign_glibc_mappings(survey);
    return block_table_visit(table,
                             &(struct block_visitor){read_for_blocks, assign_block, survey}) &&
           (!survey->page_live_bytes ||
            block_table_visit(table,
                              &(struct block_visitor){read_for_blocks, charge_pins, survey}));
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct rss_file *)left)->path, ((const struct rss_file *)right)->path);
}

static int compare_sizes(const void *left, const void *right)
{
    int64_t difference = ((const struct rss_file *)right)->resident_bytes -
                         ((const struct rss_file *)left)->resident_bytes;
    return difference ? (difference > 0) - (difference < 0) : compare_paths(left, right);
}

/* Joins the mappings of each file, and drops the files of which nothing is resident. */
static void rank_files(struct rss *rss)
{
    struct rss_file *files = rss->files.items;
    size_t count = 0;
    qsort(files, rss->files.count, sizeof *files, compare_paths);
    for (size_t i = 0; i < rss->files.count; i++) {
        bool is_repeated = count && compare_paths(&files[count - 1], &files[i]) == 0;
        if (is_repeated)
            files[count - 1].resident_bytes += files[i].resident_bytes;
        if (is_repeated || !files[i].resident_bytes)
            free(files[i].path);
        else
            files[count++] = files[i];
    }
    rss->files.count = count;
    qsort(files, count, sizeof *files, compare_sizes);
}

/* Takes the paths over from the residency. */
static bool add_up(struct residency *residency, struct rss *rss, int64_t bytes[PAGE_OWNER_COUNT])
{
    if (!ARRAY_RESERVE(&rss->files, residency->files.count + 1))
        return false;
    for (; rss->files.count < residency->files.count; rss->files.count++)
        rss->files.items[rss->files.count] =
            (struct rss_file){.path = residency->files.items[rss->files.count]};
    residency->files.count = 0;
    for (size_t i = 0; i < residency->runs.count; i++) {
        const struct page_run *run = &residency->runs.items[i];
        for (uintptr_t page = run->start; page < run->end; page += residency->page_bytes) {
            enum page_owner owner = residency_owner(residency, run, page);
            bytes[owner] += (int64_t)residency->page_bytes;
            if (owner == PAGE_FILE)
                rss->files.items[run->file - 1].resident_bytes += (int64_t)residency->page_bytes;
        }
    }
    rank_files(rss);
    return true;
}

/* An estimate, or blocks that took each other's place during the walk, can exceed the pages. */
static void fill_parts(struct survey *survey, const int64_t bytes[PAGE_OWNER_COUNT])
{
    struct rss *rss = survey->rss;
    int64_t heap_bytes = bytes[PAGE_ALLOCATOR] + bytes[PAGE_WITH_BLOCK];
    rss->parts[RSS_LIVE_HEAP] = llround(fmin(survey->live_bytes, (double)heap_bytes));
    rss->parts[RSS_ALLOCATOR_SLACK] = heap_bytes - rss->parts[RSS_LIVE_HEAP];
    rss->parts[RSS_OTHER_ANONYMOUS] = bytes[PAGE_ANONYMOUS];
    rss->parts[RSS_THREAD_STACKS] = bytes[PAGE_STACK];
    rss->parts[RSS_MAPPED_FILES] = bytes[PAGE_FILE];
    rss->parts[RSS_OWN] = bytes[PAGE_HEAPTALLY];
    rss->free_page_bytes = -1;
    if (profile_knows_every_block(&survey->profile->process))
        rss->free_page_bytes = bytes[PAGE_ALLOCATOR] < rss->parts[RSS_ALLOCATOR_SLACK]
                                   ? bytes[PAGE_ALLOCATOR]
                                   : rss->parts[RSS_ALLOCATOR_SLACK];
    for (uint32_t id = 1; survey->pinned_bytes && id < survey->profile->account_count; id++)
        rss->accounts[id].pinned_bytes = llround(survey->pinned_bytes[id]);
    rss->kernel_bytes = survey->residency.kernel_bytes;
    rss->swapped_bytes = survey->residency.swapped_bytes;
    rss->lazy_free_bytes = survey->residency.lazy_free_bytes;
}

/* A process that grows or shrinks fast is read again, until the pages match the kernel's count. */
static int read_residency(struct survey *survey, pid_t pid, int descriptor, struct error *error)
{
    struct residency *residency = &survey->residency;
    struct stat file = {0};
    fstat(descriptor, &file);
    for (int attempt = 1;; attempt++) {
        int result = residency_read(residency, pid, &survey->peer, file.st_ino, error);
        int64_t found_bytes = (int64_t)(residency->owners.count * residency->page_bytes);
        if (result < 0 || attempt == MOST_ATTEMPTS ||
            llabs(found_bytes - residency->kernel_bytes) <= found_bytes / 100 * TOLERATED_PERCENT)
            return result;
        residency_free(residency);
    }
}

static bool prepare_accounts(struct survey *survey)
{
    const struct profile *profile = survey->profile;
    survey->rss->accounts = calloc((size_t)profile->account_count + 1, sizeof(struct rss_usage));
    for (uint32_t id = 1; id < profile->account_count; id++) {
        if (!map_put(&survey->account_ids, profile->accounts[id].runtime_id, 0, id))
            return false;
    }
    return survey->rss->accounts;
}

static int explain_unreadable_table(pid_t pid, int descriptor, struct error *error)
{
    struct profile_peek peek;
    bool is_recording =
        profile_peek_descriptor(descriptor, "", &peek, error) == 0 && process_is_recording(&peek);
    return error_set(error, EAGAIN, "cannot read the table of blocks in process %d: %s", pid,
                     is_recording ? "it is ending, or runs another version of heaptally"
                                  : "it has just ended or called exec");
}

static int take_survey(struct survey *survey, pid_t pid, int descriptor, struct error *error)
{
    pid_t thread = process_living_thread(pid);
    int result = peer_memory_open(&survey->peer, thread, error);
    if (result < 0)
        return result;
    if (!prepare_accounts(survey))
        return error_no_memory(error);
    result = read_residency(survey, thread, descriptor, error);
    if (result < 0)
        return result;
    if (profile_knows_every_block(&survey->profile->process) &&
        (!(survey->page_live_bytes =
               array_allocate(survey->residency.owners.count, sizeof(uint32_t))) ||
         !(survey->pinned_bytes =
               array_allocate(survey->profile->account_count + 1, sizeof(double)))))
        return error_no_memory(error);
    if (!assign_pages(survey))
        return explain_unreadable_table(pid, descriptor, error);
    int64_t bytes[PAGE_OWNER_COUNT] = {0};
    if (!add_up(&survey->residency, survey->rss, bytes))
        return error_no_memory(error);
    fill_parts(survey, bytes);
    return 0;
}

int rss_measure(pid_t pid, int descriptor, const struct profile *profile, struct rss *rss,
                struct error *error)
{
    *rss = (struct rss){0};
    struct survey survey = {.profile = profile, .rss = rss};
    survey.reader = (struct word_reader){peer_memory_read, &survey.peer};
    int result = take_survey(&survey, pid, descriptor, error);
    map_free(&survey.account_ids);
    free(survey.page_live_bytes);
    free(survey.pinned_bytes);
    residency_free(&survey.residency);
    peer_memory_close(&survey.peer);
    return result;
}

void rss_free(struct rss *rss)
{
    for (size_t i = 0; i < rss->files.count; i++)
        free(rss->files.items[i].path);
    free(rss->files.items);
    free(rss->accounts);
}
