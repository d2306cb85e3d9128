#include "analyzer/process/launch/abstract_socket.h"

#include "shared/base/text.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int abstract_socket_bind(const char *prefix, uint64_t number)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct text name = text_in(address.sun_path + 1, sizeof address.sun_path - 1);
    text_add(&name, prefix);
    text_add_decimal(&name, number);
    socklen_t address_bytes = offsetof(struct sockaddr_un, sun_path) + 1 + name.length;

    int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return -errno;
    if (bind(descriptor, (struct sockaddr *)&address, address_bytes) == 0)
        return descriptor;
    int code = errno;
    close(descriptor);
    return -code;
}
