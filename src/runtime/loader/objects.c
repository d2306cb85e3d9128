#include "runtime/loader/objects.h"

#include "runtime/loader/symbol_table.h"
#include "runtime/os/atomic.h"
#include "runtime/os/sys.h"

#include <string.h>
#include <sys/auxv.h>

enum { SMALLEST_PAGE_BYTES = 4096, MOST_RESTARTS = 8 };

/* The list of loaded objects, under glibc's name and under musl's. */
#pragma weak _r_debug
extern __attribute__((weak)) struct r_debug *_dl_debug_addr;
/* Every static program of glibc has this, and musl does not. */
extern __attribute__((weak)) void *__libc_stack_end;
/* The linker's name for the ELF header of the object that holds this code. */
extern __attribute__((visibility("hidden"))) const ElfW(Ehdr) __ehdr_start;

static struct loader loader;
static bool is_prepared;
static int (*find_object)(void *address, struct loaded_object *object);
static __typeof__(dl_iterate_phdr) *iterate;
/* dlopen appends to the list, so this entry and all before it came with the program and stay. */
static const struct link_map *last_permanent;

static struct program_headers headers_at(uintptr_t address)
{
    const ElfW(Ehdr) *elf = (const void *)address;
    if (!sys_is_readable(address) || memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
        elf->e_phoff + elf->e_phnum * sizeof(ElfW(Phdr)) > SMALLEST_PAGE_BYTES)
        return (struct program_headers){0};
    return (struct program_headers){(const void *)(address + elf->e_phoff), elf->e_phnum};
}

static struct program_headers headers_from_kernel(void)
{
    return (struct program_headers){(const void *)getauxval(AT_PHDR), getauxval(AT_PHNUM)};
}

static const ElfW(Phdr) *first_segment(struct program_headers headers, uint32_t type)
{
    for (size_t i = 0; i < headers.count; i++) {
        if (headers.entries[i].p_type == type)
            return &headers.entries[i];
    }
    return NULL;
}

/* A static program gets a list of one entry. */
static const struct link_map *find_program(void)
{
    static struct link_map alone = {.l_name = ""};
    struct program_headers headers = headers_from_kernel();
    loader.is_static =
        (uintptr_t)headers.entries == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff &&
        !first_segment(headers, PT_INTERP);
    if (!loader.is_static)
        return &_dl_debug_addr ? _dl_debug_addr->r_map : _r_debug.r_map;
    alone.l_addr = (uintptr_t)&__ehdr_start - first_segment(headers, PT_LOAD)->p_vaddr;
    return &alone;
}

static const struct link_map *first_to_define(const char *name)
{
    const struct link_map *map = loader.program;
    while (map && !symbols_address(map->l_ld, map->l_addr, name))
        map = map->l_next;
    return map;
}

static void *address_in(const struct link_map *map, const char *name)
{
    return map ? symbols_address(map->l_ld, map->l_addr, name) : NULL;
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A position among the DT_NEEDED entries of all objects, in the order in which the loader met them.
 */
struct needs {
    const struct link_map *map;
    const ElfW(Dyn) *entry;
};

/* Advances to the first request for the library by an object that was loaded before it. */
static bool skip_to_request(struct needs *needs, const struct link_map *library)
{
    for (; needs->map != library;
         needs->map = needs->map->l_next, needs->entry = needs->map->l_ld) {
        const char *names = symbols_table_of(needs->map->l_ld, needs->map->l_addr).names;
        for (; needs->entry && needs->entry->d_tag != DT_NULL; needs->entry++) {
            if (needs->entry->d_tag == DT_NEEDED &&
                !strcmp(file_name(names + needs->entry->d_un.d_val), file_name(library->l_name)))
                return true;
        }
    }
    return false;
}

static bool has_earlier_namesake(const struct link_map *library)
{
    for (const struct link_map *map = library->l_prev; map; map = map->l_prev) {
        if (!strcmp(file_name(map->l_name), file_name(library->l_name)))
            return true;
    }
    return false;
}

/* The libraries of a program are listed in the order in which they were first requested. This runs
 * as a callback only for the lock, which keeps the rest of the list in place. */
static int add_requested_libraries(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)info, (void)size, (void)context;
    struct needs needs = {loader.program, loader.program->l_ld};
    const struct link_map *last = last_permanent;
    while (last->l_next && skip_to_request(&needs, last->l_next) &&
           !has_earlier_namesake(last->l_next))
        last = last->l_next;
    PUBLISH(last_permanent, last);
    return 1;
}

