#include "runtime/output/host.h"

#include "runtime/loader/symbols.h"
#include "runtime/os/log.h"
#include "runtime/os/maps.h"
#include "runtime/os/memory.h"
#include "runtime/os/sys.h"
#include "shared/base/options.h"
#include "shared/base/stat.h"
#include "shared/format/identity.h"

#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { EARLY_ENVIRONMENT_BYTES = 256 << 10 };

struct host host;

/* A program's earliest initializers run before libc has set `environ`. */
static const char *early_environment(void)
{
    static struct memory memory;
    static char *entries;
    if (!entries) {
        entries = memory_map(&memory, EARLY_ENVIRONMENT_BYTES, MEMORY_COPIED_ON_FORK);
        if (entries)
            sys_read_file("/proc/self/environ", entries, EARLY_ENVIRONMENT_BYTES - 1);
    }
    return entries ? entries : "";
}

/* Steps through the environment, from a zeroed position. */
static const char *next_entry(size_t *position)
{
    if (*position == 0 && getauxval(AT_SECURE))
        return NULL;
    if (environ)
        return environ[(*position)++];
    const char *entry = early_environment() + *position;
    *position += strlen(entry) + 1;
    return *entry ? entry : NULL;
}

const char *host_variable(const char *name)
{
    size_t length = strlen(name);
    size_t position = 0;
    for (const char *entry; (entry = next_entry(&position));) {
        if (entry[0] == name[0] && strncmp(entry, name, length) == 0 && entry[length] == '=')
            return entry + length + 1;
    }
    return NULL;
}

void host_read_options(heaptally_options *options)
{
    size_t position = 0;
    for (const char *entry; (entry = next_entry(&position));) {
        char buffer[256];
        struct text problem = TEXT_IN(buffer);
        if (!options_apply_variable(options, entry, &problem))
            log_warning(problem.data, 0);
    }
}

void host_read_launch(void)
{
    const char *cursor = host_variable(LAUNCH_VARIABLE);
    if (!cursor || !text_scan_number(&cursor, 10, &host.run_pid) || *cursor++ != ':' ||
        !text_scan_number(&cursor, 10, &host.run_id) || *cursor++ != ':' ||
        !text_scan_number(&cursor, 10, &host.run_token))
        host.run_pid = host.run_id = host.run_token = 0;
    uint64_t *optional[] = {&host.run_old_stamp, &host.launcher_pid, &host.launch_table_fd,
                            &host.scan_at_bytes};
    for (size_t i = 0; host.run_id && i < sizeof optional / sizeof *optional && *cursor++ == ':';
         i++)
        text_scan_number(&cursor, 10, optional[i]);
}

/* Names the program as the user knows it: after the link or script that was run, not its target. */
static void name_program(void)
{
    const char *path = (const char *)getauxval(AT_EXECFN);
    if (!path || !strncmp(path, "/proc/", 6) || !strncmp(path, "/dev/fd/", 8))
        path = host.executable;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    struct text program = TEXT_IN(host.program);
    /* It becomes part of a file's name. */
    for (name = *name ? name : "program"; *name; name++)
        text_add_bytes(&program, (unsigned char)*name < ' ' || *name == 0x7f ? "?" : name, 1);
}

void host_inspect(void)
{
    log_open();
    void *clock = symbols_find_first("__vdso_clock_gettime").address;
    sys_use_clock(clock ? clock : symbols_find_first("__kernel_clock_gettime").address);
    /* Without an interpreter's base, the loader itself was run, with the program as an argument. */
    if (getauxval(AT_BASE) &&
        sys_read_link("/proc/self/exe", host.executable, sizeof host.executable) > 0)
        maps_strip_deleted(host.executable);
    name_program();
    if (SYS_CALL(gettid) == SYS_CALL(getpid))
        host.first_thread = (uintptr_t)pthread_self();
}

bool host_is_first_thread(bool has_process_id)
{
    return host.first_thread ? host.first_thread == (uintptr_t)pthread_self() : has_process_id;
}

size_t host_command(char *buffer, size_t capacity)
{
    long length = sys_read_file("/proc/self/cmdline", buffer, capacity);
    if (length > 0)
        return (size_t)length + (buffer[length - 1] != '\0');
    struct text command = text_in(buffer, capacity);
    text_add(&command, host.program);
    return command.length + 1;
}

void host_identify(struct format_process *process)
{
    /* A child of fork finds its nearest tracked ancestor's values here. */
    static struct {
        uint32_t pid, pid_namespace;
    } latest;
    static char boot_id[64];
    char stat[STAT_BYTES];
    sys_read_file("/proc/self/stat", stat, sizeof stat);
    if (!boot_id[0])
        sys_read_file(IDENTITY_BOOT_PATH, boot_id, sizeof boot_id);
    uint32_t pid_namespace = (uint32_t)sys_identify_path(IDENTITY_PID_NAMESPACE_PATH).inode;
    /* Linux numbers its namespaces from near 2^32. gVisor makes up a low number for each process.
     */
    if (pid_namespace <= INT32_MAX)
        pid_namespace = 0;
    uint64_t mount_namespace = sys_identify_path(IDENTITY_MOUNT_NAMESPACE_PATH).inode;
    process->process_identity =
        identity_of_process(stat_number(stat, STAT_START_TICKS), pid_namespace, boot_id);
    process->boot_identity = identity_within_boot(0, boot_id);
    process->paths_identity = identity_of_paths(mount_namespace, sys_identify_path("/"));
    sys_read_file(IDENTITY_CLOCK_OFFSETS_PATH, stat, sizeof stat);
    process->clock_offset_ns = identity_clock_offset_ns(stat);
    process->pid_namespace = process->parent_namespace = pid_namespace;
    if (!process->parent_pid && latest.pid_namespace && latest.pid_namespace != pid_namespace) {
        process->parent_pid = latest.pid;
        process->parent_namespace = latest.pid_namespace;
    }
    latest.pid = process->pid;
    latest.pid_namespace = pid_namespace;
}
