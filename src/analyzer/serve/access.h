/* Where the server listens, and whom it answers. */
#pragma once

#include "analyzer/util/error.h"

#include <netinet/in.h>
#include <stdbool.h>

enum {
    ACCESS_TOKEN_BYTES = 4096,
    ACCESS_ADDRESS_TEXT_BYTES = INET6_ADDRSTRLEN + sizeof "[]:65535"
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct access {
    union address address;
    char token[ACCESS_TOKEN_BYTES]; /* Empty: none is asked for. */
};

/* "127.0.0.1:80", "[::1]:80", "localhost:80", ":80" for every IPv4 interface, or "80" for loopback.
 * No name is ever looked up. */
bool address_parse(const char *string, union address *address);
bool address_is_loopback(const union address *address);
void address_format(const union address *address, char text[ACCESS_ADDRESS_TEXT_BYTES]);

/* Returns a listening socket. A port of 0 is replaced by the one that the kernel chose. */
int address_listen(union address *address, struct error *error);

int access_read_token(struct access *access, const char *path, struct error *error);

/* Both take the value of a header, or NULL if the request has none. */
bool access_allows_host(const struct access *access, const char *host);
bool access_allows_authorization(const struct access *access, const char *authorization);
