#include "runtime/api/copies.h"

#include "runtime/loader/symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

struct copy *copies_elected;

/* The note holds the distance to the copy, which needs no relocation. */
struct note {
    ElfW(Nhdr) header;
    char name[12];
    int32_t distance;
};

struct election {
    struct copy *own;
    struct copy *best;
    const char *unloadable_path; /* Of its module, if dlclose could take that away. */
};

static int rank_of(const struct copy *copy)
{
    return !copy ? 0 : LOAD(copy->is_elected) ? 3 : *copy->start_hooks ? 2 : 1;
}

static struct copy *copy_in(const struct note *note)
{
    bool is_ours = note->header.n_namesz == sizeof "heaptally" && note->header.n_type == 1 &&
                   note->header.n_descsz == sizeof note->distance &&
                   memcmp(note->name, "heaptally", sizeof "heaptally") == 0;
    return is_ours ? (struct copy *)((uintptr_t)&note->distance + note->distance) : NULL;
}

static bool can_be_unloaded(const struct dl_phdr_info *module)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Dyn) *entry = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
        for (; module->dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODELETE)
                return false;
        }
    }
    return module->dlpi_name[0] != '\0';
}

static void search_notes(const struct dl_phdr_info *module, const ElfW(Phdr) *segment,
                         struct election *election)
{
    uintptr_t padding = segment->p_align == 8 ? 7 : 3;
    uintptr_t address = module->dlpi_addr + segment->p_vaddr;
    for (uintptr_t end = address + segment->p_memsz; address + sizeof(struct note) <= end;) {
        const struct note *note = (const struct note *)address;
        struct copy *copy = copy_in(note);
        if (rank_of(copy) > rank_of(election->best)) {
            election->best = copy;
            election->unloadable_path = can_be_unloaded(module) ? module->dlpi_name : NULL;
        }
        address = ((uintptr_t)note->name + note->header.n_namesz + padding) & ~padding;
        address = (address + note->header.n_descsz + padding) & ~padding;
    }
}

static int search_module(struct dl_phdr_info *module, size_t size, void *election)
{
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_NOTE)
            search_notes(module, &module->dlpi_phdr[i], election);
    }
    return 0;
}

/* Runs as a callback only for the loader's lock, which is the one lock that all copies share. */
static int hold_election(struct dl_phdr_info *unused, size_t size, void *context)
{
    (void)unused, (void)size;
    struct election *election = context;
    dl_iterate_phdr(search_module, election);
    if (!election->best) /* A linker script has dropped the notes. */
        election->best = election->own;
    if (EXCHANGE(election->best->is_elected, true))
        election->unloadable_path = NULL;
    return 1;
}

struct copy *copies_elect(struct copy *own)
{
    if (LOAD_ACQUIRE(copies_elected))
        return copies_elected;
    int host_errno = errno;
    struct election election = {.own = own};
    dl_iterate_phdr(hold_election, &election);
    PUBLISH(copies_elected, election.best);
    /* A static program has no dlopen, and before glibc 2.34 only one that links libdl has. */
    __typeof__(dlopen) *reopen =
        election.unloadable_path ? symbols_find_first("dlopen").address : NULL;
    if (reopen)
        reopen(election.unloadable_path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    errno = host_errno;
    return election.best;
}

void copies_start_hooks(void)
{
    void (*start_hooks)(void) = *copies_elect(NULL)->start_hooks;
    if (start_hooks)
        start_hooks();
}
