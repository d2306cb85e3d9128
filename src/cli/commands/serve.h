/* The `serve` command replaces itself with an executable of its own, which cli/server holds. The
 * HTTP library brings GnuTLS and six more libraries, and linking those into `heaptally` would more
 * than double the time that every other command takes to start. */
#pragma once

#include "cli/args/command.h"

#define SERVE_DEFAULT_ADDRESS "127.0.0.1:8255"

extern const struct command serve_command;
