#include "engine/api/server.h"

#include "engine/json/print.h"
#include "journal/os/clock.h"
#include "journal/os/library.h"

#include <microhttpd.h>

enum {
    CLIENT_LIMIT = 256,
    /*
     * A refused body is read and dropped up to this size. Closing on unread bytes would reset the
     * connection, and a client that is still sending would never see why.
     */
    DRAIN_LIMIT_BYTES = 64 << 20,
    FAREWELL_MS = 1000,
};

#define FUNCTIONS(X)                   \
    X(MHD_start_daemon)                \
    X(MHD_stop_daemon)                 \
    X(MHD_run)                         \
    X(MHD_get_timeout)                 \
    X(MHD_get_daemon_info)             \
    X(MHD_get_connection_info)         \
    X(MHD_lookup_connection_value)     \
    X(MHD_suspend_connection)          \
    X(MHD_resume_connection)           \
    X(MHD_create_response_from_buffer) \
    X(MHD_add_response_header)         \
    X(MHD_queue_response)              \
    X(MHD_destroy_response)

struct microhttpd_api {
    FUNCTIONS(LIBRARY_FIELD)
};

struct client {
    struct api_reply reply; /* first, so that a reply leads back to its client */
    struct server *server;
    struct MHD_Connection *connection; /* NULL if this place is free */
    int fd;
    int64_t deadline_ms; /* 0 while it waits for a run, and once it was cut off */
    bool was_checked;
    bool is_answered;
    struct buffer body;
};

struct server {
    struct server_options options;
    struct microhttpd_api api;
    struct MHD_Daemon *daemon;
    int epoll_fd;
    struct client clients[CLIENT_LIMIT];
};

static void start_deadline(struct client *client)
{
    client->deadline_ms = clock_monotonic_ms() + client->server->options.patience_ms;
}

static void on_ready(struct api_reply *reply)
{
    struct client *client = (struct client *)reply;
    start_deadline(client);
    client->server->api.MHD_resume_connection(client->connection);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
                          enum MHD_ConnectionNotificationCode code)
{
    struct server *server = context;
    struct client *client = *own;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        if (client) {
            cJSON_Delete(take_pointer(&client->reply.value));
            buffer_release(&client->body);
            *client = (struct client){0};
        }
        return;
    }
    int fd = server->api.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                 ->connect_fd;
    for (client = server->clients; client < server->clients + CLIENT_LIMIT; client++) {
        if (!client->connection) {
            *client = (struct client){
                .reply.ready = on_ready, .server = server, .connection = connection, .fd = fd};
            start_deadline(client);
            *own = client;
            return;
        }
    }
    shutdown(fd, SHUT_RDWR);
}

static const char *header(const struct client *client, const char *name)
{
    return client->server->api.MHD_lookup_connection_value(client->connection, MHD_HEADER_KIND,
                                                           name);
}

