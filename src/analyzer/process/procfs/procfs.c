#include "analyzer/process/procfs/procfs.h"

#include "analyzer/util/array.h"
#include "analyzer/util/files.h"
#include "shared/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

int procfs_open(pid_t pid, int flags, const char *format, ...)
{
    char path[PATH_MAX + 64];
    int length = snprintf(path, sizeof path, "/proc/%d/", pid);
    va_list values;
    va_start(values, format);
    vsnprintf(path + length, sizeof path - length, format, values);
    va_end(values);
    int descriptor = open(path, flags | O_CLOEXEC);
    return descriptor < 0 ? -errno : descriptor;
}

DIR *procfs_open_listing(pid_t pid, const char *name)
{
    int descriptor = procfs_open(pid, O_RDONLY | O_DIRECTORY, "%s", name);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!listing && descriptor >= 0)
        close(descriptor);
    return listing;
}

int procfs_open_stream(pid_t pid, const char *name, FILE **stream)
{
    int descriptor = procfs_open(pid, O_RDONLY, "%s", name);
    if (descriptor < 0)
        return descriptor;
    *stream = fdopen(descriptor, "r");
    if (*stream)
        return 0;
    close(descriptor);
    return -ENOMEM;
}

static int explain_gone(pid_t pid, struct error *error)
{
    return error_set(error, ESRCH,
                     "there is no process %d; if it has ended and was tracked, name its file "
                     "instead (PROGRAM.%d.tally by default)",
                     pid, pid);
}

const char *procfs_value_after(const char *line, const char *key)
{
    return strncmp(line, key, strlen(key)) == 0 ? line + strlen(key) : NULL;
}

static void parse_status_line(const char *line, struct procfs_status *status)
{
    const char *value;
    if ((value = procfs_value_after(line, "Name:\t")))
        snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(value, "\n"), value);
    else if ((value = procfs_value_after(line, "State:\t")))
        status->state = *value;
    else if ((value = procfs_value_after(line, "Tgid:")))
        status->process = status->own_pid = (pid_t)strtol(value, NULL, 10);
    else if ((value = procfs_value_after(line, "PPid:")))
        status->parent = (pid_t)strtol(value, NULL, 10);
    else if ((value = procfs_value_after(line, "TracerPid:")))
        status->tracer = (pid_t)strtol(value, NULL, 10);
    else if (procfs_value_after(line, "NStgid:\t"))
        status->own_pid = (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
    else if ((value = procfs_value_after(line, "Uid:\t")))
        status->user = (uid_t)strtoul(value + strcspn(value, "\t"), NULL, 10);
    else if ((value = procfs_value_after(line, "Threads:")))
        status->thread_count = strtoull(value, NULL, 10);
    else if ((value = procfs_value_after(line, "VmRSS:")))
        status->resident_bytes = strtoull(value, NULL, 10) << 10;
    else if ((value = procfs_value_after(line, "Kthread:")))
        status->is_kernel_thread = strtol(value, NULL, 10);
    else if ((value = procfs_value_after(line, "Seccomp:")))
        status->seccomp_mode = strtoul(value, NULL, 10);
    else if ((value = procfs_value_after(line, "Seccomp_filters:")))
        status->seccomp_filters = strtoul(value, NULL, 10);
    else if ((value = procfs_value_after(line, "x86_Thread_features:")))
        status->has_shadow_stack = strstr(value, "shstk");
    else if ((value = procfs_value_after(line, "voluntary_ctxt_switches:")) ||
             (value = procfs_value_after(line, "nonvoluntary_ctxt_switches:")))
        status->switch_count += strtoull(value, NULL, 10);
    else if ((value = procfs_value_after(line, "ShdPnd:")))
        status->pending_signals = strtoull(value, NULL, 16);
}

static int read_status(pid_t pid, struct procfs_status *status)
{
    FILE *stream = NULL;
    int result = procfs_open_stream(pid, "status", &stream);
    *status = (struct procfs_status){0};
    if (result < 0)
        return result;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stream) > 0)
        parse_status_line(line, status);
    free(line);
    fclose(stream);
    /* Linux before 5.9 does not tell the number of filters. */
    if (status->seccomp_mode && !status->seccomp_filters)
        status->seccomp_filters = 1;
    /* A main thread that has called pthread_exit is a zombie too, while the others go on. */
    bool has_ended = strchr("ZX", status->state) && status->thread_count <= 1;
    return has_ended ? -ESRCH : 0;
}

