#include "analyzer/process/launch/file_server.h"

#include "analyzer/process/launch/abstract_socket.h"
#include "analyzer/profile/read/reader.h"
#include "shared/format/launch.h"

#include <errno.h>
#include <stdio.h>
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

/* Returns the size of the message. *file is the descriptor that it carries, or -1. */
static ssize_t receive(struct file_client *client, struct launch_file_request *request, int *file)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof *file)];
    } control = {.bytes = {0}};
    struct msghdr message = {.msg_name = &client->address,
                             .msg_namelen = sizeof client->address,
                             .msg_iov = &(struct iovec){request, sizeof *request},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen =
                                 CMSG_SPACE(sizeof(struct ucred)) + CMSG_LEN(sizeof *file)};
    ssize_t bytes = recvmsg(client->socket, &message, MSG_TRUNC | MSG_CMSG_CLOEXEC);
    client->address_bytes = message.msg_namelen;
    *file = -1;
    for (struct cmsghdr *part = bytes < 0 ? NULL : CMSG_FIRSTHDR(&message); part;
         part = CMSG_NXTHDR(&message, part)) {
        if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(&client->pid, CMSG_DATA(part), sizeof client->pid);
        else if (part->cmsg_type == SCM_RIGHTS && part->cmsg_len >= CMSG_LEN(sizeof *file))
            memcpy(file, CMSG_DATA(part), sizeof *file);
    }
    return bytes;
}

static void send_plan(struct planner *planner, struct file_client *client, int module)
{
    char link[32], path[PATH_MAX] = "";
    const struct module_plan *plan = NULL;
    snprintf(link, sizeof link, "/proc/self/fd/%d", module);
    if (planner && readlink(link, path, sizeof path - 1) > 0 &&
        planner_plan(planner, link, path, &plan) == 0)
        sendto(client->socket, &plan->plan, patch_plan_bytes(plan->plan.count), MSG_NOSIGNAL,
               (const struct sockaddr *)&client->address, client->address_bytes);
    else
        file_server_reply(client);
}

/* A process that got its file from here cannot delete it under --discard-under. */
static void sweep(struct file_server *server)
{
    size_t kept = 0;
    for (size_t i = 0; i < server->paths.count; i++) {
        char *path = server->paths.items[i];
        struct profile_peek peek;
        struct error ignored;
        if (path && (profile_peek(path, &peek, &ignored) < 0 || peek.locked)) {
            server->paths.items[kept++] = path;
            continue;
        }
        if (path && peek.flags & FORMAT_DISCARDED)
            unlink(path);
        free(path);
    }
    server->paths.count = kept;
}

void file_server_answer(struct file_server *server)
{
    struct launch_file_request request = {0};
    struct file_client client = {.socket = server->socket};
    int module;
    ssize_t received = receive(&client, &request, &module);
    if (request.token == server->token && received == sizeof(struct launch_plan_request))
        send_plan(server->planner, &client, module);
    if (module >= 0)
        close(module);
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
    if (server->discards_children)
        sweep(server);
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
