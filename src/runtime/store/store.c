#include "runtime/store/store.h"

#include "runtime/os/log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* The most that is populated at once, so that no allocation waits long. */
enum { LARGEST_POPULATE_BYTES = 256 << 10 };
/* The first mapping has room for the first chunks of the usual tables, which saves a short-lived
 * process a system call for each. */
enum { FIRST_MAPPING_BYTES = 384 << 10 };
/* A chunk of up to this size is populated at once, and shares its pages with others. */
enum { SMALL_CHUNK_BYTES = 9 << 10 };
/* A table's second chunk lets it reach at least this size. */
enum { SECOND_CHUNK_END_BYTES = 2 << 10 };

void store_note_gap(struct store *store, enum format_gap gap, int error_code)
{
    if (error_code == SANDBOX_REFUSED)
        SET_BITS(store->process->gaps, FORMAT_GAP_SECCOMP);
    /* A refused call is the cause of whatever fails after it. */
    if (LOAD(store->process->gaps) & (gap | FORMAT_GAP_SECCOMP))
        return;
    if (error_code)
        STORE(store->process->gap_errno, (uint32_t)error_code);
    SET_BITS(store->process->gaps, gap);
    if (EXCHANGE(store->has_warned, true))
        return;
    log_warning(gap == FORMAT_GAP_FILE     ? "the profile is incomplete: its file cannot grow"
                : gap == FORMAT_GAP_MEMORY ? "the profile is incomplete: heaptally got no memory"
                                           : "the profile is incomplete: events were dropped",
                error_code);
}

/* Going past RLIMIT_FSIZE would raise SIGXFSZ in the host. */
static int resize(struct store *store, int fd, uint64_t needed_bytes)
{
    if (!SANDBOX_PERMITS(prlimit64, 0, RLIMIT_FSIZE, 0, (long)store))
        return -SANDBOX_REFUSED;
    uint64_t limit = sys_limit(RLIMIT_FSIZE);
    uint64_t bytes = needed_bytes + (store->is_trimmed ? 0 : store->lead_bytes);
    if (limit < needed_bytes)
        return -EFBIG;
    bytes = bytes < limit ? bytes : limit;
    int result = (int)SYS_CALL(ftruncate, fd, bytes);
    if (result == 0)
        store->file_bytes = bytes;
    return result;
}

/* Truncating the file would kill the host with SIGBUS, so its owner may not write to it while it is
 * being recorded. */
static void set_writable(int fd, bool is_writable)
{
    struct stat status = {0};
    if (SYS_CALL(newfstatat, fd, "", &status, AT_EMPTY_PATH) == 0 &&
        !(status.st_mode & S_IWUSR) == is_writable)
        SYS_CALL(fchmod, fd, (status.st_mode & ~(S_IFMT | S_IWUSR)) | (is_writable ? S_IWUSR : 0));
}

/* The path may have come to name another file, even a device, which must not be opened. */
static int reopen(const struct store *store, int access)
{
    if (!store->path)
        return -EFBIG;
    if (!sandbox_permits(SYS_newfstatat, NULL))
        return -SANDBOX_REFUSED;
    if (!file_identity_equals(store->identity, sys_identify_path(store->path)))
        return -ENOENT;
    int fd = sys_open(store->path, access | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 || file_identity_equals(store->identity, sys_identify_fd(fd)))
        return fd;
    sys_close(fd);
    return -ENOENT;
}

static int resize_by_path(struct store *store, uint64_t needed_bytes)
{
    int reader = reopen(store, O_RDONLY);
    if (reader < 0)
        return reader;
    set_writable(reader, true);
    int writer = reopen(store, O_WRONLY);
    set_writable(reader, store->is_trimmed);
    sys_close(reader);
    if (writer < 0)
        return writer;
    int result = resize(store, writer, needed_bytes);
    sys_close(writer);
    return result;
}

/* Reserves disk space for the pages. This gives an error where the first write would raise SIGBUS.
 */
