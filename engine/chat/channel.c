#include "engine/chat/channel.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

struct signature {
    char text[sodium_base64_ENCODED_LEN(crypto_auth_hmacsha256_BYTES,
                                        sodium_base64_VARIANT_ORIGINAL)];
};

/* HMAC-SHA256, in base64. */
static struct signature sign(const char *key, const char *message)
{
    crypto_auth_hmacsha256_state state;
    unsigned char digest[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key, strlen(key));
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)message, strlen(message));
    crypto_auth_hmacsha256_final(&state, digest);
    struct signature signature;
    sodium_bin2base64(signature.text, sizeof signature.text, digest, sizeof digest,
                      sodium_base64_VARIANT_ORIGINAL);
    return signature;
}

void post_release(struct post *post)
{
    buffer_release(&post->url);
    cJSON_Delete(post->body);
    arena_release(&post->arena);
}

static void add_header(struct post *post, const char *start, const char *value)
{
    list_add(&post->headers, &post->arena, arena_format(&post->arena, "%s%s", start, value));
}

static void add_query(struct post *post, const char *name, const char *value)
{
    buffer_printf(&post->url, "%c%s=", strchr(buffer_text(&post->url), '?') ? '&' : '?', name);
    for (; *value; value++)
        if (strchr("+/=", *value))
            buffer_printf(&post->url, "%%%02X", (unsigned)*value);
        else
            buffer_append_byte(&post->url, *value);
}

static void feishu_log_in(struct post *post)
{
    buffer_append_text(&post->url, "/open-apis/auth/v3/tenant_access_token/internal");
    json_add_string(post->body, "app_id", post->chat->app_id);
    json_add_string(post->body, "app_secret", post->chat->app_secret);
}

static void feishu_compose_by_id(struct post *post)
{
    buffer_append_text(&post->url, "/open-apis/im/v1/messages?receive_id_type=chat_id");
    add_header(post, "Authorization: Bearer ", post->chat->token);
    AUTO_JSON cJSON *text = cJSON_CreateObject();
    json_add_string(text, "text", post->text);
    AUTO(buffer_release) struct buffer content = {0};
    json_print(&content, text);
    if (content.failed)
        json_fail(post->body);
    json_add_string(post->body, "receive_id", post->chat->id);
    json_add_string(post->body, "content", buffer_text(&content));
    json_add_string(post->body, "uuid", post->nonce);
}

static void feishu_compose(struct post *post)
{
    json_add_string(post->body, "msg_type", "text");
    if (!post->chat->webhook) {
        feishu_compose_by_id(post);
        return;
    }
    json_add_string(json_add_object(post->body, "content"), "text", post->text);
    if (!post->chat->secret)
        return;
    char seconds[24];
    snprintf(seconds, sizeof seconds, "%" PRId64, post->now_ms / 1000);
    const char *key = arena_format(&post->arena, "%s\n%s", seconds, post->chat->secret);
    json_add_string(post->body, "timestamp", seconds);
    json_add_string(post->body, "sign", sign(key ? key : "", "").text);
}

static bool feishu_confirms(const cJSON *parsed, struct bytes body)
{
    (void)body;
    return json_member(parsed, "code") || json_member(parsed, "StatusCode");
}

static const struct fault feishu_faults[] = {
    {"9499", "the message is malformed", FAULT_FINAL},
    {"11232", "too many messages", FAULT_RATE},
    {"19021", "the signature is wrong; check `secret` and this machine's clock", FAULT_FINAL},
    {"19022", "the bot does not allow this machine's address", FAULT_FINAL},
    {"19024", "the bot requires a keyword; put it in the task's name", FAULT_FINAL},
    {0},
};

static void wecom_compose(struct post *post)
{
    json_add_string(post->body, "msgtype", "text");
    json_add_string(json_add_object(post->body, "text"), "content", post->text);
}

static bool has_errcode(const cJSON *parsed, struct bytes body)
{
    (void)body;
    return json_member(parsed, "errcode") != NULL;
}

static const struct fault wecom_faults[] = {
    {"-1", "the service is busy", FAULT_PASSING},
    {"40058", "the message is malformed or too long", FAULT_FINAL},
    {"45009", "too many messages", FAULT_RATE},
    {"93000", "the webhook is unknown", FAULT_FINAL},
    {0},
};

static void dingtalk_compose(struct post *post)
{
    wecom_compose(post);
    if (!post->chat->secret)
        return;
    char stamp[24];
    snprintf(stamp, sizeof stamp, "%" PRId64, post->now_ms);
    const char *message = arena_format(&post->arena, "%s\n%s", stamp, post->chat->secret);
    add_query(post, "timestamp", stamp);
    add_query(post, "sign", sign(post->chat->secret, message ? message : "").text);
}

