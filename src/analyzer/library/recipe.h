/* The user's options, checked and copied, with what it takes to make reports by them. Periodic
 * dumps keep one, so that each address is looked up once. */
#pragma once

#include "analyzer/analysis/patterns/patterns.h"
#include "analyzer/report/common/report.h"
#include "heaptally-report.h"

struct heaptally_report {
    struct profile *profile;
    struct analysis *analysis;
};

struct recipe {
    struct patterns ignore, focus;
    char *thread;
    bool strip_home;
    struct symbolizer *symbolizer; /* NULL: no names. */
};

/* recipe_free must follow, even after a failure. */
int recipe_read(struct recipe *recipe, const heaptally_report_options *options,
                struct error *error);
void recipe_free(struct recipe *recipe);

/* A NULL snapshot is the present. */
int recipe_report_snapshot(const struct recipe *recipe, const heaptally_snapshot *snapshot,
                           heaptally_report **report, struct error *error);
