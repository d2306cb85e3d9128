#include "analyzer/serve/access.h"

#include "shared/base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define BEARER "Bearer "
#define SPACES " \t\r\n"

static bool parse_port(const char *string, uint16_t *port)
{
    uint64_t number;
    if (!text_scan_number(&string, 10, &number) || *string || number > UINT16_MAX)
        return false;
    *port = (uint16_t)number;
    return true;
}

/* "localhost", "127.0.0.1" or "[::1]", in the first `bytes` of the string. */
static bool parse_host(const char *string, size_t bytes, uint16_t port, union address *address)
{
    char host[ACCESS_ADDRESS_TEXT_BYTES];
    if (bytes >= sizeof host)
        return false;
    *(char *)mempcpy(host, string, bytes) = '\0';
    if (host[0] == '[' && host[bytes - 1] == ']') {
        host[bytes - 1] = '\0';
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
    }
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    const char *digits = strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host;
    return inet_pton(AF_INET, digits, &address->v4.sin_addr) == 1;
}

bool address_parse(const char *string, union address *address)
{
    const char *colon = strrchr(string, ':');
    uint16_t port;
    if (!parse_port(colon ? colon + 1 : string, &port))
        return false;
    if (colon && colon != string)
        return parse_host(string, (size_t)(colon - string), port, address);
    const char *host = colon ? "0.0.0.0" : "localhost";
    return parse_host(host, strlen(host), port, address);
}

bool address_is_loopback(const union address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

void address_format(const union address *address, char text[ACCESS_ADDRESS_TEXT_BYTES])
{
    char host[INET6_ADDRSTRLEN] = "";
    if (address->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host);
        snprintf(text, ACCESS_ADDRESS_TEXT_BYTES, "[%s]:%u", host, ntohs(address->v6.sin6_port));
    } else {
        inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host);
        snprintf(text, ACCESS_ADDRESS_TEXT_BYTES, "%s:%u", host, ntohs(address->v4.sin_port));
    }
}

int address_listen(union address *address, struct error *error)
{
    socklen_t bytes = address->any.sa_family == AF_INET6 ? sizeof address->v6 : sizeof address->v4;
    int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 &&
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(listener, &address->any, bytes) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, &address->any, &bytes) == 0)
        return listener;
    int code = errno;
    if (listener >= 0)
        close(listener);
    char text[ACCESS_ADDRESS_TEXT_BYTES];
    address_format(address, text);
    return error_set(error, code, "cannot listen on %s (%s); give --listen another address", text,
                     strerror(code));
}

int access_read_token(struct access *access, const char *path, struct error *error)
{
    char content[ACCESS_TOKEN_BYTES];
    FILE *file = fopen(path, "re");
    size_t bytes = file ? fread(content, 1, sizeof content - 1, file) : 0;
    int code = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (code)
        return error_set_system(error, code, "cannot read the token in %s", path);
    content[bytes] = '\0';
    const char *start = content + strspn(content, SPACES), *end = start;
    while (isgraph((unsigned char)*end))
        end++;
    if (end == start || end + strspn(end, SPACES) != content + bytes || bytes == sizeof content - 1)
        return error_set(error, EINVAL,
                         "%s holds no token, which is one word of ASCII under 4 KiB; make one with "
                         "'head -c 32 /dev/urandom | base64'",
                         path);
    *(char *)mempcpy(access->token, start, (size_t)(end - start)) = '\0';
    return 0;
}

/* By DNS rebinding, a web page can reach a loopback server under the page's own host name. It
 * cannot change or drop the Host header, so that is checked. Any port is accepted, because a tunnel
 * has a port of its own. */
bool access_allows_host(const struct access *access, const char *host)
{
    if (!host || !address_is_loopback(&access->address))
        return true;
    const char *colon = strrchr(host, ':');
    uint16_t port;
    size_t bytes = colon && parse_port(colon + 1, &port) ? (size_t)(colon - host) : strlen(host);
    union address named;
    return parse_host(host, bytes, 0, &named) && address_is_loopback(&named);
}

/* Compares in a time that depends only on the guess, so that timing does not reveal the token. */
static bool is_token(const char *token, const char *guess)
{
    size_t bytes = strlen(guess);
    if (bytes >= ACCESS_TOKEN_BYTES)
        return false;
    volatile unsigned char difference = 0;
    for (size_t i = 0; i <= bytes; i++)
        difference |= token[i] ^ guess[i];
    return !difference;
}

bool access_allows_authorization(const struct access *access, const char *authorization)
{
    if (!access->token[0])
        return true;
    if (!authorization || strncasecmp(authorization, BEARER, strlen(BEARER)) != 0)
        return false;
    const char *guess = authorization + strlen(BEARER);
    return is_token(access->token, guess + strspn(guess, " "));
}