/* Reads no entry after libc and the loader, since another thread might be unloading it. */
static void describe_glibc(void)
{
    loader.glibc = first_to_define("gnu_get_libc_version");
    find_object = address_in(loader.glibc, "_dl_find_object");
    /* ThreadSanitizer's wrapper of this function allocates before it can pass calls on. */
    iterate = address_in(loader.glibc, "dl_iterate_phdr");
    /* A program that reads this variable has the copy that counts. */
    const char *flag = address_in(loader.program, "__libc_single_threaded");
    if (flag || (flag = address_in(loader.glibc, "__libc_single_threaded")))
        STORE(single_threaded_flag, flag);

    const struct link_map *last = loader.program;
    while (last->l_next && last->l_addr != _r_debug.r_ldbase)
        last = last->l_next;
    PUBLISH(last_permanent, last);
    if (last->l_next && iterate)
        iterate(add_requested_libraries, NULL);
}

/* Threads that get here at once all store the same values. */
const struct loader *loader_get(void)
{
    if (UNLIKELY(!LOAD_ACQUIRE(is_prepared))) {
        loader.program = find_program();
        loader.has_musl = loader.is_static ? !&__libc_stack_end : &_dl_debug_addr != NULL;
        if (!loader.is_static && !loader.has_musl)
            describe_glibc();
        PUBLISH(is_prepared, true);
    }
    return &loader;
}

bool loader_may_unload(const struct link_map *object)
{
    if (!loader_get()->glibc) /* musl never unloads a library. */
        return false;
    const struct link_map *map = last_permanent;
    while (map && map != object)
        map = map->l_prev;
    return !map;
}

/* Where the kernel left gaps between segments, glibc reports only one segment's range. */
struct program_headers loader_program_headers(const struct loaded_object *object)
{
    struct program_headers headers = {0};
    if (object->link_map != loader.program)
        headers = headers_at(object->start);
    if (!headers.count && object->link_map->l_addr)
        headers = headers_at(object->link_map->l_addr);
    return headers.count || object->link_map != loader.program ? headers : headers_from_kernel();
}

static bool is_linked_after(const struct link_map *map, const struct link_map *previous)
{
    return sys_is_readable((uintptr_t)map) && sys_is_readable((uintptr_t)&map->l_prev) &&
           LOAD(map->l_prev) == previous;
}

/* Finds the entry that starts nearest below the address. dlclose may be freeing any entry that is
 * not permanent, so each of those is checked before it is used; false means that one was gone. */
static bool walk_list(uintptr_t address, const struct link_map **nearest)
{
    bool may_unload = false;
    uintptr_t nearest_start = 0;
    *nearest = NULL;
    for (const struct link_map *map = loader.program, *previous = NULL; map;) {
        if (may_unload && !is_linked_after(map, previous))
            return false;
        /* Code lies before the dynamic section. An address in that range is the caller's own, so
         * the object's headers can be read without a race. */
        uintptr_t start = map->l_addr;
        if (start <= address && (!*nearest || start > nearest_start) &&
            (!may_unload || address <= (uintptr_t)map->l_ld)) {
            *nearest = map;
            nearest_start = start;
        }
        may_unload |= map == last_permanent;
        previous = map;
        map = LOAD_ACQUIRE(map->l_next);
    }
    return true;
}

/* dl_iterate_phdr could do this, but malloc must not wait for its lock: the holder may be waiting
 * for the allocating thread, or may have been left behind by a fork. */
static __attribute__((noinline)) bool find_in_list(uintptr_t address, struct loaded_object *object)
{
    const struct link_map *map;
    for (int restarts = 0; !walk_list(address, &map); restarts++) {
        if (restarts == MOST_RESTARTS)
            return false;
    }
    if (!map)
        return false;
    *object = (struct loaded_object){.link_map = map};
    struct program_headers headers = loader_program_headers(object);
    for (size_t i = 0; i < headers.count; i++) {
        const ElfW(Phdr) *segment = &headers.entries[i];
        uintptr_t start = map->l_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            object->eh_frame_header = start;
        if (segment->p_type != PT_LOAD)
            continue;
        if (!object->end)
            object->start = sys_page_of(start);
        object->end = start + segment->p_memsz;
    }
    return address >= object->start && address < object->end;
}

bool loader_find(uintptr_t address, struct loaded_object *object)
{
    loader_get();
    if (LIKELY(find_object))
        return find_object((void *)address, object) == 0;
    return find_in_list(address, object);
}

void loader_visit(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
    (loader_get()->glibc ? iterate : dl_iterate_phdr)(visit, context);
}
