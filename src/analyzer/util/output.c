#include "analyzer/util/output.h"

#include "analyzer/util/recorder.h"
#include "shared/base/text.h"
#include "shared/base/units.h"
#include "shared/format/format.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PERMISSION_BITS = 0777, PRIVATE_MODE = 0600, SHARED_MODE = 0666 };
enum { DESCRIPTOR_PATH_BYTES = 32, HELPER_STACK_BYTES = 64 << 10 };

static bool may_start_helpers;

static int cannot_write(struct error *error, int code, const char *path)
{
    if (code == ENOSPC || code == EDQUOT)
        return error_set(error, code, "cannot write %s: %s; free some space or write elsewhere",
                         path, strerror(code));
    return error_set_system(error, code, "cannot write %s", path);
}

/* The descriptor of this process that the path stands for, or -1. */
static int named_descriptor(const char *path)
{
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    static const char *const directories[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < sizeof directories / sizeof *directories; i++) {
        size_t length = strlen(directories[i]);
        uint64_t number;
        if (strncmp(path, directories[i], length) == 0 &&
            units_parse_count(path + length, &number) && number <= INT_MAX)
            return (int)number;
    }
    return -1;
}

static bool is_trusted(const struct stat *status)
{
    return status->st_uid == geteuid() || status->st_uid == 0;
}

static int refuse_running_profile(const struct output *output, struct error *error)
{
    const char *path = output->path;
    if (output->access == OUTPUT_CLAIMED)
        return 0;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0)
        return 0;
    char magic[sizeof FORMAT_MAGIC - 1];
    bool running = pread(descriptor, magic, sizeof magic, 0) == sizeof magic &&
                   memcmp(magic, FORMAT_MAGIC, sizeof magic) == 0 &&
                   recorder_probe_own(descriptor) == RECORDER_ALIVE;
    close(descriptor);
    if (!running)
        return 0;
    return error_set(error, EBUSY,
                     "%s is the profile of a process that is still running; choose another name",
                     path);
}

/* Takes the descriptor over; a negative one stands for the failure in errno. */
static int open_stream(struct output *output, int descriptor, struct error *error)
{
    if (descriptor >= 0 && (output->stream = fdopen(descriptor, "w")))
        return 0;
    int code = errno;
    if (descriptor >= 0)
        close(descriptor);
    return cannot_write(error, code, output->path);
}