static int populate_file(struct store *store, void *start, size_t bytes)
{
    int result = sys_populate(start, bytes);
    if (result == 0)
        STORE(store->populated_bytes, store->populated_bytes + bytes);
    return result == -EFAULT ? -ENOSPC : result;
}

static size_t round_to_lines(size_t bytes)
{
    return (bytes + CACHE_LINE_BYTES - 1) & -(size_t)CACHE_LINE_BYTES;
}

static char *end_of_page(const char *address)
{
    return (char *)sys_round_to_pages((uintptr_t)address);
}

/* Writes the header of a chunk at the end of the file, and then makes it part of the file. */
static struct format_chunk *append_chunk(struct store *store, struct format_chunk header)
{
    struct format_chunk *chunk = (struct format_chunk *)store->next;
    *chunk = header;
    store->next += header.chunk_bytes;
    store->used_bytes += header.chunk_bytes;
    PUBLISH(store->header->used_bytes, store->used_bytes);
    return chunk;
}

static void write_header(struct store *store, char *page)
{
    struct format_header *header = store->header = (struct format_header *)page;
    *header =
        (struct format_header){.version = FORMAT_VERSION, .first_chunk_offset = sizeof *header};
    store->next = (char *)(header + 1);
    store->used_bytes = sizeof *header;
    struct format_chunk chunk = {.type = FORMAT_CHUNK_PROCESS,
                                 .record_bytes = sizeof *store->process,
                                 .chunk_bytes =
                                     round_to_lines(sizeof chunk + sizeof *store->process),
                                 .record_count = 1};
    store->process = (struct format_process *)(append_chunk(store, chunk) + 1);
    memcpy(header->magic, FORMAT_MAGIC, sizeof header->magic);
}

