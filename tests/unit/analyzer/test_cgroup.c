#include "../unit.h"

#include "analyzer/util/files.h"
#include "shared/base/cgroup.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define V2_MOUNT "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
#define V1_MOUNTS                                                                                  \
    "31 24 0:27 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"                                  \
    "32 24 0:28 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"

struct tree {
    const char *membership, *mounts;
    const char *files[3][2]; /* Paths and contents. */
    uint64_t expected_bytes; /* 0: all of RAM. */
};

/* clang-format off */
static const struct tree trees[] = {
    {"0::/a/b\n", V2_MOUNT, {{"sys/fs/cgroup/a/b/memory.max", "5000\n"}}, 5000},
    /* A group above has the lower limit. */
    {"0::/a/b\n", V2_MOUNT,
     {{"sys/fs/cgroup/a/b/memory.max", "max\n"}, {"sys/fs/cgroup/a/memory.max", "4000\n"},
      {"sys/fs/cgroup/memory.max", "9000\n"}}, 4000},
    /* In a cgroup namespace. */
    {"0::/\n", V2_MOUNT, {{"sys/fs/cgroup/memory.max", "3000\n"}}, 3000},
    {"0::/a\n", V2_MOUNT, {{"sys/fs/cgroup/a/memory.max", "max\n"}}, 0},
    {"5:cpu:/x\n4:memory:/a\n", V1_MOUNTS,
     {{"sys/fs/cgroup/memory/a/memory.limit_in_bytes", "2000\n"},
      {"sys/fs/cgroup/cpu/a/memory.limit_in_bytes", "1\n"}}, 2000},
    {"4:memory:/a\n", V1_MOUNTS,
     {{"sys/fs/cgroup/memory/a/memory.limit_in_bytes", "9223372036854771712\n"}}, 0},
    /* Both versions at once. */
    {"4:cpu,memory:/a\n0::/b\n", V2_MOUNT "33 24 0:29 / /old rw - cgroup none rw,cpu,memory\n",
     {{"old/a/memory.limit_in_bytes", "1500\n"}, {"sys/fs/cgroup/b/memory.max", "1\n"}}, 1500},
    /* A container that sees only its own part, at a path with a space. */
    {"4:memory:/docker/1f/job\n", "32 24 0:28 /docker/1f /my\\040groups rw - cgroup c rw,memory\n",
     {{"my groups/memory.limit_in_bytes", "1000\n"}, {"memory.limit_in_bytes", "1\n"}}, 1000},
    {"4:memory:/docker/1ff\n", "32 24 0:28 /docker/1f /m rw - cgroup c rw,memory\n",
     {{"m/memory.limit_in_bytes", "1\n"}}, 0},
    {"nonsense\n0::/\n", "\n - \n1 - cgroup2\n", {{0}}, 0},
    {"", "", {{0}}, 0},
};
/* clang-format on */

static void put(const char *root, const char *name, const char *contents)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(contents, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void the_lowest_limit_that_applies_is_found(void **state)
{
    (void)state;
    struct sysinfo machine;
    sysinfo(&machine);
    for (const struct tree *tree = trees; tree < trees + sizeof trees / sizeof *trees; tree++) {
        char root[] = "/tmp/cgroup-XXXXXX";
        assert_non_null(mkdtemp(root));
        put(root, "proc/self/cgroup", tree->membership);
        put(root, "proc/self/mountinfo", tree->mounts);
        for (size_t i = 0; i < 3 && tree->files[i][0]; i++)
            put(root, tree->files[i][0], tree->files[i][1]);
        uint64_t bytes = cgroup_usable_bytes(root, files_read_lines,
                                             (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize());
        nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
        uint64_t ram_bytes = (uint64_t)machine.totalram * machine.mem_unit;
        assert_int_equal(bytes, tree->expected_bytes ? tree->expected_bytes : ram_bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_lowest_limit_that_applies_is_found)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
