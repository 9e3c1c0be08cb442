#include "engine/chat/sender.h"

#include "engine/chat/message.h"
#include "journal/base/hash.h"
#include "journal/os/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    CHAT_DEADLINE_MS = 180000,
    SILENCE_MS = 10000,
    ANSWER_LIMIT_BYTES = 1 << 20,
    NONCE_DIGITS = 24,
    HTTP_TOO_MANY_REQUESTS = 429,
};

/* How long to wait before each further try, when the service does not say. Then 0. */
static const int64_t waits_ms[][5] = {
    [FAULT_FINAL] = {0},
    [FAULT_PASSING] = {500, 2000},
    [FAULT_RATE] = {1000, 5000, 15000, 45000}, /* more than a minute, the usual window */
};

struct sender {
    struct http_client *client;
    const struct channel *channel;
    struct chat chat;
    struct patience patience;
};

/* What one try came to. */
struct verdict {
    enum fault_kind kind;
    int64_t wait_ms; /* as the service asked; negative if it did not */
    cJSON *parsed;
};

static void verdict_release(struct verdict *verdict)
{
    cJSON_Delete(verdict->parsed);
}

static const struct fault *find_fault(const struct channel *channel, const char *code)
{
    for (const struct fault *fault = channel->faults; fault->code; fault++)
        if (strcmp(fault->code, code) == 0)
            return fault;
    return NULL;
}

/* Discord and Telegram say it in the body, in seconds. */
static int64_t asked_wait_ms(const cJSON *parsed, const struct http_response *response)
{
    const cJSON *seconds = json_member(parsed, "retry_after");
    if (!seconds)
        seconds = json_member(json_member(parsed, "parameters"), "retry_after");
    if (!seconds || !cJSON_IsNumber(seconds) || seconds->valuedouble < 0)
        return response->retry_after_ms;
    return (int64_t)(seconds->valuedouble < INT32_MAX ? seconds->valuedouble * 1000 : INT32_MAX) +
           1;
}

static enum subtx_status judge(const struct channel *channel, const struct http_response *response,
                               struct verdict *verdict, struct subtx_error *err)
{
    if (json_parse(buffer_bytes(&response->body), &verdict->parsed, err) == SUBTX_IO)
        return SUBTX_IO;
    int64_t number = 0;
    const char *word = verdict->parsed ? NULL : buffer_text(&response->body);
    for (const char *const *key = channel->code_keys; *key && !number && !word; key++) {
        number = json_integer(verdict->parsed, *key, 0);
        word = json_string(verdict->parsed, *key);
    }
    bool accepted = response->status / 100 == 2 && number == 0;
    if (accepted && channel->confirms(verdict->parsed, buffer_bytes(&response->body)))
        return SUBTX_OK;

    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, number);
    const struct fault *fault = find_fault(channel, word ? word : digits);
    const char *code = fault ? fault->code : number ? digits : NULL;
    const char *meaning = accepted ? "the answer does not confirm the message" : "it was refused";
    if (response->status == HTTP_TOO_MANY_REQUESTS) {
        verdict->kind = FAULT_RATE;
        meaning = "too many messages";
    } else if (response->status / 100 == 5) {
        verdict->kind = FAULT_PASSING;
        meaning = "the service failed";
    } else if (fault) {
        verdict->kind = fault->kind;
    }
    verdict->wait_ms = asked_wait_ms(verdict->parsed, response);
    return error_set(err, SUBTX_PROVIDER, "not_delivered", "%s (HTTP %d%s%s)",
                     fault ? fault->meaning : meaning, response->status, code ? ", code " : "",
                     code ? code : "");
}

/* The request is composed afresh for each try, since a signature holds the time. */
static enum subtx_status try_once(const struct sender *sender, void (*compose)(struct post *),
                                  struct post blank, struct verdict *verdict,
                                  struct subtx_error *err)
{
    AUTO(post_release) struct post post = blank;
    post.chat = &sender->chat;
    post.now_ms = clock_wall_ms();
    buffer_append_text(&post.url, post.chat->webhook ? post.chat->webhook : post.chat->base_url);
    post.body = cJSON_CreateObject();
    compose(&post);
    AUTO(buffer_release) struct buffer body = {0};
    json_print(&body, post.body);
    if (post.url.failed || body.failed || post.arena.failed)
        return error_memory(err);

    struct http_request request = {
        .url = buffer_text(&post.url),
        .headers = (const char *const *)post.headers.items,
        .header_count = post.headers.count,
        .json = buffer_bytes(&body),
        .patience = sender->patience,
        .idle_timeout_ms = SILENCE_MS,
        .max_bytes = ANSWER_LIMIT_BYTES,
    };
    AUTO(http_response_release) struct http_response response = {0};
    enum subtx_status status = http_post(sender->client, &request, &response, err);
    if (status != SUBTX_OK && response.transient)
        verdict->kind = FAULT_PASSING;
    TRY(status);
    return judge(sender->channel, &response, verdict, err);
}

/* `parsed` may be NULL. */
static enum subtx_status send_patiently(const struct sender *sender, void (*compose)(struct post *),
                                        const char *text, cJSON **parsed, struct subtx_error *err)
{
    char nonce[NONCE_DIGITS + 1];
    random_hex(nonce, sizeof nonce);
    size_t retries[COUNT_OF(waits_ms)] = {0};
    for (;;) {
        AUTO(verdict_release) struct verdict verdict = {.kind = FAULT_FINAL, .wait_ms = -1};
        enum subtx_status status =
            try_once(sender, compose, (struct post){.text = text, .nonce = nonce}, &verdict, err);
        if (status == SUBTX_OK && parsed)
            *parsed = take_pointer(&verdict.parsed);
        int64_t wait_ms = waits_ms[verdict.kind][retries[verdict.kind]++];
        if (status == SUBTX_OK || wait_ms == 0)
            return status;
        int64_t until_ms = clock_monotonic_ms() + (verdict.wait_ms < 0 ? wait_ms : verdict.wait_ms);
        if (until_ms >= sender->patience.deadline_ms)
            return status;
        TRY(patience_sleep(sender->patience, until_ms, err));
    }
}

enum subtx_status sender_send(struct http_client *client, const struct channel *channel,
                              const struct chat *chat, struct bytes text,
                              const struct subtx_cancel *cancel, struct subtx_error *err)
{
    struct sender sender = {client, channel, *chat,
                            (struct patience){cancel, clock_monotonic_ms() + CHAT_DEADLINE_MS}};
    AUTO_JSON cJSON *login = NULL;
    if (channel->log_in && !chat->webhook) {
        TRY(send_patiently(&sender, channel->log_in, NULL, &login, err));
        sender.chat.token = json_string(login, channel->token_key);
        if (!sender.chat.token)
            return error_set(err, SUBTX_PROVIDER, "not_delivered",
                             "no token was granted; check `app_id` and `app_secret`");
    }

    AUTO(buffer_release) struct buffer part = {0};
    for (int64_t free_ms = 0; message_next_part(channel, &text, &part);) {
        TRY(patience_sleep(sender.patience, free_ms, err));
        TRY(send_patiently(&sender, channel->compose, buffer_text(&part), NULL, err));
        free_ms = clock_monotonic_ms() + channel->pause_ms;
    }
    return part.failed ? error_memory(err) : SUBTX_OK;
}
