/* The old name of a function that runtime/interpose/agent/redirect.c still calls. */
#pragma once

#include "runtime/loader/objects.h"

#define module_program_headers(object)                                                             \
    loader_program_headers((const struct loaded_object *)(object))
