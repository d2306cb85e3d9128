#include "analyzer/process/inspect/roster.h"

#include "analyzer/process/inspect/find.h"
#include "analyzer/process/inspect/lineage.h"
#include "analyzer/process/procfs/procfs.h"
#include "analyzer/util/files.h"
#include "analyzer/util/strings.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void roster_free(struct roster *roster)
{
    for (size_t i = 0; i < roster->entries.count; i++)
        free(roster->entries.items[i].path);
    for (size_t i = 0; i < roster->problems.count; i++)
        free(roster->problems.items[i]);
    for (size_t i = 0; i < roster->left_out.count; i++)
        free(roster->left_out.items[i].path);
    free(roster->left_out.items);
    free(roster->entries.items);
    free(roster->problems.items);
    map_free(&roster->numbers);
    *roster = (struct roster){0};
}

static bool add_problem(struct roster *roster, const char *message)
{
    char *copy = strdup(message);
    if (copy && ARRAY_APPEND(&roster->problems, copy))
        return true;
    free(copy);
    return false;
}

static bool is_better_copy(const struct profile_peek *peek, const struct profile_peek *known)
{
    if (profile_peek_is_snapshot(peek) != profile_peek_is_snapshot(known))
        return profile_peek_is_snapshot(known);
    return peek->duration_ns != known->duration_ns ? peek->duration_ns > known->duration_ns
                                                   : peek->finished && !known->finished;
}

/* Copies the entry's path. False if there is no memory. */
static bool add_entry(struct roster *roster, struct roster_entry entry)
{
    uint64_t *number = map_slot(&roster->numbers, entry.peek.pid, entry.peek.start_unix_ns);
    if (!number)
        return false;
    bool is_known = *number && !entry.is_named;
    struct roster_entry *known = is_known ? &roster->entries.items[*number - 1] : NULL;
    if (is_known && (known->is_named || !entry.path || !is_better_copy(&entry.peek, &known->peek)))
        return true;
    if (entry.path && !(entry.path = strdup(entry.path)))
        return false;
    if (is_known) {
        free(known->path);
        *known = entry;
    } else if (ARRAY_APPEND(&roster->entries, entry)) {
        *number = roster->entries.count;
    } else {
        free(entry.path);
        return false;
    }
    return true;
}

/* Also gives the directory of the profile, with a final slash, or "" if it is in memory. */
static int peek_at_process(pid_t pid, struct profile_peek *peek, char path[PATH_MAX],
                           struct error *error)
{
    int descriptor, result = process_open_profile(pid, &descriptor, error);
    if (result < 0)
        return result;
    char link[32], target[PATH_MAX - 32] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    result = profile_peek_descriptor(descriptor, "a child's profile", peek, error);
    /* A file that got its name after it was opened has none here, but its directory is right. */
    char *slash = readlink(link, target, sizeof target - 1) > 0 ? strrchr(target, '/') : NULL;
    path[0] = '\0';
    if (slash && !starts_with(target, "/memfd:")) {
        slash[1] = '\0';
        snprintf(path, PATH_MAX, "/proc/%d/root%s", pid, target);
        if (files_are_same(path, target) || access(path, F_OK) != 0)
            strcpy(path, target);
    }
    close(descriptor);
    return result;
}

int roster_add_named(struct roster *roster, const char *path, pid_t pid, struct error *error)
{
    struct roster_entry entry = {(char *)path, path ? 0 : process_behind_run(pid), true, {0}};
    char directory[PATH_MAX];
    int result = path ? 0 : peek_at_process(entry.pid, &entry.peek, directory, error);
    /* The caller learns what is wrong with a file when it reads it. */
    if (path && profile_peek(path, &entry.peek, error) < 0)
        entry.peek = (struct profile_peek){0};
    return result < 0 ? result : add_entry(roster, entry) ? 0 : error_no_memory(error);
}

static int compare_starts(const void *left_entry, const void *right_entry)
{
    const struct roster_entry *left = left_entry, *right = right_entry;
    if (left->peek.start_unix_ns != right->peek.start_unix_ns)
        return left->peek.start_unix_ns < right->peek.start_unix_ns ? -1 : 1;
    return strcmp(left->path, right->path);
}

static bool has_changed_since(const char *path, uint64_t unix_ns)
{
    struct stat status;
    return lstat(path, &status) == 0 && (uint64_t)status.st_ctime + 1 >= unix_ns / 1000000000U;
}

/* Fills an empty roster, oldest first. `prefix` is empty or ends in a slash. A file that cannot be
 * read is a problem only if it has changed since the given time. */
static int list_directory(struct roster *found, const char *prefix, uint64_t since_unix_ns,
                          struct error *error)
{
    DIR *listing = opendir(*prefix ? prefix : ".");
    if (!listing)
        return error_set_system(error, errno, "cannot list %s", *prefix ? prefix : ".");
    bool ok = true;
    for (struct dirent *name; ok && (name = readdir(listing));) {
        if (name->d_name[0] == '.' || !ends_with(name->d_name, FORMAT_EXTENSION))
            continue;
        char path[PATH_MAX + NAME_MAX];
        snprintf(path, sizeof path, "%s%s", prefix, name->d_name);
        struct roster_entry entry = {.path = path};
        if (profile_peek(path, &entry.peek, error) == 0)
            ok = add_entry(found, entry);
        else if (has_changed_since(path, since_unix_ns))
            ok = add_problem(found, error->message);
    }
    closedir(listing);
    if (found->entries.count)
        qsort(found->entries.items, found->entries.count, sizeof(struct roster_entry),
              compare_starts);
    return ok ? 0 : error_no_memory(error);
}

