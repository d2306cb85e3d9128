#include "../unit.h"

#include "analyzer/util/output.h"
#include "shared/format/format.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static int enter_directory(void **state)
{
    *state = strdup("/tmp/heaptally-test-XXXXXX");
    umask(022);
    return mkdtemp(*state) ? chdir(*state) : -1;
}

/* Fails if a temporary file was left behind. */
static int leave_directory(void **state)
{
    unlink("out");
    unlink("other");
    int result = rmdir(*state);
    free(*state);
    return result;
}

static int write_file(const char *path, enum output_access access, const char *text,
                      struct error *error)
{
    struct output output;
    int result = output_open(&output, path, access, error);
    if (result)
        return result;
    fputs(text, output.stream);
    return output_commit(&output, error);
}

static void put(const char *path, enum output_access access, const char *text)
{
    struct error error;
    if (write_file(path, access, text, &error))
        fail_msg("%s", error.message);
}

static void assert_holds(int descriptor, const char *text)
{
    char contents[64] = "";
    assert_true(read(descriptor, contents, sizeof contents - 1) >= 0);
    assert_string_equal(contents, text);
    close(descriptor);
}

static mode_t mode_of(const char *path)
{
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    return status.st_mode;
}

static void the_old_file_stays_until_the_commit(void **state)
{
    (void)state;
    put("out", OUTPUT_SHARED, "old");
    assert_int_equal(mode_of("out"), S_IFREG | 0644);
    struct output output;
    struct error error;
    assert_int_equal(output_open(&output, "out", OUTPUT_PRIVATE, &error), 0);
    fputs("new", output.stream);
    fflush(output.stream);
    output_discard(&output);
    assert_holds(open("out", O_RDONLY), "old");

    put("out", OUTPUT_PRIVATE, "new");
    assert_holds(open("out", O_RDONLY), "new");
    assert_int_equal(mode_of("out"), S_IFREG | 0600);
    put("out", OUTPUT_SHARED, "newer");
    assert_int_equal(mode_of("out"), S_IFREG | 0600);
}

static void a_profile_is_not_written_through_a_link(void **state)
{
    (void)state;
    put("other", OUTPUT_SHARED, "precious");
    assert_int_equal(symlink("other", "out"), 0);
    put("out", OUTPUT_SHARED, "report");
    assert_true(S_ISLNK(mode_of("out")));
    put("out", OUTPUT_PRIVATE, "profile");
    assert_holds(open("other", O_RDONLY), "report");
    assert_int_equal(mode_of("out"), S_IFREG | 0600);
}

static void a_running_profile_is_not_replaced(void **state)
{
    (void)state;
    put("out", OUTPUT_PRIVATE, FORMAT_MAGIC);
    int descriptor = open("out", O_RDONLY);
    assert_int_equal(flock(descriptor, LOCK_EX), 0);
    struct error error;
    assert_int_equal(write_file("out", OUTPUT_PRIVATE, "new", &error), -EBUSY);
    assert_int_equal(write_file("out", OUTPUT_SHARED, "new", &error), -EBUSY);
    assert_holds(descriptor, FORMAT_MAGIC);
    put("out", OUTPUT_PRIVATE, "new");
}

static void pipes_and_descriptors_are_written_in_place(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("out", 0600), 0);
    int reader = open("out", O_RDONLY | O_NONBLOCK);
    put("out", OUTPUT_PRIVATE, "piped");
    assert_holds(reader, "piped");

    put("other", OUTPUT_SHARED, "first ");
    int appender = open("other", O_WRONLY | O_APPEND);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", appender);
    put(path, OUTPUT_SHARED, "second");
    close(appender);
    assert_holds(open("other", O_RDONLY), "first second");
}

static void failures_name_their_cause(void **state)
{
    (void)state;
    static char large[100000];
    memset(large, 'x', sizeof large - 1);
    struct error error;
    assert_int_equal(write_file("/dev/full", OUTPUT_SHARED, large, &error), -ENOSPC);
    assert_non_null(strstr(error.message, "/dev/full: No space left"));
    assert_int_equal(write_file(".", OUTPUT_SHARED, "", &error), -EISDIR);
    assert_int_equal(write_file("no/out", OUTPUT_SHARED, "", &error), -ENOENT);

    put("out", OUTPUT_SHARED, "old");
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, limit.rlim_max});
    int result = write_file("out", OUTPUT_SHARED, large, &error);
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_int_equal(result, -EFBIG);
    assert_holds(open("out", O_RDONLY), "old");
}

#define IN_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, enter_directory, leave_directory)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_DIRECTORY(the_old_file_stays_until_the_commit),
        IN_DIRECTORY(a_profile_is_not_written_through_a_link),
        IN_DIRECTORY(a_running_profile_is_not_replaced),
        IN_DIRECTORY(pipes_and_descriptors_are_written_in_place),
        IN_DIRECTORY(failures_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
