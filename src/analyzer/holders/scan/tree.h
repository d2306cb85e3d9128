/* Folds the tree of dominators, which has a node for each block, into the profile's holders.
 *
 * Two kinds of row alternate. A *holder* is a root, a member of a type, or several of those that
 * share blocks. Below it is a *group* for each type and site of the blocks that it retains. Only a
 * group of the program's own type has holders below it again, for its members. The nodes of a
 * container have no such type, so all that hangs from them goes to the container's holder, and a
 * block of a type that is already on its path joins the row that is there. So a list or a tree is
 * one row, whatever its length. */
#pragma once

#include "analyzer/holders/graph/sharing.h"
#include "analyzer/holders/scan/scan.h"

/* Also replaces each block's entry in sharing->set_ids by the ID of its group. False if there is no
 * memory. */
bool tree_fold(struct scan *scan, const struct dominators *dominators, struct sharing *sharing);
