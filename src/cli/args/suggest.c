#include "cli/args/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_WORD = 40, SHORTEST_FRAGMENT = 3 };

/* Insertions, deletions, replacements and swaps of neighbours, ignoring the typed word's case. */
static size_t edit_distance(const char *typed, const char *known)
{
    size_t rows = strlen(typed), columns = strlen(known);
    if (rows > LONGEST_WORD || columns > LONGEST_WORD)
        return SIZE_MAX;
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t replaced =
                cost[i - 1][j - 1] + (tolower((unsigned char)typed[i - 1]) != known[j - 1]);
            cost[i][j] = MIN(replaced, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && typed[i - 1] == known[j - 2] && typed[i - 2] == known[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

struct suggestion suggestion_for(const char *typed)
{
    return (struct suggestion){.typed = typed, .best_distance = SIZE_MAX};
}

void suggestion_consider(struct suggestion *suggestion, const char *known)
{
    size_t length = strlen(suggestion->typed);
    size_t distance = edit_distance(suggestion->typed, known);
    bool is_fragment = length >= SHORTEST_FRAGMENT && strstr(known, suggestion->typed);
    if ((is_fragment || distance <= (length + 1) / 3) && distance < suggestion->best_distance) {
        suggestion->best = known;
        suggestion->best_distance = distance;
    }
}

const char *suggestion_phrase(struct suggestion *suggestion, const char *prefix)
{
    if (!suggestion->best)
        return "";
    snprintf(suggestion->phrase, sizeof suggestion->phrase, "; did you mean '%s%s'?", prefix,
             suggestion->best);
    return suggestion->phrase;
}
