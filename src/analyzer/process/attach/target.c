#include "analyzer/process/attach/target.h"

#include "analyzer/process/attach/processor.h"
#include "analyzer/process/launch/executable.h"
#include "analyzer/process/procfs/procfs.h"
#include "analyzer/symbols/files/elf_file.h"
#include "analyzer/util/strings.h"
#include "shared/format/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COMPARED_BYTES = 1024, MOST_MODULES_BEFORE_LIBC = 4096 };

static const char *const function_names[LIBC_FUNCTION_COUNT] = {
    [LIBC_CLOSE] = "close",
    [LIBC_DLADDR] = "dladdr",
    [LIBC_DL_ITERATE_PHDR] = "dl_iterate_phdr",
    [LIBC_DLOPEN] = "dlopen",
    [LIBC_ERRNO_LOCATION] = "__errno_location",
    [LIBC_MALLOC] = "malloc",
    [LIBC_MEMFD_CREATE] = "memfd_create",
    [LIBC_MUTEX_LOCK] = "pthread_mutex_lock",
    [LIBC_SOCKETPAIR] = "socketpair",
    [LIBC_START_MAIN] = "__libc_start_main",
    [LIBC_SYSCALL] = "syscall",
    [LIBC_WMEMCPY] = "wmemcpy",
};

/* Before glibc 2.34, these were in libdl, which a program need not have. libc had its own. */
static const char *const older_names[LIBC_FUNCTION_COUNT] = {
    [LIBC_DLADDR] = "_dl_addr",
    [LIBC_DLOPEN] = "__libc_dlopen_mode",
};

/* The functions of libc that may wait, or call the program back, with a lock held. */
static const char *const forbidden_functions[] = {
    "abort",        "calloc",  "dl_iterate_phdr", "dlclose",
    "dlmopen",      "dlopen",  "dlsym",           "exit",
    "fork",         "free",    "malloc",          "malloc_info",
    "malloc_stats", "realloc", "malloc_trim",
};

bool target_read(const struct target *target, uint64_t address, void *buffer, size_t bytes)
{
    return pread(target->memory, buffer, bytes, (off_t)address) == (ssize_t)bytes;
}

bool target_write(const struct target *target, uint64_t address, const void *buffer, size_t bytes)
{
    return pwrite(target->memory, buffer, bytes, (off_t)address) == (ssize_t)bytes;
}

bool target_is_current(const struct target *target)
{
    char byte;
    return target_read(target, target->libc.start, &byte, sizeof byte);
}

