/*
 * reply.h: one model reply as it is put together, in terms that all the protocols share.
 *
 * Text is held as pieces (see json_parse_pieces) until the reply is whole. Nothing here returns an
 * error: the first failure is noted in the reply, and the decoder stops there.
 */
#ifndef ENGINE_PROVIDER_REPLY_H
#define ENGINE_PROVIDER_REPLY_H

#include "engine/json/print.h"

#include <subtx/engine.h>

enum {
    REPLY_MAX_BYTES = JSON_MAX_BYTES,
    REPLY_MAX_PARTS = 10000,
    /* For a count of tokens or an index that the server did not give. */
    UNKNOWN = -1,
};

enum part_kind {
    PART_TEXT,      /* what the model says */
    PART_CALL,      /* `text` holds the arguments */
    PART_REASONING, /* `text` goes back to the server in a member called `name` */
    PART_OPAQUE,    /* a block that goes back to the server, as `members` and any reasoning */
};

struct part {
    enum part_kind kind;
    int64_t index; /* the server's key for it */
    const char *id;
    const char *name;
    const char *text_key; /* of an opaque part that has text */
    struct buffer text;
    struct buffer signature;
    cJSON *members;   /* an object with what else to send back, or NULL */
    bool provisional; /* `text` stands only until more comes */
};

struct reply {
    struct arena arena;
    struct list parts;
    size_t kept_bytes;
    size_t announced_parts;

    /* As the server last gave them, or UNKNOWN. */
    int64_t input_tokens;
    int64_t output_tokens;
    int64_t total_tokens;
    /* Input that Anthropic counts apart. */
    int64_t cache_read_tokens;
    int64_t cache_write_tokens;

    enum subtx_stop stop;
    bool promises_calls; /* the reason for the stop was that there are calls */
    bool may_end;        /* the body may end here and the turn be whole */
    bool ended;          /* nothing that follows matters */

    const char *failure_code; /* NULL unless it failed */
    struct buffer failure;    /* may quote the server, so it may hold a key or any bytes */
    bool transient;           /* the failure is of a kind that passes */
    bool permanent;           /* it will not pass, whatever the HTTP status suggests */
    int64_t retry_after_ms;   /* or UNKNOWN */
};

struct reply reply_empty(void);
void reply_release(struct reply *reply);
void reply_clear_parts(struct reply *reply);

/* NULL after a failure. */
struct part *reply_add(struct reply *reply, enum part_kind kind, int64_t index);
/* The newest part of that kind and index, or NULL. */
struct part *reply_find(const struct reply *reply, enum part_kind kind, int64_t index);
/* Sets a part's id or name, unless it has one or `text` is NULL or empty. */
void reply_name(struct reply *reply, const char **field, const char *text);

/* These add to a part and count toward the limit. NULL adds nothing. */
void reply_append(struct reply *reply, struct buffer *buffer, const char *pieces);
/* A fragment of argument text, or whole arguments as an object. */
void reply_append_arguments(struct reply *reply, struct part *call, const cJSON *arguments);
void reply_keep_member(struct reply *reply, struct part *part, const cJSON *member);
/* Every member but those in the NULL-terminated `except`. */
void reply_keep_members(struct reply *reply, struct part *part, const cJSON *object,
                        const char *const *except);

/* Overwrites `*count` if `usage` has that member. */
void reply_count(int64_t *count, const cJSON *usage, const char *key);
/* A later reason never turns a stop that was not clean into one that is. */
void reply_stop(struct reply *reply, enum subtx_stop stop);
/*
 * Takes the server's word for how the turn ended, in any protocol's terms, since gateways pass them
 * on. One that is not known fails the reply. NULL or empty says nothing.
 */
void reply_end_as(struct reply *reply, const char *reason);

PRINTF_LIKE(3, 4) void reply_fail(struct reply *reply, const char *code, const char *format, ...);
/* Notes running out of memory or room as a failure, and returns whether there is any. */
bool reply_failed(struct reply *reply);

/* Whether `text`, which may be NULL, is in the NULL-terminated `list`. */
bool text_is_listed(const char *text, const char *const *list);

/* Appends pieces as valid UTF-8, with U+FFFD for NUL and for whatever is not a character. */
void pieces_append_text(struct buffer *out, const struct buffer *pieces);
/* The same, as a JSON string. */
void pieces_add(cJSON *parent, const char *key, const struct buffer *pieces);

#endif
