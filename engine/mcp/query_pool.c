#include "engine/mcp/query_pool.h"

#include "engine/json/print.h"
#include "engine/verbs/common/withheld.h"
#include "journal/os/clock.h"
#include "journal/os/os.h"
#include "journal/os/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

enum {
    READ_BYTES = 64 << 10,
};

struct forked_query {
    struct forked_query *next;
    const struct verb *tool;
    struct mcp_call *call;     /* NULL once it has its reply or is cancelled */
    char id[SUBTX_ID_MAX + 1]; /* of its arguments; once it is collected, of its document */
    pid_t pid;                 /* 0 once it is collected */
    int fd;
    struct buffer text;
    cJSON *document; /* once it is collected, if the text is usable */
    bool failed;
    int64_t deadline_ms;
};

static void note_id(struct forked_query *query, const cJSON *object)
{
    const char *id = json_string(object, "id");
    snprintf(query->id, sizeof query->id, "%s", id ? id : "");
}

static void collect(struct forked_query *query)
{
    int status = process_wait(query->pid);
    query->pid = 0;
    close(take_fd(&query->fd));
    query->failed = status != 0;
}

static void forked_query_free(struct forked_query *query)
{
    if (query->pid > 0) {
        kill(query->pid, SIGKILL);
        collect(query);
    }
    buffer_release(&query->text);
    cJSON_Delete(query->document);
    free(query);
}

void query_pool_release(struct query_pool *pool)
{
    while (pool->first) {
        struct forked_query *query = pool->first;
        pool->first = query->next;
        forked_query_free(query);
    }
}

static bool owns_run(const void *jobs, const char *id)
{
    return jobs_role(jobs, id) != JOB_NONE;
}

/* In the forked process. Returns whether the call succeeded. */
static bool call_verb(struct jobs jobs, const struct verb *verb, const cJSON *arguments)
{
    const struct mcp_settings *settings = jobs.settings;
    bool binds_work = settings->narrowed || settings->base->dry_run || settings->base->review ||
                      settings->base->verify.count > 0;
    AUTO(arena_release) struct arena arena = {0};
    struct call call = {
        .front = FRONT_MCP,
        .arguments = arguments,
        .project = settings->base,
        .arena = &arena,
        .deadline_ms =
            clock_monotonic_ms() + arguments_wait_ms(arguments, (int64_t)settings->wait_ms),
        .may_steer = binds_work ? owns_run : NULL,
        .context = &jobs,
    };
    AUTO(result_release) struct result result = {0};
    struct subtx_error err;
    bool refused = verb->handle(&call, &result, &err) != SUBTX_OK ||
                   withhold_unfenced(call.project, result.value, &err) != SUBTX_OK;
    if (refused) {
        result_release(&result);
        result.value = refusal_json(&err);
    }
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, result.value);
    return !text.failed && os_write_all(STDOUT_FILENO, buffer_bytes(&text)) == 0 && !refused &&
           (result.exit_status == EXIT_DONE || verb->tool.tells_state);
}

enum subtx_status query_pool_start(struct query_pool *pool, struct mcp_call *call,
                                   const struct verb *tool, const cJSON *arguments,
                                   struct subtx_error *err)
{
    size_t count = 0;
    for (const struct forked_query *query = pool->first; query; query = query->next)
        count++;
    if (count >= QUERY_POOL_LIMIT)
        return error_set(err, SUBTX_LIMIT, "busy",
                         "%d calls are in progress; let some finish first", QUERY_POOL_LIMIT);
    AUTO_FREE struct forked_query *query = calloc(1, sizeof *query);
    if (!query)
        return error_memory(err);
    int reading = -1;
    pid_t pid = process_fork_answering(&reading);
    if (pid < 0)
        return error_io(err, pid, "start a process for", tool->tool.name);
    if (pid == 0)
        _exit(!call_verb(*pool->jobs, tool, arguments));
    fcntl(reading, F_SETFL, O_NONBLOCK);

