#include "engine/agent/scope_json.h"
#include "engine/api/server.h"
#include "engine/chat/chats.h"
#include "engine/cli/signals.h"
#include "engine/request/runner.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"

#define DEFAULT_ADDRESS "127.0.0.1:7878"

static const struct flag parameters[] = {
    {OPTION("listen", TEXT, "HOST:PORT",
            "where to listen; port 0 takes a free one (" DEFAULT_ADDRESS ")")},
    {OPTION("no-auth", SWITCH, NULL, "ask for no token; on loopback only")},
    {0},
};

static void log_trouble(void *context, const char *message)
{
    (void)context;
    print_format(STDERR_FILENO, STYLE_PLAIN, "subtx: %s\n", message);
}

static void log_run(void *context, const struct occurrence_report *report)
{
    const struct call *call = context;
    const struct last_run *last = &report->last;
    if (!call->quiet || last->error)
        print_format(STDERR_FILENO, STYLE_PLAIN, "%s (%s): %s%s%s%s%s\n", report->schedule->name,
                     report->schedule->id, last_status_name(last->status),
                     last->transaction ? " " : "", last->transaction ? last->transaction : "",
                     last->error ? ": " : "", last->error ? last->error : "");
}

/* `path` is left empty unless the token is a file's. */
static enum subtx_status choose_token(struct server_options *options, struct buffer *path,
                                      struct subtx_error *err)
{
    const char *token = getenv(ACCESS_TOKEN_VARIABLE);
    if (options->policy.is_open)
        return SUBTX_OK;
    if (token && *token)
        return access_set_token(&options->policy, token, ACCESS_TOKEN_VARIABLE, err);
    return access_load_token(&options->policy, scheduler_schedules(options->scheduler), path, err);
}

/* Now, while somebody is looking, and not at three in the morning. */
static void warn_of_settings(const struct request *defaults, const struct address *address)
{
    struct request trial = *defaults;
    trial.kind = REQUEST_RUN;
    trial.instruction = "a task's prompt";
    struct subtx_provider *provider = NULL;
    struct subtx_error err;
    if (request_check(&trial, &err) != SUBTX_OK ||
        request_open_provider(&trial, &provider, &err) != SUBTX_OK)
        print_format(STDERR_FILENO, STYLE_WARNING, "subtx: tasks will be refused: %s\n",
                     err.message);
    subtx_provider_close(provider);
    if (!address_is_loopback(address))
        print_text(STDERR_FILENO, STYLE_WARNING,
                   "subtx: this address is not loopback, and plain HTTP shows the token to the "
                   "network\n");
}

static void announce(const struct call *call, const struct address *address,
                     const struct buffer *token_path)
{
    AUTO(buffer_release) struct buffer url = {0};
    AUTO(buffer_release) struct buffer text = {0};
    buffer_append_text(&url, "http://");
    address_describe(address, &url);
    if (!call->in_words) {
        AUTO_JSON cJSON *document = cJSON_CreateObject();
        json_add_buffer(document, "url", &url);
        json_add_string(document, "token_file", token_path->data);
        print_json(document);
        return;
    }
    buffer_printf(&text, "Listening on %s\n", buffer_text(&url));
    if (token_path->data)
        buffer_printf(&text, "The token is in %s\n", token_path->data);
    if (!scope_grants_anything(call->project->scope))
        buffer_append_text(&text, "Tasks are read-only; --scope lets them write.\n");
    print_buffer(STDOUT_FILENO, STYLE_PLAIN, &text);
}

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    (void)result;
    const char *listen = argument_text(call, "listen");
    struct address address;
    TRY(address_parse(listen ? listen : DEFAULT_ADDRESS, &address, err));
    TRY(chats_check(call->config, err));
    struct subtx_cancel *cancel = NULL;
    TRY(signals_cancel(&cancel, err));

    struct scheduler_options scheduling = {
        .role = SCHEDULER_SERVER,
        .defaults = call->project,
        .cancel = cancel,
        .ended = log_run,
        .trouble = log_trouble,
        .context = call,
    };
    AUTO(scheduler_close_pointer) struct scheduler *scheduler = NULL;
    TRY(scheduler_open(&scheduling, &scheduler, err));

    struct server_options serving = {.scheduler = scheduler,
                                     .policy.is_open = argument_is_true(call, "no_auth"),
                                     .patience_ms = SERVER_PATIENCE_MS};
    AUTO(buffer_release) struct buffer token_path = {0};
    TRY(choose_token(&serving, &token_path, err));
    unsetenv(ACCESS_TOKEN_VARIABLE); /* workers inherit the environment */
    AUTO(server_close_pointer) struct server *server = NULL;
    TRY(server_open(&serving, &address, &server, err));

    warn_of_settings(call->project, &address);
    announce(call, &address, &token_path);
    while (!subtx_cancel_requested(cancel))
        server_turn(server);
    return SUBTX_OK;
}

const struct verb verb_serve = {
    .name = "serve",
    .group = GROUP_SERVERS,
    .order = 20,
    .synopsis = "[--listen HOST:PORT] [FLAGS]",
    .summary = "run scheduled tasks, and serve their HTTP API",
    .description =
        "Runs the project's scheduled tasks when they are due, each as one transaction, and serves "
        "/api/tasks. The scope is the ceiling of every task; without one, tasks are read-only. The "
        "other flags hold for every run.\n\n"
        "Requests carry `Authorization: Bearer TOKEN`. The token is $SUBTX_TOKEN, or else one made "
        "at first start, whose file's path is printed. SIGTERM rolls back running tasks and "
        "exits.\n\n"
        "With --no-auth, requests from web pages are refused, but every local user can call the "
        "API, and so can a command run with --net.",
    .examples =
        {
            "subtx serve --scope src --model openai-responses/gpt-6.1-sol",
            "subtx serve --listen 127.0.0.1:8080 --scope . --commands --verify 'make test'",
        },
    .parameters = parameters,
    .request_flags = {&request_scope_flags, &request_model_flags, &request_transaction_flags,
                      &request_command_flags},
    .handle = handle,
};
