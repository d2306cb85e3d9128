/* Unix sockets that have a name but no file. */
#pragma once

#include <stdint.h>

/* A datagram socket that does not block, named by the prefix and the number in decimal. Returns the
 * descriptor, -EADDRINUSE if another process has the name, or another negative errno value. */
int abstract_socket_bind(const char *prefix, uint64_t number);
