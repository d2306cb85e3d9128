#include "analyzer/holders/scan/holders.h"

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/holders/graph/reach.h"
#include "analyzer/holders/scan/lost.h"
#include "analyzer/holders/scan/paths.h"
#include "analyzer/holders/scan/tree.h"
#include "analyzer/process/procfs/procfs.h"
#include "analyzer/profile/read/reader.h"
#include "analyzer/util/files.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

/* The capture takes about this share of the time. */
#define CAPTURE_SHARE 0.45

struct job {
    const struct holders_request *request;
    char title[96];
    struct scan scan;
    int reading_result;
    struct error *error;
};

static void tell(const struct job *job, const char *step, double share)
{
    if (job->request->progress)
        job->request->progress(job->request->context, step, share);
}

static void tell_of_capture(void *job, double share)
{
    tell(job, "reading memory", CAPTURE_SHARE * share);
}

/* Read right after the pause, the profile has the account of every block in the scan. */
static void read_profile_again(void *context)
{
    struct job *job = context;
    struct profile *profile;
    struct error error;
    job->reading_result =
        profile_read_descriptor(job->request->descriptor, job->title, &profile, &error);
    if (job->reading_result == 0) {
        profile_free(job->scan.profile);
        job->scan.profile = profile;
    }
    if (job->request->resumed)
        job->request->resumed(job->request->context);
}

static int capture(struct job *job, uint32_t own_pid)
{
    const struct profile *profile = job->scan.profile;
    const struct profile_process *process = &profile->process;
    if (process->mode == FORMAT_MODE_SAMPLE)
        return error_set(job->error, ENOTSUP,
                         "cannot scan %s: in sample mode, most blocks are unknown. Record it with "
                         "--mode count or exact; meanwhile, 'heaptally report --view growth' names "
                         "the sites that grow",
                         job->title);
    const struct capture_request request = {
        .pid = job->request->pid,
        .own_pid = own_pid,
        .title = job->title,
        .block_table = process->block_table_address,
        .profile_inode = files_identify(job->request->descriptor).inode,
        .live_blocks = (uint64_t)profile->totals.live_blocks / FORMAT_ONE_BLOCK,
        .knows_every_block = profile_knows_every_block(process),
        .resumed = read_profile_again,
        .progress = tell_of_capture,
        .context = job};
    sigset_t child, mask;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, &mask);
    int result = capture_take(&request, &job->scan.capture, job->error);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return result;
}

static int find_sites(struct scan *scan, struct error *error)
{
    struct profile *profile = scan->profile;
    struct analysis *analysis;
    int result = analysis_create(&(const struct profile *){profile}, 1, NULL, &analysis, error);
    if (result < 0)
        return result;
    scan->sites = array_allocate(profile->account_count + 1, sizeof *scan->sites);
    scan->site_functions = array_allocate(profile->account_count + 1, sizeof *scan->site_functions);
    bool has_memory = scan->sites && scan->site_functions;
    for (uint32_t id = 1; has_memory && id < analysis->stack_count; id++) {
        const struct analysis_stack *stack = &analysis->stacks[id];
        const char *function = analysis->locations[stack->site].function;
        function = function ? string_pool_add(profile->strings, function) : NULL;
        for (uint32_t share = stack->first_share; share; share = analysis->shares[share].next) {
            scan->sites[analysis->shares[share].account] = stack->site;
            scan->site_functions[analysis->shares[share].account] = function;
        }
    }
    for (uint32_t id = 1; has_memory && id < profile->account_count; id++)
        has_memory = map_put(&scan->account_ids, profile->accounts[id].runtime_id, 0, id);
    analysis_destroy(analysis);
    return has_memory ? 0 : error_no_memory(error);
}

static bool find_lost(struct scan *scan)
{
    struct walk walk;
    bool has_memory = reach_begin(&walk, &scan->capture.graph) &&
                      reach_by_strength(&walk, &scan->capture.graph) &&
                      lost_add_structures(scan, &walk);
    reach_end(&walk);
    ARRAY_CLEAR(&scan->capture.graph.strengths);
    return has_memory;
}

static bool find_holders(struct job *job)
{
    struct scan *scan = &job->scan;
    struct dominators dominators = {0};
    struct sharing sharing = {0};
    tell(job, "finding dominators", 0.65);
    bool has_memory = dominators_find(&scan->capture.graph, &dominators);
    tell(job, "finding what is shared", 0.8);
    has_memory = has_memory && sharing_find(&scan->capture.graph, &dominators, &sharing);
    tell(job, "adding up", 0.9);
    has_memory = has_memory && tree_fold(scan, &dominators, &sharing);
    dominators_free(&dominators);
    has_memory = has_memory && paths_add(scan, sharing.set_ids);
    sharing_free(&sharing);
    return has_memory && !scan->naming.names.out_of_memory;
}

static bool describe_scan(struct scan *scan)
{
    struct profile *profile = scan->profile;
    const struct capture *capture = &scan->capture;
    profile->process.flags |= FORMAT_LOST_SCANNED;
    profile->process.scan_ns = profile->process.duration_ns;
    profile->process.pause_ns = capture->pause_ns;
    for (size_t i = 0; i < capture->threads.count; i++)
        profile->process.unread_thread_count += capture->threads.items[i].is_watched;
    return !capture->why_not_copied || (profile->process.why_not_copied = string_pool_add(
                                            profile->strings, capture->why_not_copied));
}

static int analyse(struct job *job)
{
    const struct holders_request *request = job->request;
    struct scan *scan = &job->scan;
    if (job->reading_result < 0)
        return error_set_system(job->error, -job->reading_result, "cannot read the profile of %s",
                                job->title);
    int result =
        symbolizer_name_frames(request->symbolizer, scan->profile, request->pid, job->error);
    if (result < 0 || (result = find_sites(scan, job->error)) < 0)
        return result;
    tell(job, "naming variables and types", CAPTURE_SHARE);
    bool has_memory = naming_run(&scan->naming, &scan->capture,
                                 symbolizer_finder(request->symbolizer), scan->profile->strings);
    tell(job, "following pointers", 0.55);
    has_memory = has_memory && find_lost(scan) && find_holders(job) && describe_scan(scan);
    naming_free(&scan->naming);
    return has_memory ? 0 : error_no_memory(job->error);
}

int holders_scan(const struct holders_request *request, struct profile **profile,
                 struct error *error)
{
    struct job job = {.request = request, .scan.capture.target.memory = -1, .error = error};
    struct procfs_status status;
    int result = procfs_read_status(request->pid, &status, error);
    if (result < 0)
        return result;
    snprintf(job.title, sizeof job.title, "process %d (%s)", request->pid, status.name);
    if ((result =
             profile_read_descriptor(request->descriptor, job.title, &job.scan.profile, error)) < 0)
        return result;
    if ((result = capture(&job, (uint32_t)status.own_pid)) == 0)
        result = analyse(&job);
    capture_free(&job.scan.capture);
    map_free(&job.scan.account_ids);
    free(job.scan.sites);
    free(job.scan.site_functions);
    free(job.scan.lost_labels.items);
    if (result < 0)
        profile_free(job.scan.profile);
    else
        *profile = job.scan.profile;
    return result;
}