static enum MHD_Result answer(struct client *client)
{
    const struct microhttpd_api *api = &client->server->api;
    struct api_reply *reply = &client->reply;
    AUTO(buffer_release) struct buffer body = {0};
    json_print(&body, reply->value);
    buffer_append_byte(&body, '\n');
    if (body.failed)
        return MHD_NO;
    struct MHD_Response *response =
        api->MHD_create_response_from_buffer(body.size, body.data, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    bool queued = api->MHD_add_response_header(response, "Content-Type", "application/json") &&
                  api->MHD_add_response_header(response, "X-Content-Type-Options", "nosniff") &&
                  api->MHD_add_response_header(response, "Cache-Control", "no-store") &&
                  api->MHD_add_response_header(response, "Connection", "close") &&
                  (reply->status != API_UNAUTHORIZED ||
                   api->MHD_add_response_header(response, "WWW-Authenticate", "Bearer")) &&
                  api->MHD_queue_response(client->connection, reply->status, response);
    api->MHD_destroy_response(response);
    client->is_answered = true;
    start_deadline(client);
    return queued ? MHD_YES : MHD_NO;
}

static void check_size(struct client *client, unsigned long long size)
{
    if (!client->reply.status && size > SCHEDULED_LIMIT_BYTES)
        api_refuse(&client->reply, API_TOO_LARGE, "the body is over the limit of 1 MiB");
}

static enum MHD_Result check_headers(struct client *client)
{
    struct credentials credentials = {header(client, "Authorization"), header(client, "Host"),
                                      header(client, "Origin")};
    access_check(&client->server->options.policy, &credentials, &client->reply);
    const char *length = header(client, "Content-Length");
    unsigned long long size = length ? strtoull(length, NULL, 10) : 0;
    check_size(client, size);
    client->was_checked = true;
    bool skips_body = header(client, "Expect") || size > DRAIN_LIMIT_BYTES;
    return client->reply.status && skips_body ? answer(client) : MHD_YES;
}

/* Called for the headers, for each piece of the body, at its end, and again after a resume. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *piece, size_t *piece_size, void **own)
{
    (void)version;
    (void)own;
    struct server *server = context;
    struct client *client =
        server->api.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
            ->socket_context;
    if (!client || client->is_answered)
        return MHD_NO;
    if (!client->was_checked)
        return check_headers(client);
    if (*piece_size > 0) {
        check_size(client, client->body.size + *piece_size);
        if (!client->reply.status)
            buffer_append(&client->body, piece, *piece_size);
        *piece_size = 0;
        return client->body.failed ? MHD_NO : MHD_YES;
    }

    if (!client->reply.status)
        api_handle(server->options.scheduler, method, path, buffer_bytes(&client->body),
                   &client->reply);
    if (client->reply.status)
        return answer(client);
    client->deadline_ms = 0;
    server->api.MHD_suspend_connection(connection);
    return MHD_YES;
}

enum subtx_status server_open(const struct server_options *options, struct address *address,
                              struct server **server, struct subtx_error *err)
{
    static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL};
    if (options->policy.is_open && !address_is_loopback(address))
        return error_set(err, SUBTX_INVALID, "usage",
                         "--no-auth is accepted on loopback only; listen on 127.0.0.1, or use a "
                         "token");
    AUTO(server_close_pointer) struct server *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    made->options = *options;
    TRY(library_load(SUBTX_MICROHTTPD_SONAME, names, &made->api, err));
    int fd = -1;
    TRY(address_listen(address, &fd, err));
    /* The socket is the library's from here on. */
    made->daemon = made->api.MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, made,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)CLIENT_LIMIT,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, made, MHD_OPTION_END);
    if (!made->daemon)
        return error_set(err, SUBTX_IO, "io",
                         "cannot start libmicrohttpd: out of memory or descriptors");
    made->epoll_fd =
        made->api.MHD_get_daemon_info(made->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    *server = take_pointer(&made);
    return SUBTX_OK;
}

/*
 * The library's own timeout counts only silence, so a byte now and then would defeat it. Returns
 * how long until the next deadline.
 */
static int64_t cut_off_slow_clients(struct server *server)
{
    int64_t now_ms = clock_monotonic_ms();
    int64_t wait_ms = INT64_MAX;
    for (struct client *client = server->clients; client < server->clients + CLIENT_LIMIT;
         client++) {
        if (client->deadline_ms && client->deadline_ms <= now_ms) {
            shutdown(client->fd, SHUT_RDWR);
            client->deadline_ms = 0;
        } else if (client->deadline_ms && client->deadline_ms - now_ms < wait_ms) {
            wait_ms = client->deadline_ms - now_ms;
        }
    }
    return wait_ms;
}

void server_turn(struct server *server)
{
    server->api.MHD_run(server->daemon);
    scheduler_step(server->options.scheduler);
    server->api.MHD_run(server->daemon); /* for the connections that the step resumed */

    int64_t wait_ms = cut_off_slow_clients(server);
    MHD_UNSIGNED_LONG_LONG wanted_ms = 0;
    if (server->api.MHD_get_timeout(server->daemon, &wanted_ms) == MHD_YES &&
        wanted_ms < (uint64_t)wait_ms)
        wait_ms = (int64_t)wanted_ms;
    scheduler_wait(server->options.scheduler, server->epoll_fd, wait_ms);
}

static bool owes_reply(const struct server *server)
{
    for (size_t i = 0; i < CLIENT_LIMIT; i++)
        if (server->clients[i].reply.status)
            return true;
    return false;
}

void server_close(struct server *server)
{
    if (server && server->daemon) {
        struct scheduler *scheduler = server->options.scheduler;
        /* The library must not be stopped with a connection suspended, so finishing comes last. */
        scheduler_finish(scheduler);
        for (int64_t until_ms = clock_monotonic_ms() + FAREWELL_MS;
             owes_reply(server) && clock_monotonic_ms() < until_ms; clock_sleep_ms(1)) {
            server->api.MHD_run(server->daemon);
            scheduler_finish(scheduler);
        }
        server->api.MHD_stop_daemon(server->daemon);
    }
    free(server);
}