/* The first bytes hold the program headers and the build ID. */
static int open_if_loaded(const struct target *target, const char *path, uint64_t address)
{
    char in_file[COMPARED_BYTES], in_memory[COMPARED_BYTES];
    struct stat status;
    int descriptor = open_regular_file(path, &status);
    if (descriptor < 0)
        return -1;
    if (pread(descriptor, in_file, sizeof in_file, 0) == sizeof in_file &&
        target_read(target, address, in_memory, sizeof in_memory) &&
        memcmp(in_file, in_memory, sizeof in_file) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

/* An upgrade may have replaced the file since the process started; then the image is read from
 * memory. */
static int find_elf(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr start,
                    char **file_name, Elf **elf)
{
    const struct target *target = *context;
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "/proc/%d/root%s", target->tid, name);
    int descriptor = open_if_loaded(target, path, start);
    if (descriptor < 0)
        descriptor = open_if_loaded(target, name, start);
    if (descriptor >= 0)
        return descriptor;
    snprintf(path, sizeof path, "[vdso: %d]", target->tid); /* libdw's name for any such image. */
    return dwfl_linux_proc_find_elf(module, context, path, start, file_name, elf);
}

static int find_no_debug_file(Dwfl_Module *module, void **context, const char *name,
                              Dwarf_Addr start, const char *file_name, const char *link,
                              GElf_Word checksum, char **debug_file_name)
{
    (void)module, (void)context, (void)name, (void)start;
    (void)file_name, (void)link, (void)checksum, (void)debug_file_name;
    return -1;
}

static struct code_range range_of(Dwfl_Module *module)
{
    struct code_range range = {0};
    dwfl_module_info(module, NULL, &range.start, &range.end, NULL, NULL, NULL, NULL);
    return range;
}

/* Empty if the module does not define the symbol. A thread-local symbol gives its offset. */
static struct code_range find_symbol(Dwfl_Module *module, const char *wanted)
{
    size_t length = strlen(wanted);
    int count = module ? dwfl_module_getsymtab(module) : 0;
    for (int i = count > 0 ? dwfl_module_getsymtab_first_global(module) : 0; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
        if (!name || symbol.st_shndx == SHN_UNDEF || strncmp(name, wanted, length) != 0 ||
            (name[length] != '\0' && name[length] != '@'))
            continue;
        if (GELF_ST_TYPE(symbol.st_info) == STT_TLS)
            address = symbol.st_value;
        return (struct code_range){address, address + symbol.st_size};
    }
    return (struct code_range){0};
}

struct symbol_search {
    const char *name;
    uint64_t address;
};

static int search_module(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr start,
                         void *searcher)
{
    (void)context, (void)start;
    struct symbol_search *search = searcher;
    if (starts_with(base_name(name), "libc") || starts_with(base_name(name), "ld-"))
        search->address = find_symbol(module, search->name).start;
    return search->address ? DWARF_CB_ABORT : DWARF_CB_OK;
}

uint64_t target_find_in_glibc(const struct target *target, const char *name)
{
    struct symbol_search search = {.name = name};
    dwfl_getmodules(target->modules, search_module, &search, 0);
    return search.address;
}

static uint64_t find_sigreturn(Dwfl_Module *module)
{
    GElf_Addr bias;
    GElf_Phdr segment;
    Elf *elf = dwfl_module_getelf(module, &bias);
    size_t file_bytes;
    const char *file = elf && processor ? elf_rawfile(elf, &file_bytes) : NULL;
    for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) ||
            segment.p_offset > file_bytes || segment.p_filesz > file_bytes - segment.p_offset)
            continue;
        const char *code = file + segment.p_offset;
        const char *found = memmem(code, segment.p_filesz, processor->sigreturn_code,
                                   processor->sigreturn_code_bytes);
        if (found)
            return bias + segment.p_vaddr + (found - code);
    }
    return 0;
}

static int adopt_module(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr start,
                        void *adopter)
{
    (void)start;
    struct target *target = *context = adopter;
    if (!target->libpthread.end && fnmatch("libpthread[.-]*", basename(name), 0) == 0) {
        target->libpthread = range_of(module);
        target->libpthread_sigreturn = find_sigreturn(module);
    }
    if (target->agent_entry || !strstr(name, ATTACH_AGENT_NAME))
        return DWARF_CB_OK;
    uint64_t entry = find_symbol(module, ATTACH_ENTRY_NAME).start;
    if (entry && ARRAY_APPEND(&target->forbidden, range_of(module)))
        target->agent_entry = entry;
    return DWARF_CB_OK;
}

/* libdw would take every mapped file for a module, and gives up on one that is mapped under two
 * names, as a profile can be. So it gets only the private mappings. */
static int report_modules(const struct target *target)
{
    struct procfs_maps maps;
    struct procfs_mapping mapping;
    struct error ignored;
    char *list = NULL, vdso[32];
    size_t bytes;
    if (procfs_maps_open(&maps, target->tid, &ignored) < 0)
        return -1;
    snprintf(vdso, sizeof vdso, "[vdso: %d]", target->tid);
    FILE *stream = open_memstream(&list, &bytes);
    while (stream && procfs_maps_next(&maps, &mapping)) {
        if (strcmp(mapping.path, "[vdso]") == 0)
            dwfl_report_module(target->modules, vdso, mapping.start, mapping.end);
        else if (!mapping.shared)
            fprintf(stream, "%s\n", maps.line);
    }
    procfs_maps_close(&maps);
    stream = stream && fclose(stream) == 0 ? fmemopen(list, bytes, "r") : NULL;
    int result = stream ? dwfl_linux_proc_maps_report(target->modules, stream) : -1;
    if (stream)
        fclose(stream);
    free(list);
    return result;
}

