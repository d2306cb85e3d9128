#include "analyzer/process/procfs/lock_owners.h"

#include "analyzer/process/procfs/procfs.h"

#include <stdlib.h>
#include <string.h>

#define EXCLUSIVE_FLOCK ": FLOCK  ADVISORY  WRITE "

/* "7: FLOCK  ADVISORY  WRITE 4242 fe:01:131 0 EOF". The device is left out: on overlayfs and btrfs
 * it is not the one that stat() gives. */
static bool parse_lock(const char *line, struct lock_owner *owner)
{
    const char *kind = strstr(line, EXCLUSIVE_FLOCK);
    if (!kind)
        return false;
    owner->pid = (pid_t)strtol(kind + strlen(EXCLUSIVE_FLOCK), NULL, 10);
    owner->inode = strtoull(strrchr(line, ':') + 1, NULL, 10);
    return owner->pid > 0;
}

static void read_owners(struct lock_owners *owners)
{
    owners->was_read = true;
    FILE *stream = fopen("/proc/locks", "re");
    if (!stream)
        return;
    struct lock_owner owner;
    for (char line[256]; fgets(line, sizeof line, stream);) {
        if (parse_lock(line, &owner) && !ARRAY_APPEND(&owners->all, owner))
            break;
    }
    fclose(stream);
}

pid_t lock_owners_find(struct lock_owners *owners, uint64_t inode, pid_t own_pid)
{
    if (!owners->was_read)
        read_owners(owners);
    for (size_t i = 0; i < owners->all.count; i++) {
        const struct lock_owner *owner = &owners->all.items[i];
        struct procfs_status status;
        struct error ignored;
        if (owner->inode == inode && procfs_read_status(owner->pid, &status, &ignored) == 0 &&
            status.own_pid == own_pid)
            return owner->pid;
    }
    return 0;
}

void lock_owners_free(struct lock_owners *owners)
{
    free(owners->all.items);
    *owners = (struct lock_owners){0};
}