int procfs_explain(pid_t pid, int code, struct error *error)
{
    struct procfs_status status;
    int result = read_status(pid, &status);
    if (result == -ENOENT || result == -ESRCH)
        return explain_gone(pid, error);
    if (code != EACCES && code != EPERM)
        return error_set_system(error, code, "cannot look into process %d", pid);
    if (geteuid() == 0)
        return error_set(error, code,
                         "no permission to look into process %d%s, even as root; in a container, "
                         "add the capability SYS_PTRACE",
                         pid,
                         result == 0 && status.user != 0 ? ", which belongs to another user" : "");
    if (result == 0 && status.user == geteuid())
        return error_set(error, code,
                         "no permission to look into process %d (%s), which has or had other "
                         "privileges; use sudo, or name its profile's file instead",
                         pid, status.name);
    return error_set(error, code,
                     "no permission to look into process %d (%s), which belongs to another user; "
                     "run heaptally as that user or with sudo",
                     pid, result == 0 ? status.name : "hidden");
}

int procfs_read_status(pid_t pid, struct procfs_status *status, struct error *error)
{
    int result = read_status(pid, status);
    return result < 0 ? procfs_explain(pid, -result, error) : 0;
}

int procfs_read_threads(pid_t pid, struct procfs_threads *threads, struct error *error)
{
    struct procfs_status status;
    int result = procfs_read_status(pid, &status, error);
    if (result < 0)
        return result;
    DIR *listing = procfs_open_listing(pid, "task");
    if (!listing)
        return procfs_explain(pid, errno, error);
    threads->count = 0;
    for (struct dirent *entry; result == 0 && (entry = readdir(listing));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && !ARRAY_APPEND(threads, tid))
            result = error_no_memory(error);
    }
    closedir(listing);
    return result;
}

bool procfs_add_children(pid_t pid, struct procfs_threads *children)
{
    struct procfs_threads threads = {0};
    struct error ignored;
    bool ok = procfs_read_threads(pid, &threads, &ignored) != -ENOMEM;
    char *word = NULL;
    size_t capacity = 0;
    for (size_t i = 0; ok && i < threads.count; i++) {
        char name[32];
        FILE *stream;
        snprintf(name, sizeof name, "task/%d/children", threads.items[i]);
        if (procfs_open_stream(pid, name, &stream) < 0)
            continue;
        while (ok && getdelim(&word, &capacity, ' ', stream) > 1)
            ok = ARRAY_APPEND(children, (pid_t)strtol(word, NULL, 10));
        fclose(stream);
    }
    free(word);
    free(threads.items);
    return ok;
}

/* Reads a number and the character that must follow it. */
static bool scan_field(const char **cursor, unsigned base, uint64_t *value, char separator)
{
    return text_scan_number(cursor, base, value) && *(*cursor)++ == separator;
}

bool procfs_parse_mapping(const char *line, struct procfs_mapping *mapping)
{
    uint64_t major, minor;
    if (!scan_field(&line, 16, &mapping->start, '-') ||
        !scan_field(&line, 16, &mapping->end, ' ') || strnlen(line, 5) < 5)
        return false;
    mapping->readable = line[0] == 'r';
    mapping->writable = line[1] == 'w';
    mapping->executable = line[2] == 'x';
    mapping->shared = line[3] == 's';
    line += 5;
    if (!scan_field(&line, 16, &mapping->offset, ' ') || !scan_field(&line, 16, &major, ':') ||
        !scan_field(&line, 16, &minor, ' ') || !text_scan_number(&line, 10, &mapping->inode))
        return false;
    mapping->device = makedev(major, minor);
    mapping->path = line + strspn(line, " ");
    return true;
}

int procfs_maps_open(struct procfs_maps *maps, pid_t pid, struct error *error)
{
    *maps = (struct procfs_maps){0};
    int result = procfs_open_stream(pid, "maps", &maps->stream);
    return result < 0 ? procfs_explain(pid, -result, error) : 0;
}

bool procfs_maps_next(struct procfs_maps *maps, struct procfs_mapping *mapping)
{
    while (getline(&maps->line, &maps->capacity, maps->stream) > 0) {
        maps->line[strcspn(maps->line, "\n")] = '\0';
        if (procfs_parse_mapping(maps->line, mapping))
            return true;
    }
    return false;
}

void procfs_maps_close(struct procfs_maps *maps)
{
    free(maps->line);
    fclose(maps->stream);
}

const char *procfs_explain_ptrace_denial(pid_t pid)
{
    char scope[8] = "";
    struct procfs_status status;
    if (read_status(pid, &status) < 0)
        return "it has ended";
    files_read_start("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    if (scope[0] == '3')
        return "kernel.yama.ptrace_scope is 3, which forbids ptrace until a reboot";
    if (geteuid() == 0)
        return "ptrace was denied; in a container, add the capability SYS_PTRACE";
    if (status.user != geteuid())
        return "it belongs to another user; use sudo";
    if (scope[0] > '0')
        return "kernel.yama.ptrace_scope forbids it; use sudo, or set that sysctl to 0";
    return "ptrace was denied, as it is for a process that has or had other privileges; use sudo";
}
