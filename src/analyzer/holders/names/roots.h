/* Gives each root word to the variable that it is in, and makes a node of each variable's member.
 */
#pragma once

#include "analyzer/holders/names/naming.h"

/* Adds those nodes to the graph, and then the top. */
void roots_add_to_graph(struct naming *naming);