static const struct fault dingtalk_faults[] = {
    {"-1", "the service is busy", FAULT_PASSING},
    {"300005", "the webhook's token is unknown", FAULT_FINAL},
    {"310000", "the bot's signature, keyword or address check failed", FAULT_FINAL},
    {"400013", "the group is gone", FAULT_FINAL},
    {"400101", "the webhook's token is unknown", FAULT_FINAL},
    {"400102", "the bot is disabled", FAULT_FINAL},
    {"400106", "the bot is gone", FAULT_FINAL},
    /* The block outlasts any retry of ours. */
    {"410100", "too many messages; the bot is blocked for ten minutes", FAULT_FINAL},
    {"460101", "the message is too long", FAULT_FINAL},
    {0},
};

static void slack_compose(struct post *post)
{
    if (!post->chat->webhook) {
        buffer_append_text(&post->url, "/api/chat.postMessage");
        add_header(post, "Authorization: Bearer ", post->chat->token);
        json_add_string(post->body, "channel", post->chat->id);
    }
    json_add_string(post->body, "text", post->text);
    json_add_bool(post->body, "mrkdwn", false);
    /* A preview would fetch whatever address the model wrote. */
    json_add_bool(post->body, "unfurl_links", false);
    json_add_bool(post->body, "unfurl_media", false);
}

static bool says_ok(const cJSON *parsed, struct bytes body)
{
    return cJSON_IsTrue(json_member(parsed, "ok")) || bytes_equal(body, bytes_of("ok"));
}

static const struct fault slack_faults[] = {
    {"action_prohibited", "an administrator forbids it", FAULT_FINAL},
    {"channel_is_archived", "the channel is archived", FAULT_FINAL},
    {"channel_not_found", "the channel is unknown", FAULT_FINAL},
    {"invalid_auth", "the token is wrong", FAULT_FINAL},
    {"invalid_payload", "the message is malformed", FAULT_FINAL},
    {"invalid_token", "the webhook is wrong", FAULT_FINAL},
    {"is_archived", "the channel is archived", FAULT_FINAL},
    {"missing_scope", "the token lacks chat:write", FAULT_FINAL},
    {"no_service", "the webhook is disabled or gone", FAULT_FINAL},
    {"not_in_channel", "the bot must be invited to the channel", FAULT_FINAL},
    {"ratelimited", "too many messages", FAULT_RATE},
    {"token_revoked", "the token was revoked", FAULT_FINAL},
    {0},
};

static void telegram_compose(struct post *post)
{
    buffer_printf(&post->url, "/bot%s/sendMessage", post->chat->token);
    json_add_string(post->body, "chat_id", post->chat->id);
    json_add_string(post->body, "text", post->text);
    json_add_bool(post->body, "disable_web_page_preview", true);
}

static const struct fault telegram_faults[] = {
    {"400", "the request was refused; check the chat's `id`", FAULT_FINAL},
    {"401", "the token is wrong", FAULT_FINAL},
    {"403", "the bot is blocked or not in the chat", FAULT_FINAL},
    {"429", "too many messages", FAULT_RATE},
    {0},
};

static void discord_compose(struct post *post)
{
    enum {
        SUPPRESS_EMBEDS = 1 << 2,
    };
    if (post->chat->webhook) {
        /* Otherwise a message that was not saved is not reported. */
        add_query(post, "wait", "true");
    } else {
        buffer_printf(&post->url, "/api/v10/channels/%s/messages", post->chat->id);
        add_header(post, "Authorization: Bot ", post->chat->token);
        json_add_string(post->body, "nonce", post->nonce);
        json_add_bool(post->body, "enforce_nonce", true);
    }
    add_header(post, "User-Agent: ", "DiscordBot (subtx, " SUBTX_VERSION ")");
    json_add_string(post->body, "content", post->text);
    json_add_integer(post->body, "flags", SUPPRESS_EMBEDS);
    json_add_printed(post->body, "allowed_mentions", bytes_of("{\"parse\":[]}"));
}

static bool discord_confirms(const cJSON *parsed, struct bytes body)
{
    return json_member(parsed, "id") || body.size == 0;
}

static const struct fault discord_faults[] = {
    {"10015", "the webhook is unknown; remove it from the config", FAULT_FINAL},
    {"50027", "the webhook's token is wrong", FAULT_FINAL},
    {"50035", "the message is malformed", FAULT_FINAL},
    {0},
};

static void weixin_add_headers(struct post *post)
{
    char number[16];
    char encoded[sodium_base64_ENCODED_LEN(sizeof number, sodium_base64_VARIANT_ORIGINAL)];
    snprintf(number, sizeof number, "%" PRIu32, randombytes_random());
    sodium_bin2base64(encoded, sizeof encoded, (const unsigned char *)number, strlen(number),
                      sodium_base64_VARIANT_ORIGINAL);
    add_header(post, "X-WECHAT-UIN: ", encoded);
    add_header(post, "Authorization: Bearer ", post->chat->token);
    add_header(post, "AuthorizationType: ", "ilink_bot_token");
    add_header(post, "iLink-App-Id: ", "bot");

    unsigned long version = 0; /* major, minor and patch, a byte each */
    const char *rest = SUBTX_VERSION;
    for (int i = 0; i < 3; i++) {
        char *end = NULL;
        version = version << 8 | strtoul(rest, &end, 10);
        rest = end + (*end == '.');
    }
    snprintf(number, sizeof number, "%lu", version);
    add_header(post, "iLink-App-ClientVersion: ", number);
}

