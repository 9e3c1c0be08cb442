#include "engine/mcp/jobs.h"

#include "engine/mcp/settings.h"
#include "engine/request/apply.h"
#include "engine/runs/run.h"
#include "engine/worker/worker.h"
#include "journal/os/clock.h"

#include <stdio.h>
#include <string.h>

enum {
    ORDERS_LIMIT = 256,      /* that wait for one job */
    PROGRESS_PAUSE_MS = 250, /* between the changes of an apply, which come in thousands */
    MESSAGES_PER_TURN = 256, /* so that a worker with much to say starves nobody */
};

/* What one call asks of a job. */
struct job_order {
    struct job_order *next;
    const struct verb *tool;
    struct mcp_call *call;  /* NULL once it has its reply or is cancelled */
    struct request request; /* until it is sent */
    int64_t deadline_ms;
    bool sent;
    bool is_apply;
    bool background; /* it gets its reply as soon as the transaction is open */
    bool brief;      /* it runs neither a model nor a command */
    bool promised;   /* its reply was the id, so its result is owed as a notification */
};

struct job {
    struct job *next;
    struct worker *worker;
    enum job_role role;
    bool takes_calls; /* it came from `begin`, and has not ended */
    char id[RUN_ID_DIGITS + 1];
    bool opened;
    char unreported[RUN_ID_DIGITS + 1]; /* a run's transaction, until its notification */
    struct job_order *orders;           /* the first is in progress */
    cJSON *last;                        /* the newest result, report or refusal */
    bool last_failed;
    enum exit_status last_status;
    bool notifies; /* the parent was given only its id */
    bool cancelled;
    bool has_more; /* its messages were not read to the end */
    bool ended;
    int64_t progress_ms;
};

static void order_free(struct job_order *order)
{
    if (order)
        request_release(&order->request);
    free(order);
}

DEFINE_CLEANUP(struct job_order, order_free)

static void remove_order(struct job_order **link)
{
    struct job_order *order = *link;
    *link = order->next;
    order_free(order);
}

static void job_cancel(struct job *job)
{
    if (!job->cancelled)
        worker_cancel(job->worker);
    job->cancelled = true;
}

static void job_free(struct job *job)
{
    while (job->orders)
        remove_order(&job->orders);
    worker_close(job->worker);
    cJSON_Delete(job->last);
    free(job);
}

void jobs_release(struct jobs *jobs)
{
    jobs_wind_down(jobs, JOBS_STOP_ALL);
    while (jobs->first) {
        struct job *job = jobs->first;
        jobs->first = job->next;
        job_free(job);
    }
}

static struct job *find_job(const struct jobs *jobs, const char *id)
{
    struct job *job = id ? jobs->first : NULL;
    while (job && strcmp(job->id, id) != 0)
        job = job->next;
    return job;
}

enum job_role jobs_role(const struct jobs *jobs, const char *id)
{
    const struct job *job = find_job(jobs, id);
    return job ? job->role : JOB_NONE;
}

bool jobs_owe_notification(const struct jobs *jobs, const char *transaction)
{
    for (const struct job *job = jobs->first; job && *transaction; job = job->next)
        if (job->role == JOB_RUN && strcmp(job->unreported, transaction) == 0)
            return true;
    return false;
}

/* Like every id, that of an open transaction may be a unique prefix. */
static struct job *find_open(const struct jobs *jobs, const char *prefix)
{
    struct job *found = NULL;
    for (struct job *job = jobs->first; job && *prefix; job = job->next) {
        if (!job->takes_calls || !text_starts_with(job->id, prefix))
            continue;
        if (found)
            return NULL;
        found = job;
    }
    return found;
}

static enum subtx_status refuse_not_open(const char *id, struct subtx_error *err)
{
    return error_set(err, SUBTX_NOT_FOUND, "not_open",
                     "`%.100s` is no open transaction of this server, so this call did nothing; "
                     "`log` tells how it ended, and `begin` opens another",
                     id);
}

/* Replies */

static void notify(struct jobs *jobs, const struct job *job)
{
    replies_add_result(jobs->replies, job->id, job->last, job->last_failed);
}

