#include "engine/provider/complaint.h"

#include "engine/http/http.h"

#include <ctype.h>
#include <string.h>

bool complaint_status_passes(int64_t status)
{
    /* 501 and 505 say that the server will never do this. */
    return status == 408 || status == 409 || status == 429 ||
           (status / 100 == 5 && status != 501 && status != 505);
}

/* Such as "11.054s", "20ms", "1m30s" or "20 seconds"; else UNKNOWN. */
static int64_t parse_duration_ms(const char *text)
{
    static const struct {
        const char *start;
        int64_t ms;
    } units[] = {{"ms", 1}, {"milli", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}};
    int64_t total_ms = UNKNOWN;
    while (isdigit((unsigned char)*text)) {
        int64_t thousandths = http_take_thousandths(&text);
        text += *text == ' ';
        size_t i = 0;
        while (i < COUNT_OF(units) && strncmp(text, units[i].start, strlen(units[i].start)) != 0)
            i++;
        if (i == COUNT_OF(units))
            break;
        total_ms = (total_ms < 0 ? 0 : total_ms) + thousandths * units[i].ms / 1000;
        if (total_ms > INT32_MAX)
            break;
        text += strlen(units[i].start);
    }
    return total_ms;
}

static int64_t asked_wait_ms(const cJSON *error, const char *message)
{
    const cJSON *detail = NULL;
    cJSON_ArrayForEach (detail, json_member(error, "details")) {
        if (json_string(detail, "retryDelay")) /* Gemini */
            return parse_duration_ms(json_string(detail, "retryDelay"));
    }
    /* A stream has sent its headers already, so it has only the words to say it in. */
    static const char *const leads[] = {"try again in ", "retry in ", "retry after "};
    for (size_t i = 0; i < COUNT_OF(leads); i++) {
        const char *lead = strcasestr(message, leads[i]);
        if (lead)
            return parse_duration_ms(lead + strlen(leads[i]));
    }
    return UNKNOWN;
}

static bool is_kind(const cJSON *error, const char *const *kinds)
{
    return text_is_listed(json_string(error, "type"), kinds) ||
           text_is_listed(json_string(error, "code"), kinds) ||
           text_is_listed(json_string(error, "status"), kinds) ||
           text_is_listed(json_string(json_member(error, "details"), "error_code"), kinds);
}

/* Many servers give this no code of its own, so their words are all there is to go by. */
static bool says_too_long(const char *message)
{
    static const char *const phrases[] = {
        "prompt is too long",                   /* Anthropic */
        "exceed context limit",                 /* Anthropic, counting the reply's cap */
        "maximum context length",               /* vLLM, OpenRouter, DeepSeek, Mistral */
        "maximum model length",                 /* vLLM */
        "model's context length",               /* SGLang */
        "exceeds the context window",           /* OpenAI, through a gateway */
        "exceeds the available context size",   /* llama.cpp, through LM Studio */
        "greater than the context length",      /* LM Studio */
        "exceeds the context length",           /* Ollama */
        "prompt too long",                      /* Ollama */
        "exceeds the maximum number of tokens", /* Gemini */
        "maximum prompt length",                /* xAI */
        "input is too long",                    /* Bedrock */
        "reduce the length of the messages",    /* Groq */
    };
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (strcasestr(message, phrases[i]))
            return true;
    return false;
}

static void judge_length(struct reply *reply, const cJSON *error)
{
    static const char *const kinds[] = {"context_length_exceeded", "exceed_context_size_error",
                                        "request_too_large", NULL};
    if (!is_kind(error, kinds) && !says_too_long(buffer_text(&reply->failure)))
        return;
    reply->failure_code = "context_full";
    reply->permanent = true;
}

static void judge(struct reply *reply, const cJSON *error)
{
    static const char *const passing[] = {
        "server_error",
        "server_is_overloaded",
        "service_unavailable_error",
        "slow_down",
        "rate_limit_exceeded",
        "too_many_requests",
        "overloaded_error",
        "api_error",
        "rate_limit_error",
        "timeout_error",
        "insufficient_system_resource",
        "UNAVAILABLE",
        NULL,
    };
    static const char *const lasting[] = {"insufficient_quota", "enforced_spend_limit_reached",
                                          NULL};
    const char *message = buffer_text(&reply->failure);
    const char *code = json_string(error, "code");
    int64_t status = code ? strtol(code, NULL, 10) : json_integer(error, "code", 0);
    reply->transient = is_kind(error, passing) || complaint_status_passes(status);
    /* OpenAI calls it a rate limit when one request is more than a whole minute allows. */
    reply->permanent = is_kind(error, lasting) || text_starts_with(message, "Request too large");
    reply->retry_after_ms = asked_wait_ms(error, message);
    judge_length(reply, error);
}

static void append_said(struct buffer *out, const cJSON *error)
{
    const char *message =
        cJSON_IsString(error) ? error->valuestring : json_string(error, "message");
    if (message && *message)
        buffer_append_text(out, message);
    else if (error)
        json_print(out, error);
}

void reply_fail_with(struct reply *reply, const cJSON *error)
{
    if (reply->failure_code)
        return;
    if (cJSON_IsArray(error) && error->child)
        error = error->child;
    if (json_member(error, "error"))
        error = json_member(error, "error");

    AUTO(buffer_release) struct buffer said = {0};
    append_said(&said, error);
    /* OpenRouter's own message is only "Provider returned error". */
    const cJSON *cause = json_member(json_member(error, "metadata"), "raw");
    if (cause) {
        buffer_append_text(&said, ": ");
        append_said(&said, cause);
    }
    reply_fail(reply, "provider_error", "%s", buffer_text(&said));
    judge(reply, error);
}

void reply_fail_with_text(struct reply *reply, struct bytes text)
{
    AUTO_JSON cJSON *error = NULL;
    struct subtx_error ignored;
    if (json_parse_pieces(text, &error, &ignored) == SUBTX_OK) {
        reply_fail_with(reply, error);
    } else if (!reply->failure_code) {
        reply_fail(reply, "provider_error", "%.*s", (int)text.size, text.data);
        judge_length(reply, NULL);
    }
}
