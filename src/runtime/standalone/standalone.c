/* The top of libheaptally, the library without hooks: it tracks only the blocks that the program
 * reports. This folder may use runtime/api. */
#include "runtime/api/copies.h"

DEFINE_COPY(NULL)