    /* A short --max-wait is meant for runs, and must not fail a look at the store. */
    uint64_t wait_ms = pool->jobs->settings->wait_ms;
    *query = (struct forked_query){
        .next = pool->first,
        .tool = tool,
        .call = call,
        .pid = pid,
        .fd = reading,
        .deadline_ms = clock_monotonic_ms() + MCP_GRACE_MS +
                       (int64_t)(wait_ms > MCP_DEFAULT_WAIT_MS ? wait_ms : MCP_DEFAULT_WAIT_MS),
    };
    note_id(query, arguments);
    pool->first = take_pointer(&query);
    return SUBTX_OK;
}

void query_pool_cancel(struct query_pool *pool, const struct mcp_call *call)
{
    for (struct forked_query *query = pool->first; query; query = query->next)
        if (query->call == call)
            query->call = NULL;
}

static void refuse(const struct query_pool *pool, struct forked_query *query, const char *code,
                   const char *what_happened)
{
    struct subtx_error err;
    error_fill(&err, SUBTX_IO, code, NULL, "`%s` %s", query->tool->tool.name, what_happened);
    replies_refuse(pool->jobs->replies, take_pointer(&query->call), &err);
}

void query_pool_end_waits(struct query_pool *pool)
{
    for (struct forked_query *query = pool->first; query; query = query->next)
        if (query->tool->role == ROLE_WAITS && jobs_role(pool->jobs, query->id) == JOB_NONE)
            query->deadline_ms = clock_monotonic_ms() + MCP_GRACE_MS;
}

size_t query_pool_watch(const struct query_pool *pool, struct pollfd *fds, int64_t *deadline_ms)
{
    size_t count = 0;
    for (const struct forked_query *query = pool->first; query; query = query->next) {
        fds[count++] = (struct pollfd){.fd = query->fd, .events = POLLIN};
        if (query->call && query->deadline_ms < *deadline_ms)
            *deadline_ms = query->deadline_ms;
    }
    return count;
}

static void read_document(struct forked_query *query)
{
    char chunk[READ_BYTES];
    ssize_t size = read(query->fd, chunk, sizeof chunk);
    if (size > 0)
        buffer_append(&query->text, chunk, (size_t)size);
    if (size != 0)
        return;
    collect(query);
    struct subtx_error err;
    bool usable = !query->text.failed &&
                  json_parse_pieces(buffer_bytes(&query->text), &query->document, &err) == SUBTX_OK;
    note_id(query, usable ? query->document : NULL);
}

static void reply(const struct query_pool *pool, struct forked_query *query)
{
    if (query->document)
        replies_give(pool->jobs->replies, take_pointer(&query->call), query->document,
                     query->failed);
    else
        refuse(pool, query, "no_answer",
               "gave no usable answer: it was killed, or the answer is too large to hold");
}

/* A notification goes with the reply that tells of the same end, so wait for the worker's. */
static bool awaits_notification(const struct query_pool *pool, const struct forked_query *query)
{
    if (query->tool->role == ROLE_NONE || document_is_live(query->document))
        return false;
    return query->tool->role == ROLE_STOPS ? jobs_role(pool->jobs, query->id) == JOB_RUN
                                           : jobs_owe_notification(pool->jobs, query->id);
}

void query_pool_advance(struct query_pool *pool)
{
    for (struct forked_query **link = &pool->first; *link;) {
        struct forked_query *query = *link;
        if (query->pid > 0)
            read_document(query);
        bool overdue = query->deadline_ms <= clock_monotonic_ms();
        if (query->pid == 0 && (overdue || !awaits_notification(pool, query)))
            reply(pool, query);
        else if (overdue)
            refuse(pool, query, "timeout", "has not finished in time; `status` tells more");

        if (!query->call && (query->pid == 0 || query->tool->effect == EFFECT_READS)) {
            *link = query->next;
            forked_query_free(query);
        } else {
            link = &query->next;
        }
    }
}
