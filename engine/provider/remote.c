#include "engine/provider/remote.h"

#include "engine/provider/anthropic.h"
#include "engine/provider/chat.h"
#include "engine/provider/complaint.h"
#include "engine/provider/decoder.h"
#include "engine/provider/endpoint.h"
#include "engine/provider/responses.h"
#include "engine/provider/retry.h"
#include "engine/provider/turn.h"
#include "journal/os/clock.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* Reasoning models can think in silence for minutes. */
    DEFAULT_IDLE_TIMEOUT_MS = 600000,
    /* A stream spends far more on framing than on what it says. */
    MAX_STREAM_BYTES = 4 * REPLY_MAX_BYTES,
};

struct remote {
    struct subtx_provider provider;
    struct arena arena;
    const struct protocol *protocol;
    struct request_settings settings;
    struct http_client *client;
    struct endpoint endpoint;
    int64_t idle_timeout_ms;
    bool ever_responded;
};

/* One exchange with the server. */
struct attempt {
    struct decoder decoder;
    struct http_response response;
    bool worth_repeating;
};

static void attempt_release(struct attempt *attempt)
{
    decoder_release(&attempt->decoder);
    http_response_release(&attempt->response);
}

static bool receive(void *decoder, struct bytes piece)
{
    return decoder_feed(decoder, piece);
}

static uint64_t known(int64_t tokens)
{
    return tokens > 0 ? (uint64_t)tokens : 0;
}

/* Adds rather than sets, since an attempt that failed may be billed too. */
static void add_usage(struct subtx_turn *turn, const struct reply *reply)
{
    uint64_t input = known(reply->input_tokens) + known(reply->cache_read_tokens) +
                     known(reply->cache_write_tokens);
    uint64_t output = known(reply->output_tokens);
    turn->input_tokens += input;
    turn->output_tokens += output;
    /* xAI counts reasoning in the total alone. */
    if (known(reply->total_tokens) > input + output)
        turn->unreported_tokens += known(reply->total_tokens) - input - output;
}

static void append_cure(struct buffer *out, const struct remote *remote, int status,
                        const char *said)
{
    const struct endpoint *endpoint = &remote->endpoint;
    bool unauthorized = status == 401 || status == 403;
    if (unauthorized && endpoint->secrets.count == 0)
        buffer_append_text(out, "; no key was sent, so name the variable that holds this server's "
                                "key with --key-env");
    else if (unauthorized)
        buffer_printf(out, "; check %s, or name another variable with --key-env",
                      endpoint->key_variable ? endpoint->key_variable : "the key");
    else if (status == 404 || status == 405)
        buffer_printf(out, "; check the model's name and the base URL, to which %s is added",
                      remote->protocol->path);
    else if (status / 100 == 3)
        buffer_append_text(out, "; redirects are not followed, so give the final base URL");
    else if (remote->protocol == &protocol_chat && strstr(said, "/responses"))
        buffer_printf(out, "; try --model openai-responses/%s", remote->settings.model);
}

static enum subtx_status explain_reply(const struct remote *remote, const struct attempt *attempt,
                                       struct subtx_error *err)
{
    const struct reply *reply = &attempt->decoder.reply;
    int status = attempt->response.status;
    if (reply->arena.failed)
        return error_memory(err);

    AUTO(buffer_release) struct buffer message = {0};
    if (status / 100 == 2)
        buffer_append_text(&message, "failed");
    else
        buffer_printf(&message, "answered HTTP %d", status);
    if (reply->failure.size > 0)
        buffer_append_text(&message, ": ");
    endpoint_quote(&remote->endpoint, buffer_text(&reply->failure), &message);
    append_cure(&message, remote, status, buffer_text(&reply->failure));

    const char *code = reply->failure_code;
    if (status == 401 || status == 403)
        code = "unauthorized";
    else if (status == 429)
        code = "rate_limited";
    else if (status == 413)
        code = "context_full";
    return error_set(err, SUBTX_PROVIDER, code, "%s %s", remote->endpoint.server.origin,
                     buffer_text(&message));
}

static bool status_is_worth_repeating(const struct attempt *attempt)
{
    int status = attempt->response.status;
    if (attempt->response.should_retry != HTTP_RETRY_UNSAID)
        return attempt->response.should_retry == HTTP_RETRY_YES;
    return !attempt->decoder.reply.permanent && complaint_status_passes(status);
}

