#include "engine/mcp/server.h"

#include "engine/mcp/query_pool.h"
#include "journal/os/clock.h"

#include <errno.h>
#include <limits.h>

enum {
    READ_BYTES = 64 << 10,
    /* Some clients give up on a call that shows no progress. */
    REASSURE_MS = 5000,
    /* Past this much unsent output no more requests are read. */
    BACKLOG_LIMIT_BYTES = 64 << 20,
};

enum {
    WATCH_CANCEL,
    WATCH_INPUT,
    WATCH_OUTPUT,
    WATCH_FIXED_COUNT,
};

struct server {
    const struct subtx_cancel *cancel;
    struct mcp_session session;
    struct replies replies;
    struct jobs jobs;
    struct query_pool queries;
    size_t sent; /* bytes of the session's output */
    int64_t reassure_ms;
    bool input_ended;
    bool output_lost;
};

static void server_release(struct server *server)
{
    query_pool_release(&server->queries);
    jobs_release(&server->jobs);
    replies_release(&server->replies);
    mcp_session_release(&server->session);
}

static enum subtx_status start_call(struct server *server, struct mcp_call *call,
                                    const struct verb *tool, const cJSON *arguments,
                                    struct subtx_error *err)
{
    TRY(flags_check_arguments(tool->parameters, arguments, err));
    if (jobs_serve(&server->jobs, tool, arguments))
        return jobs_start(&server->jobs, call, tool, arguments, err);
    return query_pool_start(&server->queries, call, tool, arguments, err);
}

static void on_call(void *context, struct mcp_call *call, const char *name, const cJSON *arguments)
{
    struct server *server = context;
    struct subtx_error err;
    if (start_call(server, call, catalog_find(name), arguments, &err) != SUBTX_OK)
        replies_refuse(&server->replies, call, &err);
}

static void on_cancel(void *context, struct mcp_call *call)
{
    struct server *server = context;
    jobs_cancel(&server->jobs, call);
    query_pool_cancel(&server->queries, call);
}

static void read_input(struct server *server)
{
    char chunk[READ_BYTES];
    ssize_t size = read(STDIN_FILENO, chunk, sizeof chunk);
    if (size > 0) {
        mcp_session_receive(&server->session, (struct bytes){chunk, (size_t)size});
    } else if (size == 0 || (errno != EINTR && errno != EAGAIN)) {
        mcp_session_receive(&server->session, bytes_of("\n"));
        server->input_ended = true;
        query_pool_end_waits(&server->queries);
    }
}

/* The descriptor may be shared, so it is not made non-blocking; a write this small never waits. */
static void write_output(struct server *server)
{
    struct buffer *output = &server->session.peer.output;
    struct pollfd ready = {.fd = STDOUT_FILENO, .events = POLLOUT};
    while (server->sent < output->size && poll(&ready, 1, 0) > 0) {
        size_t left = output->size - server->sent;
        ssize_t size =
            write(STDOUT_FILENO, output->data + server->sent, left < PIPE_BUF ? left : PIPE_BUF);
        if (size < 0) {
            server->output_lost = errno != EINTR && errno != EAGAIN;
            return;
        }
        server->sent += (size_t)size;
    }
    if (server->sent == output->size) {
        buffer_release(output);
        server->sent = 0;
    }
}

static enum subtx_status take_turn(struct server *server, struct subtx_error *err)
{
    size_t backlog = server->session.peer.output.size - server->sent;
    bool reads = !server->input_ended && backlog < BACKLOG_LIMIT_BYTES;
    struct pollfd fds[WATCH_FIXED_COUNT + JOBS_LIMIT + QUERY_POOL_LIMIT] = {
        [WATCH_CANCEL] = {.fd = subtx_cancel_fd(server->cancel), .events = POLLIN},
        [WATCH_INPUT] = {.fd = reads ? STDIN_FILENO : -1, .events = POLLIN},
        [WATCH_OUTPUT] = {.fd = STDOUT_FILENO, .events = backlog > 0 ? POLLOUT : 0},
    };
    int64_t now_ms = clock_monotonic_ms();
    if (!server->session.calls)
        server->reassure_ms = INT64_MAX;
    else if (server->reassure_ms == INT64_MAX)
        server->reassure_ms = now_ms + REASSURE_MS;
    int64_t deadline_ms = server->reassure_ms;
    size_t count = WATCH_FIXED_COUNT;
    count += jobs_watch(&server->jobs, fds + count, &deadline_ms);
    count += query_pool_watch(&server->queries, fds + count, &deadline_ms);
    if (poll(fds, count, clock_left_ms(deadline_ms)) < 0 && errno != EINTR)
        return error_io(err, -errno, "wait for", "the client");

    server->output_lost |= (fds[WATCH_OUTPUT].revents & (POLLERR | POLLHUP | POLLNVAL)) != 0;
    if (fds[WATCH_INPUT].revents)
        read_input(server);
    jobs_advance(&server->jobs);
    query_pool_advance(&server->queries);
    if (server->input_ended)
        jobs_wind_down(&server->jobs, JOBS_FINISH_BRIEF);
    if (clock_monotonic_ms() >= server->reassure_ms) {
        mcp_session_reassure(&server->session);
        server->reassure_ms = INT64_MAX;
    }
    if (server->session.peer.output.failed)
        return error_memory(err);
    write_output(server);
    return SUBTX_OK;
}

static bool has_ended(const struct server *server)
{
    if (subtx_cancel_requested(server->cancel) || server->output_lost)
        return true;
    return server->input_ended && !server->jobs.first && !server->queries.first &&
           server->session.peer.output.size == 0;
}

enum subtx_status mcp_serve(const struct mcp_settings *settings, const struct subtx_cancel *cancel,
                            struct subtx_error *err)
{
    AUTO(server_release) struct server server = {.cancel = cancel};
    server.session = (struct mcp_session){
        .offer = catalog_offer(settings),
        .handlers = {on_call, on_cancel, &server},
        .peer.message_limit_bytes = JSON_MAX_BYTES,
    };
    server.jobs = (struct jobs){.settings = settings, .replies = &server.replies};
    server.queries.jobs = &server.jobs;
    while (!has_ended(&server))
        TRY(take_turn(&server, err));
    return SUBTX_OK;
}
