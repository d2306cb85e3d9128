#include "analyzer/profile/read/reader.h"

#include "analyzer/profile/model/python.h"
#include "analyzer/profile/read/finished.h"
#include "analyzer/profile/read/unfinished.h"
#include "analyzer/profile/read/validate.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reads from an open source into an empty profile, which it takes over. */
typedef int reading(struct source *source, struct profile *profile, void *result);

static int read_whole(struct source *source, struct profile *profile, void *result)
{
    int failure =
        source->finished ? finished_read(source, profile) : unfinished_read(source, profile);
    if (!failure && !(failure = validate_profile(source, profile))) {
        profile_find_python_roles(profile);
        *(struct profile **)result = profile;
    } else {
        profile_free(profile);
    }
    return failure;
}

static void fill_peek(const struct source *source, const struct profile *profile,
                      struct profile_peek *peek)
{
    const struct profile_process *process = &profile->process;
    *peek = (struct profile_peek){
        .run_id = process->run_id,
        .pid = process->pid,
        .parent_pid = process->parent_pid,
        .start_unix_ns = process->start_unix_ns,
        .start_monotonic_ns = process->start_monotonic_ns,
        .process_identity = process->process_identity,
        .pid_namespace = process->pid_namespace,
        .parent_namespace = process->parent_namespace,
        .boot_identity = process->boot_identity,
        .duration_ns = process->duration_ns,
        .has_untracked_children = process->untracked_children,
        .mode = process->mode,
        .state = process->state,
        .flags = process->flags,
        .gaps = process->gaps,
        .exit_code = process->exit_code,
        .peak_bytes = profile->totals.max_bytes,
        .finished = source->finished,
        .locked = source->locked,
    };
    snprintf(peek->program, sizeof peek->program, "%s", process->program);
}

static int read_peek(struct source *source, struct profile *profile, void *result)
{
    int failure = source->finished ? finished_read_process(source, profile)
                                   : unfinished_read_process(source, profile);
    if (!failure && !(failure = validate_process(source, profile)))
        fill_peek(source, profile, result);
    profile_free(profile);
    return failure;
}

static int from_descriptor(reading *read, int descriptor, enum recorder_state (*probe)(int),
                           const char *name, void *result, struct error *error)
{
    struct source source;
    int failure = source_open(&source, descriptor, probe, name, error);
    if (!failure) {
        struct profile *profile = profile_create();
        failure = profile ? read(&source, profile, result) : error_no_memory(error);
    }
    source_close(&source);
    if (failure == -ENOMEM)
        error_set(error, ENOMEM, "there is not enough memory to read %s", name);
    return failure;
}

static int from_path(reading *read, const char *path, void *result, struct error *error)
{
    /* Merely opening a device or a FIFO can have effects. */
    struct stat status;
    int failure = stat(path, &status) == 0 ? source_check_type(status.st_mode, path, error) : 0;
    if (failure)
        return failure;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0)
        return error_set_system(error, errno, "cannot open %s", path);
    failure = from_descriptor(read, descriptor, recorder_probe_own, path, result, error);
    close(descriptor);
    return failure;
}

int profile_read(const char *path, struct profile **profile, struct error *error)
{
    *profile = NULL;
    return from_path(read_whole, path, profile, error);
}

int profile_read_descriptor(int descriptor, const char *name, struct profile **profile,
                            struct error *error)
{
    *profile = NULL;
    return from_descriptor(read_whole, descriptor, recorder_probe, name, profile, error);
}

int profile_peek(const char *path, struct profile_peek *peek, struct error *error)
{
    return from_path(read_peek, path, peek, error);
}

int profile_peek_descriptor(int descriptor, const char *name, struct profile_peek *peek,
                            struct error *error)
{
    return from_descriptor(read_peek, descriptor, recorder_probe, name, peek, error);
}
