/* Changes instructions of a running process. All its threads are stopped meanwhile, and none may be
 * in the middle of the bytes that change. */
#pragma once

#include "analyzer/process/attach/injection.h"
#include "shared/format/patch_plan.h"

enum edit_direction { EDIT_WRITE_JUMPS, EDIT_RESTORE_CODE };

/* Changes all places or none, but leaves out those that do not hold the expected bytes, as after
 * dlclose. The injection's thread is stopped already. Fails with -EAGAIN if a thread is in the way,
 * and with -EPERM if the code cannot be written. */
int code_editor_run(const struct injection *injection, const struct patch_jump *jumps, size_t count,
                    enum edit_direction direction);
