#include "analyzer/process/launch/file_server.h"

#include "analyzer/process/launch/abstract_socket.h"
#include "analyzer/profile/read/reader.h"
#include "shared/format/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int file_server_open(struct file_server *server, const struct destination *destination,
                     struct error *error)
{
    uint64_t numbers[2];
    *server = (struct file_server){.socket = -1, .destination = destination};
    if (getentropy(numbers, sizeof numbers) != 0)
        return error_set_system(error, errno, "cannot get random numbers");
    server->run_id = numbers[0] | 1;
    server->token = numbers[1] | 1;
    server->socket = abstract_socket_bind(LAUNCH_SOCKET_PREFIX, server->run_id);
    setsockopt(server->socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    return 0;
}

static void reply(struct file_client *client, int file)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof file)];
    } control = {.bytes = {0}};
    char succeeded = (char)(file >= 0);
    struct msghdr message = {
        .msg_name = &client->address,
        .msg_namelen = client->address_bytes,
        .msg_iov = &(struct iovec){&succeeded, sizeof succeeded},
        .msg_iovlen = 1,
    };
    if (succeeded) {
        control.header.cmsg_len = CMSG_LEN(sizeof file);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &file, sizeof file);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    sendmsg(client->socket, &message, MSG_NOSIGNAL);
}

void file_server_reply(struct file_client *client)
{
    reply(client, -1);
}

/* Returns the size of the message. */
static ssize_t receive(struct file_client *client, struct launch_file_request *request)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
    } control = {.bytes = {0}};
    struct msghdr message = {.msg_name = &client->address,
                             .msg_namelen = sizeof client->address,
                             .msg_iov = &(struct iovec){request, sizeof *request},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t bytes = recvmsg(client->socket, &message, MSG_TRUNC);
    client->address_bytes = message.msg_namelen;
    if (control.header.cmsg_type == SCM_CREDENTIALS)
        memcpy(&client->pid, CMSG_DATA(&control.header), sizeof client->pid);
    return bytes;
}

void file_server_answer(struct file_server *server)
{
    struct launch_file_request request = {0};
    struct file_client client = {.socket = server->socket};
    ssize_t received = receive(&client, &request);
    if (request.token != server->token)
        return;
    if (received == sizeof request.token && server->scan_at_bytes && client.pid)
        server->start_scan(server->scan_context, &client);
    if (received != sizeof request)
        return;
    request.program[sizeof request.program - 1] = '\0';
    char path[DESTINATION_PATH_BYTES];
    int file =
        destination_create_child_file(server->destination, request.program, request.pid, path);
    reply(&client, file);
    if (file < 0)
        return;
    close(file);
    char **remembered = ARRAY_PUSH(&server->paths);
    if (remembered)
        *remembered = strdup(path);
}

void file_server_close(struct file_server *server)
{
    if (server->socket >= 0)
        close(server->socket);
    server->socket = -1;
    for (size_t i = 0; i < server->paths.count; i++) {
        char *path = server->paths.items[i];
        struct profile_peek peek;
        struct error ignored;
        if (path && profile_peek(path, &peek, &ignored) == -ENODATA)
            unlink(path);
        free(path);
    }
    free(server->paths.items);
}
