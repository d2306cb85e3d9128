#include "runtime/output/run_link.h"

#include "runtime/os/sys.h"
#include "runtime/output/host.h"
#include "shared/base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <time.h>

static long connect_to_run(int fd, long timeout_ms)
{
    const struct timeval timeout = {.tv_sec = timeout_ms / 1000,
                                    .tv_usec = timeout_ms % 1000 * 1000};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    long result = SYS_CALL(bind, fd, &address, sizeof address.sun_family);
    if (result == 0)
        result = SYS_CALL(setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (result == 0)
        result = SYS_CALL(setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (result < 0)
        return result;
    struct text name = text_in(address.sun_path + 1, sizeof address.sun_path - 1);
    text_add(&name, LAUNCH_SOCKET_PREFIX);
    text_add_decimal(&name, host.run_id);
    return SYS_CALL(connect, fd, &address, sizeof address.sun_family + 1 + name.length);
}

static int receive_descriptor(int fd)
{
    char byte;
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct iovec data = {&byte, 1};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    int result = (int)SYS_CALL(recvmsg, fd, &message, MSG_CMSG_CLOEXEC);
    if (result < 0)
        return result;
    if (control.header.cmsg_level != SOL_SOCKET || control.header.cmsg_type != SCM_RIGHTS ||
        control.header.cmsg_len != CMSG_LEN(sizeof(int)))
        return -EACCES;
    memcpy(&result, CMSG_DATA(&control.header), sizeof result);
    return result;
}

static int ask(const void *request, size_t bytes, long timeout_ms, int (*receive)(int fd))
{
    int fd = (int)SYS_CALL(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fd;
    long result = connect_to_run(fd, timeout_ms);
    if (result == 0)
        result = SYS_CALL(sendto, fd, request, bytes, MSG_NOSIGNAL);
    if (result >= 0)
        result = receive(fd);
    sys_close(fd);
    return (int)result;
}

int run_link_request_file(uint32_t pid)
{
    struct launch_file_request request;
    memset(&request, 0, sizeof request); /* The padding is sent too. */
    request.token = host.run_token;
    request.pid = pid;
    memcpy(request.program, host.program, sizeof request.program);

    return ask(&request, sizeof request, LAUNCH_REPLY_TIMEOUT_MS, receive_descriptor);
}

/* A wait with a timeout is not restarted after a signal handler. */
static int receive_byte(int fd)
{
    char byte;
    long result;
    while ((result = SYS_CALL(recvfrom, fd, &byte, sizeof byte)) == -EINTR) {
    }
    return (int)result;
}

int run_link_request_scan(void)
{
    return ask(&host.run_token, sizeof host.run_token, LAUNCH_SCAN_TIMEOUT_MS, receive_byte);
}

long run_link_request_plan(int module, void *plan, size_t capacity)
{
    struct launch_plan_request request = {.token = host.run_token};
    union {
        char space[CMSG_SPACE(sizeof module)];
        struct cmsghdr header;
    } control = {0};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof module), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &module, sizeof module);
    struct msghdr message = {.msg_iov = &(struct iovec){&request, sizeof request},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int fd = (int)SYS_CALL(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fd;
    long result = connect_to_run(fd, LAUNCH_PLAN_TIMEOUT_MS);
    if (result == 0)
        result = SYS_CALL(sendmsg, fd, &message, MSG_NOSIGNAL);
    /* After a signal, the kernel does not restart a call that has a timeout. */
    uint64_t deadline_ns = sys_clock_ns(CLOCK_MONOTONIC) + LAUNCH_PLAN_TIMEOUT_MS * 1000000ULL;
    if (result >= 0) {
        do
            result = SYS_CALL(recvfrom, fd, plan, capacity);
        while (result == -EINTR && sys_clock_ns(CLOCK_MONOTONIC) < deadline_ns);
    }
    sys_close(fd);
    return result;
}