static enum subtx_status make_attempt(const struct remote *remote, struct attempt *attempt,
                                      struct http_request request, struct subtx_turn *turn,
                                      struct subtx_error *err)
{
    struct reply *reply = &attempt->decoder.reply;
    const struct http_response *response = &attempt->response;
    request.context = &attempt->decoder;
    enum subtx_status status = http_post(remote->client, &request, &attempt->response, err);
    if (status != SUBTX_OK && status != SUBTX_PROVIDER)
        return status;
    if (response->status >= 300) {
        reply_fail_with_text(reply, buffer_bytes(&response->body));
        attempt->worth_repeating = status_is_worth_repeating(attempt);
        return explain_reply(remote, attempt, err);
    }
    if (status != SUBTX_OK) {
        /* Once a reply has begun, asking again would be another step. */
        attempt->worth_repeating = response->transient && attempt->decoder.event_count == 0;
        return status;
    }

    /* llama.cpp reports a response that its limit stopped as completed. */
    int64_t limit = remote->settings.max_output_tokens;
    if (remote->protocol == &protocol_responses && limit > 0 && reply->output_tokens >= limit)
        reply_stop(reply, SUBTX_STOP_LENGTH);
    if (decoder_finish(&attempt->decoder, turn))
        return SUBTX_OK;
    attempt->worth_repeating = reply->transient && !reply->permanent;
    return explain_reply(remote, attempt, err);
}

static bool refusal_names(const struct attempt *attempt, const char *member)
{
    int status = attempt->response.status;
    return (status == 400 || status == 422) && strstr(buffer_text(&attempt->response.body), member);
}

/* Leaves out of later requests what this server turns out not to know. True if there was any. */
static bool adapt(struct remote *remote, const struct attempt *attempt)
{
    struct request_settings *settings = &remote->settings;
    if (remote->protocol != &protocol_chat)
        return false;
    if (!settings->omits_stream_options &&
        (refusal_names(attempt, "stream_options") || refusal_names(attempt, "include_usage"))) {
        settings->omits_stream_options = true;
        return true;
    }
    if (settings->max_output_field || settings->max_output_tokens == 0)
        return false;
    /* Some refuse the newer name, and some ignore it. A value that is too large is neither. */
    bool refused = refusal_names(attempt, protocol_chat.max_output_field) &&
                   !refusal_names(attempt, "too large");
    if (!refused && attempt->decoder.reply.output_tokens <= settings->max_output_tokens)
        return false;
    settings->max_output_field = "max_tokens";
    return refused;
}

/* `err` holds the attempt's failure. SUBTX_OK means that it is time to ask again. */
static enum subtx_status wait_to_repeat(const struct attempt *attempt, struct retry *retry,
                                        struct patience patience, const struct subtx_turn *turn,
                                        struct subtx_error *err)
{
    const struct reply *reply = &attempt->decoder.reply;
    int64_t now_ms = clock_monotonic_ms();
    retry->failures++;
    retry->paid_failures += reply->kept_bytes > 0;
    retry->asked_ms = attempt->response.retry_after_ms >= 0 ? attempt->response.retry_after_ms
                                                            : reply->retry_after_ms;
    retry->left_ms = patience.deadline_ms > 0 ? patience.deadline_ms - now_ms : INT64_MAX;

    int64_t wait_ms = 0;
    enum retry_verdict verdict = retry_decide(retry, &wait_ms);
    if (verdict == RETRY_POINTLESS)
        return error_set(err, SUBTX_PROVIDER, err->code, "%s (tried %d times)", err->message,
                         retry->failures);
    int64_t tenths = (wait_ms + 99) / 100;
    if (verdict == RETRY_OUT_OF_TIME)
        return error_set(err, SUBTX_TIMEOUT, "timeout",
                         "waiting %" PRId64 ".%" PRId64 " s more would pass the time limit; allow "
                         "more with --timeout. %s",
                         tenths / 10, tenths % 10, err->message);
    AUTO_FREE char *line = text_format("trying again in %" PRId64 ".%" PRId64 " s: %s", tenths / 10,
                                       tenths % 10, err->message);
    if (line && turn->retrying)
        turn->retrying(turn->context, line);
    return patience_sleep(patience, now_ms + wait_ms, err);
}

