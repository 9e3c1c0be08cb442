#include "engine/chat/chats.h"

#include "engine/http/http.h"
#include "engine/text/space.h"

#include <inttypes.h>
#include <string.h>

static const struct setting {
    const char *key;
    size_t offset;
    bool is_url;
} settings[] = {
    {"webhook", offsetof(struct chat, webhook), true},
    {"secret", offsetof(struct chat, secret), false},
    {"id", offsetof(struct chat, id), false},
    {"token", offsetof(struct chat, token), false},
    {"app_id", offsetof(struct chat, app_id), false},
    {"app_secret", offsetof(struct chat, app_secret), false},
    {"context_token", offsetof(struct chat, context_token), false},
    {"base_url", offsetof(struct chat, base_url), true},
};

#define invalid(err, ...) error_set(err, SUBTX_INVALID, "bad_config", __VA_ARGS__)

static const char **field_of(struct chat *chat, const char *key)
{
    size_t i = 0;
    while (strcmp(settings[i].key, key) != 0)
        i++;
    return (const char **)(void *)((char *)chat + settings[i].offset);
}

static bool lists(const char *const *keys, const char *key)
{
    while (*keys && strcmp(*keys, key) != 0)
        keys++;
    return *keys != NULL;
}

static bool takes(const struct channel *channel, const char *key)
{
    return lists(channel->by_webhook, key) || lists(channel->by_id, key) ||
           (channel->signs && strcmp(key, "secret") == 0) ||
           (channel->base_url && strcmp(key, "base_url") == 0);
}

enum subtx_status chats_read_id(const cJSON *object, const char *key, struct arena *arena,
                                const char **id, struct subtx_error *err)
{
    const char *text = NULL;
    int64_t number = 0;
    if (!cJSON_IsNumber(json_member(object, key)))
        TRY(json_get_string(object, key, JSON_OPTIONAL, &text, err));
    else if (json_get_integer(object, key, JSON_REQUIRED, INT64_MIN, INT64_MAX, &number, err))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "`%s` loses digits as a number; put it in quotes", key);
    else
        *id = arena_format(arena, "%" PRId64, number);
    if (text)
        *id = arena_text(arena, text);
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status read_setting(const cJSON *object, const struct setting *setting,
                                      struct arena *arena, struct chat *chat,
                                      struct subtx_error *err)
{
    const char *given = NULL;
    TRY(chats_read_id(object, setting->key, arena, &given, err));
    if (!given)
        return SUBTX_OK;
    struct bytes kept = text_trim(bytes_of(given));
    if (strcmp(setting->key, "base_url") == 0 && kept.size > 0 && kept.data[kept.size - 1] == '/')
        kept.size--;
    const char *value = arena_bytes(arena, kept);
    if (!value)
        return error_memory(err);
    if (!*value || !http_is_header_text(value) || strchr(value, ' '))
        return invalid(err, "`%s` must be printable ASCII without spaces, and not empty",
                       setting->key);
    if (setting->is_url && !bytes_start_with(kept, bytes_of("https://")) &&
        !bytes_start_with(kept, bytes_of("http://")))
        return invalid(err, "`%s` must start with https:// or http://", setting->key);
    *field_of(chat, setting->key) = value;
    return SUBTX_OK;
}

/* `also` is a further member to allow, or NULL. */
static enum subtx_status read_settings(const struct channel *channel, const cJSON *object,
                                       const char *also, struct arena *arena, struct chat *chat,
                                       struct subtx_error *err)
{
    const char *known[COUNT_OF(settings) + 2] = {0};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (takes(channel, settings[i].key))
            known[count++] = settings[i].key;
    known[count] = also;
    TRY(json_check_fields(object, known, err));
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        TRY(read_setting(object, &settings[i], arena, chat, err));
    return SUBTX_OK;
}

static enum subtx_status read_chat(const struct channel *channel, const cJSON *object,
                                   struct arena *arena, struct chat *chat, struct subtx_error *err)
{
    TRY(read_settings(channel, object, NULL, arena, chat, err));
    if (chat->webhook)
        return SUBTX_OK;
    if (!chat->id && channel->by_webhook[0])
        return invalid(err, "it needs a `webhook`%s", channel->by_id[0] ? " or an `id`" : "");
    for (const char *const *key = channel->by_id; *key; key++)
        if (!*field_of(chat, *key))
            return invalid(err, "it needs `%s`", *key);
    return SUBTX_OK;
}

/* Says where in the section a mistake is. */
static enum subtx_status locate(enum subtx_status status, const struct channel *channel,
                                const char *chat, struct subtx_error *err)
{
    if (status != SUBTX_INVALID)
        return status;
    return invalid(err, "channels.%s%s%s: %s", channel->name, chat ? ".chats." : "",
                   chat ? chat : "", err->message);
}

static enum subtx_status read_channel(const struct channel *channel, const cJSON *object,
                                      const char *wanted, struct arena *arena, struct list *chats,
                                      struct subtx_error *err)
{
    struct chat shared = {.base_url = channel->base_url};
    const cJSON *members = NULL;
    TRY(locate(read_settings(channel, object, "chats", arena, &shared, err), channel, NULL, err));
    TRY(locate(json_get_object(object, "chats", JSON_REQUIRED, &members, err), channel, NULL, err));
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, members) {
        struct chat *chat = arena_alloc(arena, sizeof *chat);
        if (!chat)
            return error_memory(err);
        *chat = shared;
        chat->name = member->string;
        TRY(locate(read_chat(channel, member, arena, chat, err), channel, chat->name, err));
        if (!wanted || strcmp(wanted, chat->name) == 0 ||
            (chat->id && strcmp(wanted, chat->id) == 0))
            list_add(chats, arena, chat);
    }
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status chats_check(const struct config *config, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    const cJSON *section = config_section(config, "channels");
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, section) {
        const struct channel *channel = NULL;
        struct list chats = {0};
        TRY(config_blame(config, channel_find(member->string, &channel, err), err));
        TRY(config_blame(config, read_channel(channel, member, NULL, &arena, &chats, err), err));
    }
    return SUBTX_OK;
}

enum subtx_status chats_find(const struct config *config, const struct channel *channel,
                             const char *wanted, struct arena *arena, struct list *chats,
                             struct subtx_error *err)
{
    const cJSON *object = json_member(config_section(config, "channels"), channel->name);
    if (object)
        TRY(config_blame(config, read_channel(channel, object, wanted, arena, chats, err), err));
    if (chats->count == 0)
        return error_set(err, SUBTX_NOT_FOUND, "unknown_chat",
                         "no %s chat%s%s is known; add it under channels.%s.chats in %s",
                         channel->name, wanted ? " " : "", wanted ? wanted : "", channel->name,
                         config->path ? config->path : "config.json");
    return SUBTX_OK;
}
