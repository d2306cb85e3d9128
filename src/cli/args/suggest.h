/* Finds the known word that a misspelt one most likely stands for. */
#pragma once

#include <stddef.h>

struct suggestion {
    const char *typed;
    const char *best; /* NULL: none is near enough. */
    size_t best_distance;
    char phrase[96];
};

struct suggestion suggestion_for(const char *typed);
void suggestion_consider(struct suggestion *suggestion, const char *known);
/* "; did you mean 'PREFIXword'?", or "". */
const char *suggestion_phrase(struct suggestion *suggestion, const char *prefix);
