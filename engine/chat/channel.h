/*
 * channel.h: what tells one chat service from another. delivery.h sends through these descriptions.
 *
 * A service's own words never reach a record or a log, since they may quote the address or the
 * token. Its response is reduced to a code, which the description explains.
 */
#ifndef ENGINE_CHAT_CHANNEL_H
#define ENGINE_CHAT_CHANNEL_H

#include "engine/json/print.h"

/* One place that gets messages: a webhook, or else an id with the means to write to it. */
struct chat {
    const char *name;
    const char *webhook;
    const char *secret; /* signs messages to the webhook */
    const char *id;
    const char *token;
    const char *app_id; /* with `app_secret`, what a token is asked for with */
    const char *app_secret;
    const char *context_token;
    const char *base_url;
};

/* One HTTP request, for a channel to fill. */
struct post {
    const struct chat *chat;
    const char *text;
    const char *nonce; /* the same in each try, so that the service can drop a repeat */
    int64_t now_ms;

    struct buffer url; /* starts as the webhook, else as the base URL */
    cJSON *body;       /* an object */
    struct arena arena;
    struct list headers;
};

void post_release(struct post *post);

enum fault_kind {
    FAULT_FINAL,
    FAULT_PASSING,
    FAULT_RATE,
};

struct fault {
    const char *code; /* a number in decimal, or the service's word */
    const char *meaning;
    enum fault_kind kind;
};

/* What must be done to a model's text for it to stay text. */
enum markup {
    MARKUP_MENTIONS = 1 << 0, /* part `@` from the name after it */
    MARKUP_TAGS = 1 << 1,     /* likewise `<` from a tag, and `]` from a link */
    MARKUP_ENTITIES = 1 << 2, /* write &, < and > as HTML does */
    MARKUP_MARKDOWN = 1 << 3, /* put `\` before punctuation that formats */
};

struct channel {
    const char *name;
    /* The settings that a chat needs, up to a NULL; with none, that form is not offered. */
    const char *by_webhook[2];
    const char *by_id[4];
    bool signs;
    const char *base_url;

    size_t limit; /* of one message, in bytes unless `counts_utf16` */
    bool counts_utf16;
    unsigned markup;
    int64_t pause_ms; /* between two messages to one chat */

    void (*compose)(struct post *post);
    /* Optional: asks for the token of a chat that has an `app_id`. */
    void (*log_in)(struct post *post);
    const char *token_key; /* in the response to that */

    /* Members of a response that hold a code; 0 is success. */
    const char *code_keys[3];
    /* Success, as a member that must be there. Without it, a proxy's page could pass for one. */
    bool (*confirms)(const cJSON *parsed, struct bytes body);
    const struct fault *faults; /* up to one without a code */
};

/* SUBTX_INVALID, naming those that there are, if `name` is none. */
MUST_CHECK enum subtx_status channel_find(const char *name, const struct channel **channel,
                                          struct subtx_error *err);

#endif