static void give_last(struct jobs *jobs, const struct job *job, struct job_order *order,
                      bool failed)
{
    replies_give(jobs->replies, take_pointer(&order->call), job->last, failed);
}

static void give_id(struct jobs *jobs, struct job *job, struct job_order *order)
{
    AUTO_JSON cJSON *running = running_json(job->id);
    replies_give(jobs->replies, take_pointer(&order->call), running, false);
    order->promised = true;
    job->notifies = true;
}

static bool takes_back(const struct job_order *order)
{
    return order->tool->role == ROLE_ROLLS_BACK || order->tool->role == ROLE_STOPS;
}

static void keep_last(struct job *job, struct bytes document, enum exit_status status)
{
    cJSON_Delete(job->last);
    job->last = document_parse(document);
    job->last_status = status;
    job->last_failed = status != EXIT_DONE;
}

/* The order in progress has its document in `last`. */
static void finish_order(struct jobs *jobs, struct job *job)
{
    struct job_order *order = job->orders;
    enum exit_status status = job->last_status;
    if (!order) {
        notify(jobs, job); /* an open transaction timed out, or its worker was killed */
        return;
    }
    if (takes_back(order) && status == EXIT_ROLLED_BACK)
        job->last_failed = false;
    /* A cancellation can come too late; that of a commit ends the whole transaction. */
    bool surprises =
        status == EXIT_DONE || status == EXIT_UNRECOVERED || order->tool->role == ROLE_COMMITS;
    if (order->promised || (!order->call && surprises))
        notify(jobs, job);
    give_last(jobs, job, order, job->last_failed);
    remove_order(&job->orders);
}

/* Orders */

static enum subtx_status send_order(struct job *job, struct job_order *order,
                                    struct subtx_error *err)
{
    if (!job->takes_calls || job->cancelled)
        return refuse_not_open(job->id, err);
    if (takes_back(order))
        return worker_rollback(job->worker, err);
    if (order->tool->role == ROLE_COMMITS)
        return worker_commit(job->worker, &order->request, err);
    return worker_call(job->worker, &order->request, err);
}

/* Sends the first order, after replying to those before it that need no worker. */
static void start_next_order(struct jobs *jobs, struct job *job)
{
    for (struct job_order *order = job->orders; order && !order->sent; order = job->orders) {
        struct subtx_error err;
        enum verb_role role = order->tool->role;
        if (role == ROLE_WAITS || (role == ROLE_STOPS && !job->takes_calls)) {
            give_last(jobs, job, order, role == ROLE_WAITS && job->last_failed);
        } else if (send_order(job, order, &err) == SUBTX_OK) {
            order->sent = true;
            request_release(&order->request);
            return;
        } else {
            replies_refuse(jobs->replies, order->call, &err);
        }
        remove_order(&job->orders);
    }
}

static void interrupt(struct job *job)
{
    if (job->takes_calls && job->orders->tool->role != ROLE_BEGINS)
        worker_cancel_call(job->worker);
    else
        job_cancel(job);
}

/* Takes `*order`, unless it fails. */
static enum subtx_status enqueue(struct jobs *jobs, struct job *job, struct job_order **order,
                                 struct subtx_error *err)
{
    struct job_order **link = &job->orders;
    if (takes_back(*order) && job->orders) {
        /* What is in progress or waits would only be taken back afterwards. */
        interrupt(job);
        link = &job->orders->next;
    } else {
        size_t count = 0;
        for (; *link; link = &(*link)->next)
            count++;
        if (count >= ORDERS_LIMIT)
            return error_set(err, SUBTX_LIMIT, "busy",
                             "%d calls already wait for this transaction; let some finish first",
                             ORDERS_LIMIT);
    }
    (*order)->next = *link;
    *link = take_pointer(order);
    start_next_order(jobs, job);
    return SUBTX_OK;
}

/* Takes `*order`, unless it fails. */
static enum subtx_status launch(struct jobs *jobs, struct job_order **order,
                                struct subtx_error *err)
{
    size_t count = 0;
    for (const struct job *job = jobs->first; job; job = job->next)
        count++;
    if (count >= JOBS_LIMIT)
        return error_set(err, SUBTX_LIMIT, "busy",
                         "this server already runs %d transactions; end some first", JOBS_LIMIT);

