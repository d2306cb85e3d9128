/* Brings one profile's strings, modules and locations into an analysis. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/util/map.h"

/* When memory runs out, the functions set `failed` and go on with NULL and 0 as their results. */
struct importer {
    struct analysis *analysis;
    const struct profile *profile;
    bool strip_home;
    bool failed;
    const char **strings; /* By the profile's string number; filled on demand. */
    const char **shown_strings;
    uint32_t *modules; /* By the profile's module ID. */
};

/* analysis->modules has room for the profile's. module_ids is shared by all of one analysis. */
bool importer_open(struct importer *importer, struct analysis *analysis,
                   const struct profile *profile, bool strip_home, struct map *module_ids);
void importer_close(struct importer *importer);

/* A frame without names counts as one location. */
uint32_t importer_location_count(const struct importer *importer, uint32_t frame);
struct analysis_location importer_location(struct importer *importer, uint32_t frame,
                                           uint32_t offset);

/* The pool's copy of any string, with "~" for each home directory in it if strip_home is set. */
const char *import_shown(struct string_pool *pool, const char *string, bool strip_home);