int store_open(struct store *store, struct memory *memory, int fd, uint64_t lead_bytes)
{
    size_t page_bytes = sys_page_bytes();
    store->memory = memory;
    store->small_chunks = (struct arena){memory, MEMORY_WIPED_ON_FORK, CACHE_LINE_BYTES, NULL};
    store->identity = sys_identify_fd(fd);
    store->lead_bytes = lead_bytes;
    long result = resize(store, fd, page_bytes);
    if (result == 0)
        result = SYS_CALL(flock, fd, LOCK_EX | LOCK_NB);
    if (result == 0)
        result =
            SYS_CALL(mmap, NULL, FIRST_MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (result < 0)
        return (int)result;

    set_writable(fd, false);
    char *page = (char *)result;
    store->mappings[store->mapping_count++] = (struct store_mapping){page, FIRST_MAPPING_BYTES};
    /* Without this, each first touch would read megabytes of the hole ahead. */
    SYS_CALL(madvise, page, FIRST_MAPPING_BYTES, MADV_RANDOM);
    /* A child whose memory is not wiped may write to the file before it learns of the fork. */
    store->is_mapped_in_children = LOAD(memory_survives_fork) ||
                                   SYS_CALL(madvise, page, FIRST_MAPPING_BYTES, MADV_DONTFORK) < 0;
    result = populate_file(store, page, page_bytes);
    if (result == 0)
        write_header(store, page);
    else
        store_discard(store);
    return (int)result;
}

static void unmap_file(const struct store *store)
{
    for (uint32_t i = 0; i < store->mapping_count; i++)
        SYS_CALL(munmap, store->mappings[i].start, store->mappings[i].bytes);
}

void store_discard(struct store *store)
{
    unmap_file(store);
    memset(store, 0, sizeof *store);
}

void store_leave_to_parent(struct store *store)
{
    if (EXCHANGE(store->is_mapped_in_children, false))
        unmap_file(store);
}

/* If the file can no longer be opened, it keeps its hole, into which the tables can still grow. */
static void set_trimmed(struct store *store, bool is_trimmed)
{
    if (!lock_acquire(&store->lock))
        return;
    store->is_trimmed = is_trimmed;
    resize_by_path(store, sys_round_to_pages(store->used_bytes));
    lock_release(&store->lock);
}

void store_trim(struct store *store)
{
    set_trimmed(store, true);
}

void store_restore_lead(struct store *store)
{
    set_trimmed(store, false);
}

void store_replace_with_scratch(struct store *store)
{
    store->lock = (struct lock){0};
    store->file_is_full = store->memory_is_out = store->has_warned = true;
    for (uint32_t i = 0; i < store->mapping_count; i++) {
        SYS_CALL(mmap, store->mappings[i].start, store->mappings[i].bytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    }
}

/* Maps so many bytes and a page, from the next page of the file on. Pages that are in use must not
 * move, so the rest of the present page is left as a filler. */
static int map_more(struct store *store, size_t bytes)
{
    if (store->mapping_count == STORE_MAX_MAPPINGS)
        return -EOVERFLOW;
    size_t gap_bytes = (size_t)(end_of_page(store->next) - store->next);
    if (gap_bytes)
        append_chunk(store,
                     (struct format_chunk){.type = FORMAT_CHUNK_FILLER, .chunk_bytes = gap_bytes});
    struct store_mapping *last = &store->mappings[store->mapping_count - 1];
    size_t spare_bytes = (size_t)(last->start + last->bytes - store->next);
    bytes = sys_round_to_pages(bytes) + sys_page_bytes();
    long start = SYS_CALL(mremap, store->next, spare_bytes, bytes, MREMAP_MAYMOVE);
    if (start < 0)
        return (int)start;
    last->bytes -= spare_bytes;
    store->mappings[store->mapping_count++] = (struct store_mapping){(char *)start, bytes};
    store->next = (char *)start;
    return 0;
}

/* A large chunk is made to end with a page, so that every chunk starts in a page that is either new
 * or populated. */
static int add_file_chunk(struct store *store, struct table *table, struct format_chunk header)
{
    size_t page_bytes = sys_page_bytes();
    const struct store_mapping *last = &store->mappings[store->mapping_count - 1];
    bool fits =
        end_of_page(store->next + header.chunk_bytes) + page_bytes <= last->start + last->bytes;
    uint64_t offset = fits ? store->used_bytes : sys_round_to_pages(store->used_bytes);
    uint64_t needed_bytes = sys_round_to_pages(offset + header.chunk_bytes);
    int result = 0;
    if (needed_bytes + store->lead_bytes / 2 > store->file_bytes)
        result = resize_by_path(store, needed_bytes);
    if (needed_bytes > store->file_bytes ||
        (result = fits ? 0 : map_more(store, header.chunk_bytes)))
        return result;

    bool is_small = header.chunk_bytes <= SMALL_CHUNK_BYTES;
    char *fresh = end_of_page(store->next);
    char *end = end_of_page(store->next + (is_small ? header.chunk_bytes : sizeof header));
    if (end > fresh && (result = populate_file(store, fresh, (size_t)(end - fresh))))
        return result;
    if (!is_small)
        header.chunk_bytes = needed_bytes - offset;
    table->populated_bytes = is_small ? header.chunk_bytes : (size_t)(end - store->next);
    table->chunk = append_chunk(store, header);
    return 0;
}

static int add_private_chunk(struct store *store, struct table *table, struct format_chunk header)
{
    bool is_small = header.chunk_bytes <= SMALL_CHUNK_BYTES;
    if (!is_small)
        header.chunk_bytes = sys_round_to_pages(header.chunk_bytes);
    struct format_chunk *chunk =
        is_small ? arena_allocate(&store->small_chunks, header.chunk_bytes)
                 : memory_reserve(store->memory, header.chunk_bytes, MEMORY_WIPED_ON_FORK);
    if (!chunk)
        return -ENOMEM;
    *chunk = header;
    table->chunk = chunk;
    table->populated_bytes = is_small ? header.chunk_bytes : sys_page_bytes();
    return 0;
}

static int add_chunk(struct store *store, struct table *table)
{
    uint32_t first = table->capacity;
    uint32_t end = first ? 2 * first : table->first_capacity;
    while (first && (size_t)end * table->record_bytes < SECOND_CHUNK_END_BYTES)
        end *= 2;
    struct format_chunk header = {
        .type = table->type,
        .record_bytes = table->record_bytes,
        .chunk_bytes = round_to_lines(sizeof header + (size_t)(end - first) * table->record_bytes),
        .first_index = first};
    int result =
        (table->type == TABLE_PRIVATE ? add_private_chunk : add_file_chunk)(store, table, header);
    if (result < 0)
        return result;
    for (int bit = first ? __builtin_ctz(first) : 0; 1U << bit < end; bit++)
        table->origins[bit] = (uintptr_t)(table->chunk + 1) - (size_t)first * table->record_bytes;
    table->capacity = end;
    return 0;
}

/* Faulting pages in by the batch costs a fraction of touching them one by one. */
static int populate_more(struct store *store, struct table *table)
{
    size_t bytes = sys_round_to_pages((size_t)table->usable * table->record_bytes / 4 + 1);
    size_t left = table->chunk->chunk_bytes - table->populated_bytes;
    bytes = bytes < LARGEST_POPULATE_BYTES ? bytes : LARGEST_POPULATE_BYTES;
    bytes = bytes < left ? bytes : left;
    char *start = (char *)table->chunk + table->populated_bytes;
    int result = 0;
    if (table->type == TABLE_PRIVATE) {
        SYS_CALL(madvise, start, bytes, MADV_POPULATE_WRITE);
        memory_note_used(store->memory, (int64_t)bytes);
    } else {
        result = populate_file(store, start, bytes);
    }
    if (result == 0)
        table->populated_bytes += bytes;
    return result;
}

static int grow_once(struct store *store, struct table *table)
{
    int result =
        table->usable == table->capacity ? add_chunk(store, table) : populate_more(store, table);
    if (result < 0)
        return result;
    struct format_chunk *chunk = table->chunk;
    size_t count = (table->populated_bytes - sizeof *chunk) / table->record_bytes;
    if (count > table->capacity - chunk->first_index)
        count = table->capacity - chunk->first_index;
    PUBLISH(chunk->record_count, (uint32_t)count);
    PUBLISH(table->usable, chunk->first_index + (uint32_t)count);
    return 0;
}

bool table_grow(struct store *store, struct table *table, uint64_t id)
{
    bool is_private = table->type == TABLE_PRIVATE;
    bool *has_failed = is_private ? &store->memory_is_out : &store->file_is_full;
    if (LOAD(*has_failed))
        return false;
    if (!lock_acquire(&store->lock)) {
        store_note_gap(store, FORMAT_GAP_DROPPED, 0);
        return false;
    }
    int result = id < TABLE_MAX_RECORDS ? 0 : -EOVERFLOW;
    while (result == 0 && id >= table->usable && !LOAD(*has_failed))
        result = grow_once(store, table);
    if (result < 0) {
        STORE(*has_failed, true);
        store_note_gap(store, is_private ? FORMAT_GAP_MEMORY : FORMAT_GAP_FILE, -result);
    }
    bool is_usable = id < table->usable;
    lock_release(&store->lock);
    return is_usable;
}

void table_init(struct table *table, uint32_t type, uint32_t record_bytes, uint32_t first_capacity)
{
    *table = (struct table){
        .type = type, .record_bytes = record_bytes, .first_capacity = first_capacity, .count = 1};
}

uint32_t table_append_text(struct store *store, struct table *table, const char *text, size_t bytes)
{
    int64_t count = LOAD(table->count);
    uint64_t id;
    do {
        id = (uint64_t)count;
        for (uint64_t end = table->first_capacity; end <= id + bytes; end *= 2)
            id = id < end ? end : id;
    } while (!REPLACE(table->count, count, (int64_t)(id + bytes + 1)));
    if (!table_reach(store, table, id + bytes))
        return 0;
    memcpy(TABLE_AT(*table, char, (uint32_t)id), text, bytes);
    return (uint32_t)id;
}
