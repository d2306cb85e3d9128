#include "cli/commands/run_scans.h"

#include "analyzer/holders/scan/holders.h"
#include "analyzer/holders/scan/transfer.h"
#include "analyzer/process/inspect/find.h"
#include "analyzer/profile/write/writer.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/formats/holders_report.h"
#include "cli/terminal/messages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SUMMARY_ROWS = 5 };

static void path_of(const struct run_scans *scans, pid_t pid, char path[DESTINATION_PATH_BYTES])
{
    char name[64];
    snprintf(name, sizeof name, "holders.%d" FORMAT_EXTENSION, pid);
    destination_path(scans->destination, name, path);
}

static void let_go(void *client)
{
    file_server_reply(client);
}

static _Noreturn void be_scanner(const struct run_scans *scans, struct file_client *client)
{
    struct holders_request request = {
        .pid = client->pid, .symbolizer = scans->symbolizer, .resumed = let_go, .context = client};
    struct profile *profile = NULL;
    struct error error;
    char path[DESTINATION_PATH_BYTES];
    path_of(scans, client->pid, path);
    int result = process_open_profile(client->pid, &request.descriptor, &error);
    if (result == 0 && (result = holders_scan(&request, &profile, &error)) == 0)
        result = profile_write(profile, path, &error);
    if (result < 0) {
        let_go(client);
        print_warning("--holders-at: %s", error.message);
    } else if (profile && !scans->is_quiet && !scans->destination->discards) {
        print_note("scanned %s at %s; 'heaptally holders %s%s' shows it", profile->process.program,
                   quantity_bytes(profile->totals.live_bytes).text,
                   scans->destination->shown_directory, basename(path));
    }
    _exit(result < 0);
}

void run_scans_start(void *context, struct file_client *client)
{
    struct run_scans *scans = context;
    pid_t scanner = fork();
    if (scanner == 0)
        be_scanner(scans, client);
    if (scanner > 0 && ARRAY_APPEND(&scans->list, (struct run_scan){scanner, client->pid, NULL}))
        return;
    let_go(client);
    print_warning("--holders-at: cannot start the scan of process %d", client->pid);
}

void run_scans_await(struct run_scans *scans)
{
    for (size_t i = 0; i < scans->list.count; i++) {
        struct run_scan *scan = &scans->list.items[i];
        char path[DESTINATION_PATH_BYTES];
        struct error ignored; /* The scanner has said why there is no file. */
        waitpid(scan->scanner, NULL, 0);
        path_of(scans, scan->pid, path);
        if (profile_read(path, &scan->profile, &ignored) < 0)
            scan->profile = NULL;
        else if (scans->destination->discards)
            unlink(path);
    }
}

void run_scans_add_to(struct run_scans *scans, struct profile *profile)
{
    for (size_t i = 0; i < scans->list.count; i++) {
        const struct profile *scanned = scans->list.items[i].profile;
        if (scanned && transfer_is_possible(scanned, profile) && !transfer_scan(scanned, profile))
            print_warning("--holders-at: there is no memory to put the scan into the profile");
    }
}

static void print_scan(const struct profile *profile)
{
    struct analysis *analysis;
    struct error error;
    if (analysis_create(&profile, 1, NULL, &analysis, &error) < 0)
        return;
    const struct report_options options = {.row_limit = SUMMARY_ROWS,
                                           .style = report_style_of(stderr)};
    fputc('\n', stderr);
    holders_report_write(stderr, report_formats, analysis, &options, &error);
    analysis_destroy(analysis);
}

void run_scans_end(struct run_scans *scans, uint64_t size_bytes)
{
    if (size_bytes && !scans->list.count)
        print_warning("--holders-at: no live heap passed %s, so there was no scan",
                      quantity_bytes((int64_t)size_bytes).text);
    if (scans->list.count && scans->list.items[0].profile && !scans->is_quiet)
        print_scan(scans->list.items[0].profile);
    for (size_t i = 0; i < scans->list.count; i++)
        profile_free(scans->list.items[i].profile);
    free(scans->list.items);
}