/* Returns a descriptor, or -1 with errno set. Some file systems have no O_TMPFILE. */
static int create_temporary(struct output *output, int directory_length, mode_t mode)
{
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%.*s.", directory_length, output->path);
    /* Only through /proc can the file be given a name later. */
    if (access("/proc/self/fd", X_OK) == 0)
        output->unnamed = open(directory, O_RDWR | O_TMPFILE | O_CLOEXEC, mode);
    return output->unnamed >= 0
               ? fcntl(output->unnamed, F_DUPFD_CLOEXEC, 0)
               : open(output->temporary_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static int open_temporary(struct output *output, struct error *error)
{
    int result = refuse_running_profile(output, error);
    if (result)
        return result;
    uint64_t suffix;
    if (getrandom(&suffix, sizeof suffix, GRND_NONBLOCK) != sizeof suffix)
        suffix = (uint64_t)gettid() ^ (uintptr_t)output;
    const char *slash = strrchr(output->path, '/');
    int directory_length = slash ? (int)(slash + 1 - output->path) : 0;
    char *path;
    if (asprintf(&path, "%.*s.heaptally-%016" PRIx64, directory_length, output->path, suffix) < 0)
        return error_no_memory(error);
    output->temporary_path = path;

    bool is_shared = output->access == OUTPUT_SHARED;
    int descriptor =
        create_temporary(output, directory_length, is_shared ? SHARED_MODE : PRIVATE_MODE);
    struct stat old;
    if (descriptor >= 0 && !is_shared)
        fchmod(descriptor, PRIVATE_MODE);
    else if (descriptor >= 0 && lstat(output->path, &old) == 0 && S_ISREG(old.st_mode))
        fchmod(descriptor, old.st_mode & PERMISSION_BITS);
    return open_stream(output, descriptor, error);
}

static int open_path(struct output *output, struct error *error)
{
    enum output_access access = output->access;
    struct stat name, target;
    if (access == OUTPUT_CLAIMED || lstat(output->path, &name) != 0 ||
        (S_ISLNK(name.st_mode) && !is_trusted(&name)) || stat(output->path, &target) != 0)
        return open_temporary(output, error);
    if (S_ISDIR(target.st_mode))
        return error_set(error, EISDIR, "%s is a directory; name a file in it", output->path);
    if (!S_ISREG(target.st_mode)) {
        if (access == OUTPUT_PRIVATE && !is_trusted(&target))
            return error_set(error, EPERM, "%s is another user's pipe or device; name a file",
                             output->path);
        return open_stream(output, open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY), error);
    }
    char *resolved;
    if (S_ISLNK(name.st_mode) && access == OUTPUT_SHARED &&
        (resolved = realpath(output->path, NULL))) {
        free(output->path);
        output->path = resolved;
    }
    return open_temporary(output, error);
}

int output_open(struct output *output, const char *path, enum output_access access,
                struct error *error)
{
    bool is_standard = !path || strcmp(path, "-") == 0;
    *output = (struct output){
        .path = strdup(is_standard ? "standard output" : path), .access = access, .unnamed = -1};
    if (!output->path)
        return error_no_memory(error);
    int named = is_standard ? STDOUT_FILENO : named_descriptor(path);
    int result = named >= 0 ? open_stream(output, fcntl(named, F_DUPFD_CLOEXEC, 0), error)
                            : open_path(output, error);
    if (result)
        output_discard(output);
    return result;
}

/* Returns 0 or an errno value. */
static int close_stream(struct output *output)
{
    FILE *stream = output->stream;
    output->stream = NULL;
    /* A FILE does not keep the errno of a failed write, so write one more byte to get it again. */
    bool failed = ferror(stream);
    if (failed && output->temporary_path)
        fputc('\n', stream);
    int earlier_code = errno;
    if (fclose(stream) != 0)
        return errno;
    if (!failed)
        return 0;
    return earlier_code ? earlier_code : EIO;
}

/* What is left to do for one output of a commit. */
struct naming {
    const struct output *output; /* NULL if it needs no replacing. */
    char source[DESCRIPTOR_PATH_BYTES];
    int code; /* 0 or an errno value. */
};

/* Linux cannot link over an existing name, so that takes two steps. */
static void link_and_rename(struct naming namings[OUTPUT_MOST_AT_ONCE])
{
    for (struct naming *naming = namings; naming < namings + OUTPUT_MOST_AT_ONCE; naming++) {
        const struct output *output = naming->output;
        if (!output)
            continue;
        bool is_done = linkat(AT_FDCWD, naming->source, AT_FDCWD, output->temporary_path,
                              AT_SYMLINK_FOLLOW) == 0 &&
                       rename(output->temporary_path, output->path) == 0;
        naming->code = is_done ? 0 : errno;
    }
}

static int run_helper(void *namings)
{
    setpgid(0, 0);
    link_and_rename(namings);
    return 0;
}

/* A kill between the two steps would leave the temporary name behind. So a child in a process group
 * of its own takes them, which shares our memory while we wait. False if there can be no child. */
static bool replace_in_helper(struct naming *namings)
{
    const int shared = CLONE_VM | CLONE_FILES | CLONE_FS;
    char *stack = malloc(HELPER_STACK_BYTES);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t helper =
        stack ? clone(run_helper, stack + HELPER_STACK_BYTES, shared | CLONE_VFORK, namings) : -1;
    if (helper > 0)
        waitpid(helper, NULL, __WALL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(stack);
    return helper > 0;
}

/* Gives the file its name, unless that needs link_and_rename. */
static void put_in_place(const struct output *output, struct naming *naming)
{
    if (output->unnamed < 0) {
        naming->code = rename(output->temporary_path, output->path) == 0 ? 0 : errno;
        return;
    }
    snprintf(naming->source, sizeof naming->source, "/proc/self/fd/%d", output->unnamed);
    if (linkat(AT_FDCWD, naming->source, AT_FDCWD, output->path, AT_SYMLINK_FOLLOW) == 0)
        return;
    naming->output = errno == EEXIST ? output : NULL;
    naming->code = naming->output ? EINTR : errno;
}

void output_allow_helpers(void)
{
    may_start_helpers = true;
}

void output_commit_many(struct output *outputs, size_t count, int *results, struct error *errors)
{
    struct naming namings[OUTPUT_MOST_AT_ONCE] = {0};
    bool replaces_any = false;
    for (size_t i = 0; i < count; i++) {
        results[i] = 0;
        namings[i].code = close_stream(&outputs[i]);
        if (!namings[i].code && outputs[i].temporary_path &&
            !(results[i] = refuse_running_profile(&outputs[i], &errors[i])))
            put_in_place(&outputs[i], &namings[i]);
        replaces_any |= namings[i].output != NULL;
    }
    if (replaces_any && (!may_start_helpers || !replace_in_helper(namings)))
        link_and_rename(namings);
    for (size_t i = 0; i < count; i++) {
        if (namings[i].code)
            results[i] = cannot_write(&errors[i], namings[i].code, outputs[i].path);
        if (!results[i]) {
            free(outputs[i].temporary_path);
            outputs[i].temporary_path = NULL;
        }
        output_discard(&outputs[i]);
    }
}

int output_commit(struct output *output, struct error *error)
{
    int result;
    output_commit_many(output, 1, &result, error);
    return result;
}

void output_discard(struct output *output)
{
    if (output->stream)
        fclose(output->stream);
    if (output->temporary_path)
        unlink(output->temporary_path);
    if (output->path && output->unnamed >= 0)
        close(output->unnamed);
    free(output->temporary_path);
    free(output->path);
    *output = (struct output){0};
}

int output_number_path(const char *pattern, uint64_t number, pid_t pid, char path[PATH_MAX],
                       struct error *error)
{
    struct text name = text_in(path, PATH_MAX);
    for (const char *each = pattern; *each; each++) {
        if (each[0] == '%' && (each[1] == 'n' || each[1] == 'p'))
            text_add_decimal(&name, *++each == 'n' ? number : (uint64_t)pid);
        else
            text_add_bytes(&name, each, 1);
    }
    return name.overflowed ? error_set_system(error, ENAMETOOLONG, "cannot write %s", path) : 0;
}