    struct request *request = &(*order)->request;
    AUTO_FREE struct job *job = calloc(1, sizeof *job);
    if (!job)
        return error_memory(err);
    /* The id is chosen here, so that even a call that is still waiting to open can get a reply. */
    run_new_id(job->id);
    request->invocation = job->id;
    /* Any child or command may turn out slow, and must then be found among the runs. */
    bool listed = request->kind == REQUEST_RUN || request->kind == REQUEST_EXEC;
    TRY(worker_start(request, listed ? WORKER_REGISTERED : WORKER_ATTACHED, &job->worker, err));
    job->role = listed ? JOB_RUN : JOB_UNLISTED;
    job->takes_calls = request->kind == REQUEST_BEGIN;
    (*order)->background = request->background;
    if (request->kind == REQUEST_BEGIN)
        (*order)->brief = true;
    request_release(request);
    (*order)->sent = true;
    job->orders = take_pointer(order);
    job->next = jobs->first;
    jobs->first = take_pointer(&job);
    return SUBTX_OK;
}

bool jobs_serve(const struct jobs *jobs, const struct verb *tool, const cJSON *arguments)
{
    if (tool->role == ROLE_WAITS || tool->role == ROLE_STOPS)
        return jobs_role(jobs, json_string(arguments, "id")) == JOB_UNLISTED;
    return tool->prepare != NULL;
}

enum subtx_status jobs_start(struct jobs *jobs, struct mcp_call *call, const struct verb *tool,
                             const cJSON *arguments, struct subtx_error *err)
{
    AUTO(order_free_pointer) struct job_order *order = calloc(1, sizeof *order);
    if (!order)
        return error_memory(err);
    order->tool = tool;
    order->call = call;
    order->deadline_ms =
        clock_monotonic_ms() + arguments_wait_ms(arguments, (int64_t)jobs->settings->wait_ms);
    if (!tool->prepare)
        return enqueue(jobs, find_job(jobs, json_string(arguments, "id")), &order, err);

    struct request *request = &order->request;
    TRY(translate_call(jobs->settings, tool, arguments, request, err));
    order->brief = request->kind != REQUEST_RUN && request->kind != REQUEST_EXEC &&
                   request->verify.count == 0 && !apply_has_command(request);
    order->is_apply = request->kind == REQUEST_APPLY;
    const char *id = call_transaction(tool, arguments);
    if (!id)
        return launch(jobs, &order, err);
    struct job *job = find_open(jobs, id);
    return job ? enqueue(jobs, job, &order, err) : refuse_not_open(id, err);
}

void jobs_cancel(struct jobs *jobs, const struct mcp_call *call)
{
    for (struct job *job = jobs->first; job; job = job->next) {
        for (struct job_order **link = &job->orders; *link; link = &(*link)->next) {
            if ((*link)->call != call)
                continue;
            (*link)->call = NULL;
            if (takes_back(*link))
                return;
            if ((*link)->sent)
                interrupt(job);
            else
                remove_order(link);
            return;
        }
    }
}

/* What workers say */

static void take_event(struct jobs *jobs, struct job *job, struct bytes text)
{
    AUTO_JSON cJSON *event = NULL;
    struct subtx_error err;
    if (json_parse(text, &event, &err) != SUBTX_OK)
        return;
    if (json_string_is(event, "event", "recovered"))
        replies_add_recovery(jobs->replies, json_member(event, "recovery"));

    const struct job_order *order = job->orders;
    const char *summary = json_string(event, "summary");
    int64_t now_ms = clock_monotonic_ms();
    if (!order || !order->call || !summary ||
        (order->is_apply && now_ms - job->progress_ms < PROGRESS_PAUSE_MS))
        return;
    mcp_call_progress(order->call, summary);
    job->progress_ms = now_ms;
}

