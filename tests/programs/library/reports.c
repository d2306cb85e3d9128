/* The report library, in a process whose malloc is hooked. */
#include "scenario.h"

#include <heaptally-report.h>
#include <sys/wait.h>

static SITE void *hold(size_t bytes)
{
    return keep(malloc(bytes));
}

static void exports(void)
{
    hold(5000);
    heaptally_usage before = process_usage();
    heaptally_report *report;
    OK(heaptally_report_from_snapshot(NULL, NULL, &report));
    const char *paths[] = {"r.txt", "r.json", "r.html", "r.pb.gz", "r.folded", "r.tally"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        OK(heaptally_report_write(report, NULL, paths[i]));
    heaptally_report_free(report);
    OK(heaptally_report_from_file("r.tally", NULL, &report));
    OK(heaptally_report_print(report, &(heaptally_export){.format = "folded"}, stdout));
    heaptally_report_free(report);
    heaptally_usage after = process_usage();
    REQUIRE(memcmp(&before, &after, sizeof before) == 0);
}

#define FAILS(call, code, phrase)                                                                  \
    do {                                                                                           \
        EQUAL(call, code);                                                                         \
        REQUIRE(strstr(heaptally_report_error(), phrase));                                         \
    } while (0)

static void failures(void)
{
    heaptally_report *report;
    errno = EDOM;
    FAILS(heaptally_report_from_file("absent", NULL, &report), -ENOENT, "absent");
    FAILS(heaptally_report_from_file("/proc/self/exe", NULL, &report), -EINVAL, "a program");
    FAILS(heaptally_report_from_file(NULL, NULL, &report), -EINVAL, "path");
    FAILS(heaptally_report_from_snapshot(NULL, NULL, NULL), -EINVAL, "report");
    OK(heaptally_report_from_snapshot(NULL, NULL, &report));
    FAILS(heaptally_report_print(report, &(heaptally_export){.by = "x"}, stdout), -EINVAL, "'x'");
    FAILS(heaptally_report_print(report, &(heaptally_export){.size = 1}, stdout), -EINVAL, "size");
    EQUAL(heaptally_report_write(report, &(heaptally_export){.view = "lost"}, "r"), -ENODATA);
    FAILS(heaptally_report_write(report, NULL, "absent/r"), -ENOENT, "absent/r");
    FAILS(heaptally_report_frame(report, 1 << 30, 0, &(heaptally_frame){0}), -ENOENT, "frame");
    FAILS(heaptally_report_dumps_start("absent/%n", 1, NULL, NULL), -ENOENT, "absent/1");
    FAILS(heaptally_report_dumps_start("%n", 0, NULL, NULL), -EINVAL, "period");
    FAILS(heaptally_report_dumps_stop(), -ENOENT, "no dumps");
    EQUAL(errno, EDOM);
    FAILS(heaptally_report_print(report, NULL, fopen("/dev/full", "w")), -EIO, "stream");
}

/* The test reads latest.json again and again meanwhile. */
static void dumps(void)
{
    hold(5000);
    OK(heaptally_report_dumps_start("latest.json", 1, NULL, NULL));
    EQUAL(heaptally_report_dumps_start("other.json", 1, NULL, NULL), -EALREADY);
    OK(chdir("/"));
    pid_t child = fork();
    if (child == 0)
        exit(heaptally_report_dumps_stop() != -ENOENT);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    checkpoint();
    hold(70);
}

SCENARIOS(SCENARIO(exports), SCENARIO(failures), SCENARIO(dumps))
