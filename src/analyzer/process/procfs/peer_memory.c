#include "analyzer/process/procfs/peer_memory.h"

#include "analyzer/process/procfs/procfs.h"
#include "shared/base/pagemap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CACHED_PAGES = 1021 };

int peer_memory_open(struct peer_memory *peer, pid_t pid, struct error *error)
{
    size_t page_bytes = (size_t)getpagesize();
    *peer = (struct peer_memory){
        .memory_descriptor = procfs_open(pid, O_RDONLY, "mem"),
        .table_descriptor = procfs_open(pid, O_RDONLY, "pagemap"),
        .page_bytes = page_bytes,
        .cached_pages = calloc(CACHED_PAGES, sizeof *peer->cached_pages),
        .cache = calloc(CACHED_PAGES, page_bytes),
    };
    if (peer->table_descriptor == -ENOENT && peer->memory_descriptor >= 0)
        return error_set(
            error, ENOTSUP,
            "cannot look into process %d: this kernel has no /proc/PID/pagemap, as under gVisor",
            pid);
    if (peer->table_descriptor < 0)
        return procfs_explain(pid, -peer->table_descriptor, error);
    if (peer->memory_descriptor == -EACCES || peer->memory_descriptor == -EPERM)
        return error_set(error, EACCES,
                         "no permission to read the memory of process %d, which takes the same "
                         "right as a debugger: %s",
                         pid, procfs_explain_ptrace_denial(pid));
    if (peer->memory_descriptor < 0)
        return procfs_explain(pid, -peer->memory_descriptor, error);
    return peer->cached_pages && peer->cache ? 0 : error_no_memory(error);
}

void peer_memory_close(struct peer_memory *peer)
{
    if (peer->memory_descriptor >= 0)
        close(peer->memory_descriptor);
    if (peer->table_descriptor >= 0)
        close(peer->table_descriptor);
    free(peer->cached_pages);
    free(peer->cache);
}

size_t peer_memory_read_table(const struct peer_memory *peer, uintptr_t page, uint64_t *entries,
                              size_t count)
{
    ssize_t bytes = pread(peer->table_descriptor, entries, count * sizeof *entries,
                          (off_t)(page * sizeof *entries));
    return bytes < 0 ? 0 : (size_t)bytes / sizeof *entries;
}

static const char *page_contents(struct peer_memory *peer, uintptr_t page)
{
    size_t slot = page % CACHED_PAGES;
    char *contents = peer->cache + slot * peer->page_bytes;
    if (peer->cached_pages[slot] == page + 1)
        return contents;
    uint64_t entry;
    peer->cached_pages[slot] = 0;
    if (!peer_memory_read_table(peer, page, &entry, 1))
        return NULL;
    if (!(entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)))
        memset(contents, 0, peer->page_bytes);
    else if (pread(peer->memory_descriptor, contents, peer->page_bytes,
                   (off_t)(page * peer->page_bytes)) != (ssize_t)peer->page_bytes)
        return NULL;
    peer->cached_pages[slot] = page + 1;
    return contents;
}

bool peer_memory_read(void *context, uintptr_t address, uint64_t *words, size_t count)
{
    struct peer_memory *peer = context;
    char *target = (char *)words;
    for (size_t left = count * sizeof *words; left > 0;) {
        const char *contents = page_contents(peer, address / peer->page_bytes);
        if (!contents)
            return false;
        size_t offset = address % peer->page_bytes;
        size_t bytes = left < peer->page_bytes - offset ? left : peer->page_bytes - offset;
        memcpy(target, contents + offset, bytes);
        target += bytes;
        address += bytes;
        left -= bytes;
    }
    return true;
}
