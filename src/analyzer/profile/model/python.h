/* What a profile's modules are to the CPython interpreter that it followed. */
#pragma once

#include "analyzer/profile/model/profile.h"

/* Whether the profile has Python frames and small objects. */
bool profile_follows_python(const struct profile *profile);

/* Sets python_role in each module. The reader does this. */
void profile_find_python_roles(struct profile *profile);

/* Both work for source files and for extension modules. */
bool python_path_is_installed(const char *path);
bool python_path_is_standard(const char *path);