bool target_refresh(struct target *target)
{
    dwfl_report_begin(target->modules);
    int result = report_modules(target);
    return dwfl_report_end(target->modules, NULL, NULL) == 0 &&
           dwfl_getmodules(target->modules, adopt_module, target, 0) == 0 && result == 0;
}

/* Without an interpreter's base, the loader itself was run as the program. */
static Dwfl_Module *find_loader(const struct target *target)
{
    ElfW(auxv_t) entry;
    uint64_t base = 0, headers = 0;
    int descriptor = procfs_open(target->tid, O_RDONLY, "auxv");
    if (descriptor < 0)
        return NULL;
    while (read(descriptor, &entry, sizeof entry) == sizeof entry) {
        base = entry.a_type == AT_BASE ? entry.a_un.a_val : base;
        headers = entry.a_type == AT_PHDR ? entry.a_un.a_val : headers;
    }
    close(descriptor);
    return dwfl_addrmodule(target->modules, base ? base : headers);
}

static int still_starting(const struct target *target, struct error *error)
{
    return error_set(error, EAGAIN, "cannot attach to %s: it has not finished loading glibc",
                     target->title);
}

/* Follows the loader's list, on which whatever replaces malloc comes before libc. */
static int find_libc(struct target *target, Dwfl_Module **libc, struct error *error)
{
    Dwfl_Module *loader = find_loader(target);
    struct r_debug list;
    if (!target_read(target, find_symbol(loader, "_r_debug").start, &list, sizeof list))
        return still_starting(target, error);
    if (!ARRAY_APPEND(&target->forbidden, range_of(loader)))
        return error_no_memory(error);
    struct link_map link = {.l_next = list.r_map};
    for (int i = 0; i < MOST_MODULES_BEFORE_LIBC; i++) {
        if (!target_read(target, (uintptr_t)link.l_next, &link, sizeof link))
            break;
        Dwfl_Module *module = dwfl_addrmodule(target->modules, (uintptr_t)link.l_ld);
        if (!find_symbol(module, "malloc").end)
            continue;
        if (i == 0 && target_forbids(target, find_symbol(module, "malloc").start))
            continue;
        if (i == 0)
            return error_set(error, ENOTSUP,
                             "cannot attach to %s: it has its own malloc built in, whose code "
                             "was not recognized; link the allocator as a shared library",
                             target->title);
        GElf_Addr bias;
        if (find_symbol(module, "gnu_get_libc_version").end) {
            *libc = module;
            return dwfl_module_getelf(module, &bias) && bias == link.l_addr
                       ? 0
                       : still_starting(target, error);
        }
        if (!ARRAY_APPEND(&target->forbidden, range_of(module)))
            return error_no_memory(error);
    }
    return still_starting(target, error);
}

static bool find_thread_locals(struct target *target, Dwfl_Module *libc)
{
    uint8_t code[PROCESSOR_CODE_BYTES];
    uint64_t function = target->functions[LIBC_ERRNO_LOCATION].start;
    if (!target_read(target, function, code, sizeof code) ||
        !target_read(target, processor->find_errno_word(code, function), &target->errno_offset,
                     sizeof target->errno_offset))
        return false;
    struct code_range own = find_symbol(libc, "errno");
    struct code_range dlerror = find_symbol(libc, "__libc_dlerror_result");
    if (own.end && dlerror.end)
        target->dlerror_offset = target->errno_offset + (int64_t)(dlerror.start - own.start);
    return true;
}