static enum subtx_status remote_complete(void *context, const struct subtx_prompt *prompt,
                                         struct subtx_turn *turn, struct subtx_error *err)
{
    struct remote *remote = context;
    struct http_request request = {
        .url = remote->endpoint.url,
        .headers = (const char *const *)remote->endpoint.headers.items,
        .header_count = remote->endpoint.headers.count,
        .patience = {prompt->cancel, prompt->deadline_ms},
        .idle_timeout_ms = remote->idle_timeout_ms,
        .max_bytes = MAX_STREAM_BYTES,
        .receive = receive,
    };
    struct retry retry = {0};
    for (;;) {
        AUTO(buffer_release) struct buffer body = {0};
        protocol_print_request(remote->protocol, &remote->settings, prompt, &body);
        if (body.failed)
            return error_memory(err);
        request.json = buffer_bytes(&body);

        AUTO(attempt_release) struct attempt attempt = {.decoder = decoder_start(remote->protocol)};
        enum subtx_status status = make_attempt(remote, &attempt, request, turn, err);
        add_usage(turn, &attempt.decoder.reply);
        remote->ever_responded |= attempt.response.status != 0;
        if (adapt(remote, &attempt))
            continue;
        if (status != SUBTX_PROVIDER || !attempt.worth_repeating)
            return status;
        retry.ever_responded = remote->ever_responded;
        TRY(wait_to_repeat(&attempt, &retry, request.patience, turn, err));
    }
}

static void remote_close(void *context)
{
    struct remote *remote = context;
    http_client_close(remote->client);
    arena_release(&remote->arena);
    free(remote);
}

static enum subtx_status check_effort(const struct protocol *protocol, const char *effort,
                                      struct subtx_error *err)
{
    for (const char *at = protocol->efforts; *at; at += strspn(at, ", ")) {
        size_t size = strcspn(at, ",");
        if (bytes_equal(bytes_of(effort), (struct bytes){at, size}))
            return SUBTX_OK;
        at += size;
    }
    return error_set(err, SUBTX_INVALID, "invalid_effort",
                     "the %s protocol has no effort \"%.40s\"; use one of: %s", protocol->name,
                     effort, protocol->efforts);
}

static const char *optional_text(struct arena *arena, const char *text)
{
    return text ? arena_text(arena, text) : NULL;
}

static int64_t bounded(uint64_t value)
{
    return value < INT32_MAX ? (int64_t)value : INT32_MAX;
}

const struct protocol *remote_find_protocol(struct bytes name)
{
    static const struct protocol *const all[] = {&protocol_chat, &protocol_responses,
                                                 &protocol_anthropic, NULL};
    const struct protocol *const *found = all;
    while (*found && !bytes_equal(name, bytes_of((*found)->name)))
        found++;
    return *found;
}

enum subtx_status remote_open(const struct protocol *protocol, const char *model,
                              const struct subtx_provider_options *options,
                              struct subtx_provider **provider, struct subtx_error *err)
{
    if (options->effort)
        TRY(check_effort(protocol, options->effort, err));
    struct remote *remote = calloc(1, sizeof *remote);
    if (!remote)
        return error_memory(err);
    remote->provider =
        (struct subtx_provider){sizeof remote->provider, remote_complete, remote_close, remote};
    AUTO(subtx_provider_close_pointer) struct subtx_provider *opened = &remote->provider;

    struct arena *arena = &remote->arena;
    TRY(http_client_open(&remote->client, err));
    TRY(endpoint_resolve(&remote->endpoint, arena, protocol, remote->client, options, err));
    remote->protocol = protocol;
    remote->settings = (struct request_settings){
        .model = arena_text(arena, model),
        .effort = optional_text(arena, options->effort),
        .max_output_tokens = bounded(options->max_output_tokens),
        .max_output_field = optional_text(arena, options->max_output_field),
        .nests_effort = endpoint_is_at(&remote->endpoint, "openrouter.ai"),
    };
    remote->idle_timeout_ms =
        options->idle_timeout_ms ? bounded(options->idle_timeout_ms) : DEFAULT_IDLE_TIMEOUT_MS;
    if (arena->failed)
        return error_memory(err);
    *provider = take_pointer(&opened);
    return SUBTX_OK;
}