static void note_opening(struct jobs *jobs, struct job *job, const char *transaction)
{
    snprintf(job->unreported, sizeof job->unreported, "%s", transaction);
    struct job_order *order = job->orders;
    bool is_first = !job->opened; /* a teammate opens one transaction after another */
    job->opened = true;
    if (!is_first || !order || !order->call)
        return;
    char text[sizeof job->id + 32];
    snprintf(text, sizeof text, "opened transaction %s", job->id);
    if (order->background)
        give_id(jobs, job, order);
    else
        mcp_call_progress(order->call, text);
}

static int64_t due_ms(const struct job *job, const struct job_order *order)
{
    if (!order->call)
        return INT64_MAX;
    bool opening = order->sent && (!job->opened || order->tool->role == ROLE_BEGINS);
    return order->deadline_ms + (opening ? MCP_GRACE_MS : 0);
}

static void reply_to_overdue(struct jobs *jobs, struct job *job)
{
    int64_t now_ms = clock_monotonic_ms();
    for (struct job_order **link = &job->orders; *link;) {
        struct job_order *order = *link;
        bool overdue = due_ms(job, order) <= now_ms;
        if (overdue)
            give_id(jobs, job, order);
        if (overdue && order->tool->role == ROLE_WAITS)
            remove_order(link);
        else
            link = &order->next;
    }
}

/* A run gets its reply only now, so that the list of runs already agrees with its result. */
static void take_notification(struct jobs *jobs, struct job *job, struct bytes text)
{
    AUTO_JSON cJSON *notification = document_parse(text);
    job->unreported[0] = '\0';
    struct job_order *order = job->orders;
    bool cancelled_too_late = order && !order->call && job->last_status != EXIT_ROLLED_BACK;
    if (job->notifies || cancelled_too_late)
        replies_add_notification(jobs->replies, notification);
    if (order) {
        give_last(jobs, job, order, job->last_failed);
        remove_order(&job->orders);
    }
}

static void take_message(struct jobs *jobs, struct job *job, const struct worker_message *message)
{
    switch (message->kind) {
    case WORKER_OPENED:
        note_opening(jobs, job, message->text.data);
        break;
    case WORKER_EVENT:
        take_event(jobs, job, message->text);
        break;
    case WORKER_REPORT:
    case WORKER_RESULT:
    case WORKER_REFUSAL:
        keep_last(job, message->text, message->exit_status);
        job->takes_calls &= message->kind != WORKER_RESULT && job->opened;
        if (job->role == JOB_UNLISTED || !job->opened) {
            finish_order(jobs, job);
            start_next_order(jobs, job);
        }
        break;
    case WORKER_NOTIFICATION:
        take_notification(jobs, job, message->text);
        break;
    case WORKER_ENDED:
        if (job->orders && job->orders->sent) { /* a run whose notification was lost */
            give_last(jobs, job, job->orders, job->last_failed);
            remove_order(&job->orders);
        }
        job->takes_calls = false;
        job->ended = true;
        start_next_order(jobs, job);
        break;
    default:
        break;
    }
}

void jobs_advance(struct jobs *jobs)
{
    for (struct job **link = &jobs->first; *link;) {
        struct job *job = *link;
        struct worker_message message;
        size_t count = 0;
        for (; count < MESSAGES_PER_TURN && worker_next(job->worker, &message); count++)
            take_message(jobs, job, &message);
        job->has_more = count == MESSAGES_PER_TURN;
        reply_to_overdue(jobs, job);
        if (job->ended) {
            *link = job->next;
            job_free(job);
        } else {
            link = &job->next;
        }
    }
}

size_t jobs_watch(const struct jobs *jobs, struct pollfd *fds, int64_t *deadline_ms)
{
    size_t count = 0;
    for (const struct job *job = jobs->first; job; job = job->next) {
        fds[count++] = (struct pollfd){.fd = worker_fd(job->worker), .events = POLLIN};
        if (job->has_more)
            *deadline_ms = 0;
        for (const struct job_order *order = job->orders; order; order = order->next)
            if (due_ms(job, order) < *deadline_ms)
                *deadline_ms = due_ms(job, order);
    }
    return count;
}

void jobs_wind_down(struct jobs *jobs, enum jobs_policy policy)
{
    for (struct job *job = jobs->first; job; job = job->next)
        if (policy == JOBS_STOP_ALL || !job->orders || !job->orders->brief)
            job_cancel(job);
}