/* Adds the problems, and the wanted entries, or all if `is_wanted` is NULL. */
static int add_found(struct roster *roster, const struct roster *found, const bool *is_wanted,
                     struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < found->entries.count; i++)
        ok = (is_wanted && !is_wanted[i]) || add_entry(roster, found->entries.items[i]);
    for (size_t i = 0; ok && i < found->problems.count; i++)
        ok = add_problem(roster, found->problems.items[i]);
    return ok ? 0 : error_no_memory(error);
}

int roster_add_directory(struct roster *roster, const char *directory, struct error *error)
{
    struct roster found = {0};
    char prefix[PATH_MAX];
    snprintf(prefix, sizeof prefix, "%s%s", directory, ends_with(directory, "/") ? "" : "/");
    int result = list_directory(&found, prefix, 0, error);
    if (result == 0 && !found.entries.count && found.problems.count)
        result = error_set(error, ENODATA, "no profile in %s can be read: %s", directory,
                           found.problems.items[0]);
    else if (result == 0 && !found.entries.count)
        result = error_set(error, ENODATA, "%s is a directory with no *%s file in it", directory,
                           FORMAT_EXTENSION);
    if (result == 0)
        result = add_found(roster, &found, NULL, error);
    roster_free(&found);
    return result;
}

static int add_descendants_in(struct roster *roster, const char *prefix,
                              const struct profile_peek *root, struct error *error)
{
    struct roster found = {0};
    int result = list_directory(&found, prefix, root->start_unix_ns, error);
    size_t count = found.entries.count;
    const struct profile_peek **peeks = array_allocate(count, sizeof(struct profile_peek *));
    for (size_t i = 0; peeks && i < count; i++)
        peeks[i] = &found.entries.items[i].peek;
    bool *is_descendant = peeks ? lineage_find_descendants(root, peeks, count) : NULL;
    if (result == 0)
        result = is_descendant ? add_found(roster, &found, is_descendant, error)
                               : error_no_memory(error);
    free(is_descendant);
    free(peeks);
    roster_free(&found);
    return result;
}

/* A child may record to memory or to another directory, or have a parent without a profile. */
static int add_running_descendants(struct roster *roster, pid_t root, struct error *error)
{
    struct procfs_threads family = {0};
    bool ok = procfs_add_children(root, &family);
    for (size_t i = 0; ok && i < family.count; i++) {
        struct roster_entry entry = {.pid = family.items[i]};
        char directory[PATH_MAX];
        int result = peek_at_process(entry.pid, &entry.peek, directory, error);
        /* A forked child has no profile until it allocates, and so nothing to show. */
        if (result == 0)
            ok = add_entry(roster, entry);
        else if (result != -ESRCH && !(result == -ENODATA && process_is_bare_fork(entry.pid)))
            ok = add_problem(roster, error->message);
        ok = ok && procfs_add_children(entry.pid, &family);
    }
    free(family.items);
    return ok ? 0 : error_no_memory(error);
}

int roster_add_descendants(struct roster *roster, size_t index, struct error *error)
{
    struct roster_entry root = roster->entries.items[index];
    char prefix[PATH_MAX];
    if (root.path) {
        snprintf(prefix, sizeof prefix, "%.*s", (int)(base_name(root.path) - root.path), root.path);
        return root.peek.pid ? add_descendants_in(roster, prefix, &root.peek, error) : 0;
    }
    int result = peek_at_process(root.pid, &root.peek, prefix, error);
    if (result == 0 && *prefix && access(prefix, R_OK) == 0)
        result = add_descendants_in(roster, prefix, &root.peek, error);
    return result < 0 ? result : add_running_descendants(roster, root.pid, error);
}

static bool passes(const struct profile_peek *peek, const struct roster_filter *filter)
{
    bool matches = !filter->glob_count;
    for (size_t i = 0; i < filter->glob_count; i++)
        matches |= strcmp(filter->globs[i], peek->program) == 0 ||
                   fnmatch(filter->globs[i], peek->program, 0) == 0;
    return matches && !(process_is_recording(peek) ? filter->only_ended : filter->only_running) &&
           !(filter->without_killed && peek->state == FORMAT_STATE_KILLED);
}

bool roster_filter(struct roster *roster, const struct roster_filter *filter)
{
    if (!ARRAY_RESERVE(&roster->left_out, roster->entries.count + 1))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < roster->entries.count; i++) {
        struct roster_entry *entry = &roster->entries.items[i];
        if (!entry->peek.pid || passes(&entry->peek, filter))
            roster->entries.items[kept++] = *entry;
        else
            roster->left_out.items[roster->left_out.count++] = *entry;
    }
    roster->entries.count = kept;
    map_free(&roster->numbers);
    return true;
}