static int inspect_libc(struct target *target, Dwfl_Module *libc, struct error *error)
{
    target->libc = range_of(libc);
    for (size_t i = 0; i < LIBC_FUNCTION_COUNT; i++) {
        target->functions[i] = find_symbol(libc, function_names[i]);
        if (!target->functions[i].end && older_names[i])
            target->functions[i] = find_symbol(libc, older_names[i]);
        if (!target->functions[i].end)
            return error_set(error, ENOTSUP,
                             "cannot attach to %s: its glibc has no %s; 2.27 or later is needed",
                             target->title, function_names[i]);
    }
    for (size_t i = 0; i < sizeof forbidden_functions / sizeof *forbidden_functions; i++) {
        if (!ARRAY_APPEND(&target->forbidden, find_symbol(libc, forbidden_functions[i])))
            return error_no_memory(error);
    }
    target->sigreturn = find_sigreturn(libc);
    if (!target->sigreturn || !find_thread_locals(target, libc))
        return error_set(error, ENOTSUP,
                         "cannot attach to %s: its glibc is built in an unknown way; start the "
                         "program with 'heaptally run' instead",
                         target->title);
    /* The offset is 0 until libc has been relocated. */
    return target->errno_offset ? 0 : still_starting(target, error);
}

static int check_program(const struct target *target, struct error *error)
{
    char path[32];
    struct executable program;
    snprintf(path, sizeof path, "/proc/%d/exe", target->tid);
    executable_inspect(path, &program);
    if (program.uses_musl)
        return error_set(error, ENOTSUP,
                         "cannot attach to %s: it uses musl, another C library than glibc; start "
                         "it with 'heaptally run' instead",
                         target->title);
    if (program.obstacle == OBSTACLE_NONE || program.obstacle == OBSTACLE_PRIVILEGED)
        return 0;
    return error_set(error, ENOTSUP, "cannot attach to %s: it %s; %s", target->title,
                     obstacles[program.obstacle].cause, obstacles[program.obstacle].remedy);
}

int target_open_modules(struct target *target, pid_t tid, const char *title, struct error *error)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                             .find_debuginfo = find_no_debug_file};
    *target = (struct target){.tid = tid, .title = title};
    target->memory = procfs_open(tid, O_RDWR, "mem");
    if (target->memory < 0)
        return error_set_system(error, -target->memory, "cannot look into %s", title);
    if (access("/proc/self/syscall", F_OK) != 0)
        return error_set(error, ENOTSUP,
                         "cannot stop %s safely: this kernel has no /proc/PID/syscall, as under "
                         "gVisor; 'heaptally run' and 'report' work there",
                         title);
    target->modules = dwfl_begin(&callbacks);
    if (!target->modules)
        return error_no_memory(error);
    return target_refresh(target) ? 0 : still_starting(target, error);
}

int target_open(struct target *target, pid_t tid, const char *title, const code_ranges *malloc_code,
                struct error *error)
{
    int result = target_open_modules(target, tid, title, error);
    if (result < 0 || (result = check_program(target, error)) < 0)
        return result;
    if (dwfl_linux_proc_attach(target->modules, tid, true) != 0)
        return still_starting(target, error);
    for (size_t i = 0; malloc_code && i < malloc_code->count; i++) {
        if (!ARRAY_APPEND(&target->forbidden, malloc_code->items[i]))
            return error_no_memory(error);
    }
    Dwfl_Module *libc = NULL;
    result = find_libc(target, &libc, error);
    return result < 0 ? result : inspect_libc(target, libc, error);
}

bool target_forbids(const struct target *target, uint64_t address)
{
    for (size_t i = 0; i < target->forbidden.count; i++) {
        if (code_range_holds(target->forbidden.items[i], address))
            return true;
    }
    return false;
}

void target_close(struct target *target)
{
    dwfl_end(target->modules);
    free(target->forbidden.items);
    if (target->memory >= 0)
        close(target->memory);
    *target = (struct target){.memory = -1};
}
