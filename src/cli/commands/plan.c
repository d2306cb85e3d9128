#include "analyzer/patch/planner.h"
#include "analyzer/util/output.h"
#include "cli/reporting/inputs.h"
#include "cli/terminal/messages.h"

#include <errno.h>

/* Returns whether the module's allocator will be tracked. */
static bool describe(const char *path, const struct module_plan *plan)
{
    enum format_patch_outcome outcome = plan->plan.outcome;
    if (outcome == FORMAT_PATCH_NONE)
        print_warning(
            "%s has no allocator that its symbols show; if it is stripped, give its debug "
            "file with --symbols",
            path);
    else if (outcome == FORMAT_PATCH_DONE)
        print_note("%s: %u functions of its allocator will be patched", path, plan->plan.count);
    else
        print_warning("the allocator inside %s %s", path, profile_patch_obstacle(outcome));
    if (plan->culprit[0])
        print_hint("The function is %s.", plan->culprit);
    return plan->plan.count > 0;
}

static int write_plans(const struct arguments *arguments, struct planner *planner, FILE *stream,
                       struct error *error)
{
    bool is_useful = false;
    for (const struct argument *each = NULL; (each = arguments_next(arguments, NULL, each));) {
        const char *path = each->text;
        const struct module_plan *plan;
        int result = planner_plan(planner, path, path, &plan);
        if (result == -ENOEXEC)
            return error_set(error, ENOEXEC, "%s is not a program or a library", path);
        if (result < 0)
            return error_set_system(error, -result, "cannot read %s", path);
        is_useful |= describe(path, plan);
        if (plan->plan.outcome != FORMAT_PATCH_NONE)
            fwrite(&plan->plan, patch_plan_bytes(plan->plan.count), 1, stream);
    }
    return is_useful
               ? 0
               : error_set(error, ENOENT, "there is nothing to patch, so no plan was written");
}

static int run_plan(const struct arguments *arguments)
{
    const char *path = arguments_text(arguments, "output");
    if (!path || !arguments_has(arguments, NULL))
        return fail_usage(
            arguments, "plan needs a file to write and a program: heaptally plan -o FILE PROGRAM");
    struct planner planner = {0};
    struct output output;
    struct error error;
    int result = inputs_prepare_planner(arguments, &planner, &error);
    if (result == 0)
        result = output_open(&output, path, OUTPUT_SHARED, &error);
    if (result == 0 && (result = write_plans(arguments, &planner, output.stream, &error)) < 0)
        output_discard(&output);
    else if (result == 0)
        result = output_commit(&output, &error);
    planner_free(&planner);
    return result < 0 ? fail(&error) : STATUS_DONE;
}

static const struct flag flags[] = {
    {"output", 'o', "FILE", VALUE_FILE, .help = "Where to write the plan"},
    SYMBOLS_FLAG,
    {0},
};

const struct command plan_command = {
    .name = "plan",
    .summary = "Prepare for tracking a built-in allocator with a plain LD_PRELOAD",
    .usage = "-o FILE [OPTIONS] PROGRAM [LIBRARY...]",
    .description =
        "Finds the allocators that are linked into a program and its libraries, and writes how to "
        "patch them in memory. A process that has the preload follows the file that HEAPTALLY_PLAN "
        "names. run and attach need no such file.\n"
        "The files themselves are not changed. A plan fits one build, so make it again after an "
        "upgrade of the program or of heaptally.",
    .operands = OPERANDS_FILES,
    .groups = {&(const struct flag_group){.title = "Options", .flags = flags}},
    .examples = {{"Prepare for a server that has jemalloc built in",
                  "heaptally plan -o server.plan ./server"}},
    .run = run_plan,
};
