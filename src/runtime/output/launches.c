#include "runtime/output/launches.h"

#include "runtime/os/atomic.h"
#include "runtime/os/sys.h"
#include "runtime/output/host.h"
#include "shared/base/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define RUNTIME_NAME "libheaptally"

enum { MOST_PROBES = 64 };

static struct launch_table *table;
static bool is_preloaded;
static uint64_t own_key, own_name_key; /* Of this program's path, and of its last part. */

static uint64_t key_of(const char *path)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *path; path++)
        hash = (hash ^ (unsigned char)*path) * 0x100000001b3;
    return hash | 1ULL << 63;
}

/* In another PID namespace, or after `run` has ended, the path may lead to anybody's file. */
static int open_table(void)
{
    char path_buffer[64], name_buffer[64], target[64];
    struct text path = TEXT_IN(path_buffer), name = TEXT_IN(name_buffer);
    text_add(&path, "/proc/");
    text_add_decimal(&path, host.launcher_pid);
    text_add(&path, "/fd/");
    text_add_decimal(&path, host.launch_table_fd);
    text_add(&name, "/memfd:" LAUNCH_TABLE_PREFIX);
    text_add_decimal(&name, host.run_id);
    sys_read_link(path.data, target, sizeof target);
    return strncmp(target, name.data, name.length) == 0 ? sys_open(path.data, O_RDWR) : -1;
}

void launches_open(void)
{
    const char *preloads = host_variable("LD_PRELOAD");
    is_preloaded = preloads && strstr(preloads, RUNTIME_NAME);
    const char *path = (const char *)getauxval(AT_EXECFN);
    int fd = host.launcher_pid && path ? open_table() : -1;
    if (fd < 0)
        return;
    long address = SYS_CALL(mmap, NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    sys_close(fd);
    table = address < 0 ? NULL : (struct launch_table *)address;
    const char *slash = strrchr(path, '/');
    own_key = key_of(path);
    own_name_key = key_of(slash ? slash + 1 : path);
}

/* With `is_new`, a free entry is taken if the key has none, and *is_new says so. */
static struct launch_program *find(uint64_t key, bool *is_new)
{
    for (uint64_t i = 0; i < MOST_PROBES; i++) {
        struct launch_program *program = &table->programs[(key + i) % LAUNCH_TABLE_PROGRAMS];
        uint64_t found = LOAD(program->key);
        if (!found && !is_new)
            return NULL;
        if (!found)
            *is_new = REPLACE(program->key, found, key);
        if (LOAD(program->key) == key)
            return program;
    }
    return NULL;
}

/* A bare name stays as it is, because it is looked up in PATH. */
static void make_absolute(char result[LAUNCH_PATH_BYTES], int directory, const char *path)
{
    char base[LAUNCH_PATH_BYTES] = "", link_buffer[32];
    if (path[0] != '/' && directory != AT_FDCWD) {
        struct text link = TEXT_IN(link_buffer);
        text_add(&link, "/proc/self/fd/");
        text_add_decimal(&link, (uint64_t)directory);
        sys_read_link(link.data, base, sizeof base);
    } else if (path[0] != '/' && strchr(path, '/')) {
        SYS_CALL(getcwd, base, sizeof base);
    }
    struct text text = text_in(result, LAUNCH_PATH_BYTES);
    text_add(&text, base);
    text_add(&text, base[0] && path[0] ? "/" : "");
    text_add(&text, base[0] && strncmp(path, "./", 2) == 0 ? path + 2 : path);
}

static struct launch_program *find_or_add(uint64_t key, const char *path)
{
    bool is_new = false;
    struct launch_program *program = find(key, &is_new);
    if (is_new)
        memcpy(program->path, path, strlen(path));
    if (!program)
        FETCH_ADD(table->overflow_count, 1);
    return program;
}

static bool take_start(uint64_t key)
{
    struct launch_program *program = find(key, NULL);
    if (!program)
        return false;
    uint32_t lost_count = is_preloaded ? LOAD(program->without_runtime) : 0;
    if (LOAD(program->started) + lost_count >= LOAD(program->launched))
        return false;
    FETCH_ADD(program->started, 1);
    return true;
}

/* execvp is given a name, but the kernel tells the new program the whole path. */
void launches_note_start(void)
{
    if (table && !take_start(own_key) && !take_start(own_name_key))
        FETCH_ADD(table->stray_starts, 1);
}

bool launches_note_no_file(void)
{
    struct launch_program *program =
        table && !LOAD(table->is_closed) ? find_or_add(own_key, host.program) : NULL;
    if (program)
        FETCH_ADD(program->without_file, 1);
    return program;
}

bool launches_is_plain_file(uint64_t stamp)
{
    return table && stamp && LOAD(table->plain_files[stamp % LAUNCH_PLAIN_FILES]) == stamp;
}

void launches_note_plain_file(uint64_t stamp)
{
    if (table)
        STORE(table->plain_files[stamp % LAUNCH_PLAIN_FILES], stamp);
}

static const char *value_of(const char *entry, const char *prefix)
{
    return strncmp(entry, prefix, strlen(prefix)) == 0 ? entry + strlen(prefix) : NULL;
}

static bool keeps_runtime(char *const *environment)
{
    bool has_preload = false, has_run = !host.run_id;
    for (; environment && *environment; environment++) {
        const char *value;
        uint64_t number;
        if ((value = value_of(*environment, "LD_PRELOAD=")))
            has_preload = strstr(value, RUNTIME_NAME);
        else if ((value = value_of(*environment, LAUNCH_VARIABLE "=")))
            has_run |= text_scan_number(&value, 10, &number) && number == host.run_pid;
    }
    return has_preload && has_run;
}

void launches_begin(struct launch *launch, int directory, const char *path,
                    char *const *environment)
{
    path = path ? path : "";
    make_absolute(launch->path, directory, path);
    launch->drops_runtime = is_preloaded && !keeps_runtime(environment);
    launch->program = table ? find_or_add(key_of(path), launch->path) : NULL;
    if (launch->program) {
        FETCH_ADD(launch->program->launched, 1);
        FETCH_ADD(launch->program->without_runtime, launch->drops_runtime);
    }
}

void launches_cancel(const struct launch *launch)
{
    if (launch->program) {
        FETCH_ADD(launch->program->launched, -1);
        FETCH_ADD(launch->program->without_runtime, -launch->drops_runtime);
    }
}
