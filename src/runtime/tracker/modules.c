#include "runtime/tracker/modules.h"

#include "runtime/loader/generation.h"
#include "runtime/os/maps.h"
#include "runtime/output/host.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

static struct mark {
    uintptr_t address;
    enum format_module_flag flag;
} marks[32];
static size_t mark_count;

/* Guarded by module_lock. A thread's stack may be too small for a path. */
static char path_buffer[PATH_MAX];

/* The loader's name is relative to a directory that the host may have left; the kernel's is not. */
static const char *path_of(const struct module *module, uintptr_t address)
{
    if (module->name[0] == '/')
        return module->name;
    if (module->name[0] == '\0' && host.executable[0])
        return host.executable;
    /* The first segment is usually a mapping by itself, which saves a search through all of them.
     */
    bool is_found =
        maps_path_of(sys_page_of(module->start), sys_round_to_pages(module->first_segment_end),
                     path_buffer, sizeof path_buffer) ||
        maps_path_at(address, path_buffer, sizeof path_buffer);
    return is_found ? path_buffer : module->name;
}

static uint32_t add_record(struct tracker *tracker, const struct module *module, const char *path)
{
    uint32_t text = table_append_text(&tracker->store, &tracker->text, path, strlen(path));
    uint32_t id = text ? table_append(&tracker->store, &tracker->modules) : 0;
    if (!id)
        return 0;
    struct format_module *record = TABLE_AT(tracker->modules, struct format_module, id);
    record->build_id_bytes = module->build_id_bytes;
    memcpy(record->build_id, module->build_id, module->build_id_bytes);
    record->load_bias = module->load_bias;
    record->start = module->start;
    record->end = module->end;
    struct stat status = {0};
    if (!module->build_id_bytes && SYS_CALL(newfstatat, AT_FDCWD, path, &status, 0) == 0) {
        record->file_bytes = (uint64_t)status.st_size;
        record->file_mtime_ns =
            (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
    }
    PUBLISH(record->path, text);
    return id;
}

uint32_t modules_record(struct tracker *tracker, const struct call_site *site)
{
    const struct module *module = site->module;
    if (!module->number ||
        !table_reach(&tracker->store, &tracker->module_of_number, module->number))
        return 0;
    uint32_t *known = TABLE_AT(tracker->module_of_number, uint32_t, module->number);
    if (LOAD_ACQUIRE(*known) || LOAD(tracker->store.file_is_full))
        return LOAD_ACQUIRE(*known);
    if (!lock_acquire(&tracker->module_lock)) {
        store_note_gap(&tracker->store, FORMAT_GAP_DROPPED, 0);
        return 0;
    }
    if (!*known)
        PUBLISH(*known, add_record(tracker, module, path_of(module, site->return_address - 1)));
    lock_release(&tracker->module_lock);
    return LOAD_ACQUIRE(*known);
}

struct format_module *modules_record_at(struct tracker *tracker, uintptr_t address)
{
    const struct call_site *site = call_site_at(address, LOAD(loader_generation.number), NULL);
    uint32_t id = site ? modules_record(tracker, site) : 0;
    return id ? TABLE_AT(tracker->modules, struct format_module, id) : NULL;
}

/* A call site is known by its return address, which lies after the call's own first byte. */
static void set_flag(struct tracker *tracker, struct mark mark)
{
    struct format_module *record = modules_record_at(tracker, mark.address + 1);
    if (record)
        SET_BITS(record->flags, mark.flag);
}

void modules_mark(const void *address, enum format_module_flag flag)
{
    struct mark mark = {(uintptr_t)address, flag};
    if (mark_count < sizeof marks / sizeof *marks)
        marks[mark_count++] = mark;
    struct tracker *tracker = tracker_current();
    if (tracker)
        set_flag(tracker, mark);
}

void modules_mark_here(struct tracker *tracker, const void *address, enum format_module_flag flag)
{
    set_flag(tracker, (struct mark){(uintptr_t)address, flag});
}

void modules_start(struct tracker *tracker)
{
    uint32_t wanted = tracker->options.no_python ? 0 : FORMAT_MODULE_PYTHON_WANTED;
    set_flag(tracker, (struct mark){getauxval(AT_ENTRY), FORMAT_MODULE_EXECUTABLE | wanted});
    for (size_t i = 0; i < mark_count; i++)
        set_flag(tracker, marks[i]);
}
