#include "cli/commands/serve.h"

#include "analyzer/process/launch/preload.h"
#include "cli/reporting/reporting.h"
#include "cli/terminal/messages.h"

#include <errno.h>
#include <unistd.h>

static int run_serve(const struct arguments *arguments)
{
    char path[PATH_MAX];
    struct error error;
    if (preload_find_library("heaptally/heaptally-serve", path, &error) == 0) {
        /* The word before the arguments is "serve". Its slot takes the program's name. */
        char **words = arguments->words - 1;
        words[0] = path;
        execv(path, words);
        error_set_system(&error, errno, "cannot start %s", path);
    }
    return fail(&error);
}

static const struct flag_group server_flags = {
    .title = "Server options",
    .flags =
        (const struct flag[]){
            {"listen", 0, "ADDRESS:PORT", VALUE_TEXT,
             .help = "Listen here (default " SERVE_DEFAULT_ADDRESS "); port 0 takes a free one"},
            {"token-file", 0, "FILE", VALUE_FILE,
             .help = "Answer only requests that have this file's bearer token"},
            {"no-auth", .help = "Answer anyone, even on an address that is not loopback"},
            {"keep-files", 0, "SIZE", VALUE_LIMIT,
             .help = "Finish the profiles of ended processes in the directories, and delete the "
                     "least telling beyond SIZE, which may be unlimited"},
            {0},
        },
};

static const struct flag_group series_flags = {
    .title = "Limits on the metrics",
    .flags =
        (const struct flag[]){
            {"top", 0, "N", VALUE_COUNT,
             .help = "Export each process's N largest sites, thread names and labels (default 10)"},
            {"max-processes", 0, "N", VALUE_COUNT,
             .help =
                 "Export at most N processes, the killed, growing and large first (default 200)"},
            {"min-age", 0, "DURATION", VALUE_DURATION,
             .help = "Export a directory's processes once they have lived this long (default 1m)"},
            {"keep-ended", 0, "DURATION", VALUE_DURATION,
             .help = "Export a directory's processes for this long after their end (default 1h)"},
            {0},
        },
};

const struct command serve_command = {
    .name = "serve",
    .summary = "Serve metrics and profiles over HTTP",
    .usage = "[OPTIONS] PROFILE_OR_DIRECTORY...",
    .description =
        "Watches profiles, processes, and directories in which services keep their profiles. New "
        "processes in a directory are picked up as they come, and a killed one's last profile "
        "stays available.\n"
        "/ lists the processes, each with its report page. /metrics is for Prometheus. "
        "/debug/pprof/heap and /debug/pprof/allocs are for pprof: ?pid=PID or ?program=NAME picks "
        "processes, and ?seconds=N gives the change over that time.\n"
        "An address that is not loopback needs --token-file or --no-auth.",
    .operands = OPERANDS_PROFILES,
    .groups = {&server_flags, &series_flags, &naming_flags, &input_flags},
    .examples =
        {
            {"Watch every service whose HEAPTALLY_OUTPUT is this directory",
             "heaptally serve /var/lib/heaptally"},
            {"Watch one process", "heaptally serve --pid 4242"},
            {"Let a Prometheus on another machine scrape",
             "heaptally serve --listen :8255 --token-file token /var/lib/heaptally"},
        },
    .run = run_serve,
};