static void weixin_compose(struct post *post)
{
    enum {
        ITEM_TEXT = 1,
        FROM_BOT = 2,
        FINISHED = 2,
    };
    buffer_append_text(&post->url, "/ilink/bot/sendmessage");
    weixin_add_headers(post);
    cJSON *message = json_add_object(post->body, "msg");
    json_add_string(message, "from_user_id", "");
    json_add_string(message, "to_user_id", post->chat->id);
    json_add_string(message, "client_id", post->nonce);
    json_add_integer(message, "message_type", FROM_BOT);
    json_add_integer(message, "message_state", FINISHED);
    json_add_string(message, "context_token", post->chat->context_token);
    cJSON *item = json_add_object(json_add_array(message, "item_list"), NULL);
    json_add_integer(item, "type", ITEM_TEXT);
    json_add_string(json_add_object(item, "text_item"), "text", post->text);
    cJSON *info = json_add_object(post->body, "base_info");
    json_add_string(info, "channel_version", SUBTX_VERSION);
    json_add_string(info, "bot_agent", "subtx");
}

static bool weixin_confirms(const cJSON *parsed, struct bytes body)
{
    return cJSON_IsObject(parsed) || body.size == 0;
}

static const struct fault weixin_faults[] = {
    {"-2", "`context_token` has expired, or there were too many messages", FAULT_PASSING},
    {"-14", "the login has expired; renew `token`", FAULT_FINAL},
    {0},
};

static const struct channel channels[] = {
    {
        .name = "feishu",
        .by_webhook = {"webhook"},
        .by_id = {"id", "app_id", "app_secret"},
        .signs = true,
        .base_url = "https://open.feishu.cn",
        .limit = 9000, /* the body may have 20 KB, and JSON can double the text */
        .markup = MARKUP_TAGS,
        .pause_ms = 200,
        .compose = feishu_compose,
        .log_in = feishu_log_in,
        .token_key = "tenant_access_token",
        .code_keys = {"code", "StatusCode"},
        .confirms = feishu_confirms,
        .faults = feishu_faults,
    },
    {
        .name = "dingtalk",
        .by_webhook = {"webhook"},
        .signs = true,
        .limit = 9000, /* likewise */
        .markup = MARKUP_MENTIONS,
        .pause_ms = 200,
        .compose = dingtalk_compose,
        .code_keys = {"errcode"},
        .confirms = has_errcode,
        .faults = dingtalk_faults,
    },
    {
        .name = "wecom",
        .by_webhook = {"webhook"},
        .limit = 2048,
        .markup = MARKUP_MENTIONS | MARKUP_TAGS,
        .pause_ms = 200,
        .compose = wecom_compose,
        .code_keys = {"errcode"},
        .confirms = has_errcode,
        .faults = wecom_faults,
    },
    {
        .name = "slack",
        .by_webhook = {"webhook"},
        .by_id = {"id", "token"},
        .base_url = "https://slack.com",
        .limit = 4000,
        .counts_utf16 = true,
        .markup = MARKUP_MENTIONS | MARKUP_ENTITIES,
        .pause_ms = 1000,
        .compose = slack_compose,
        .code_keys = {"error"},
        .confirms = says_ok,
        .faults = slack_faults,
    },
    {
        .name = "telegram",
        .by_id = {"id", "token"},
        .base_url = "https://api.telegram.org",
        .limit = 4096,
        .counts_utf16 = true,
        .markup = MARKUP_MENTIONS,
        .pause_ms = 1000,
        .compose = telegram_compose,
        .code_keys = {"error_code"},
        .confirms = says_ok,
        .faults = telegram_faults,
    },
    {
        .name = "discord",
        .by_webhook = {"webhook"},
        .by_id = {"id", "token"},
        .base_url = "https://discord.com",
        .limit = 2000,
        .counts_utf16 = true,
        .markup = MARKUP_MENTIONS | MARKUP_MARKDOWN,
        .pause_ms = 400,
        .compose = discord_compose,
        .code_keys = {"code"},
        .confirms = discord_confirms,
        .faults = discord_faults,
    },
    {
        .name = "weixin",
        .by_id = {"id", "token", "context_token"},
        .base_url = "https://ilinkai.weixin.qq.com",
        .limit = 4000,
        .counts_utf16 = true,
        .markup = MARKUP_MENTIONS | MARKUP_TAGS,
        .pause_ms = 1000,
        .compose = weixin_compose,
        .code_keys = {"errcode", "ret"},
        .confirms = weixin_confirms,
        .faults = weixin_faults,
    },
};

enum subtx_status channel_find(const char *name, const struct channel **channel,
                               struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(channels); i++) {
        if (strcmp(channels[i].name, name) == 0) {
            *channel = &channels[i];
            return SUBTX_OK;
        }
        buffer_printf(&names, "%s%s", i > 0 ? ", " : "", channels[i].name);
    }
    return error_set(err, SUBTX_INVALID, "invalid_argument", "`channel` must be one of %s, not %s",
                     buffer_text(&names), name);
}
