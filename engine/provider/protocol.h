/* protocol.h: what tells one wire protocol from another. Nothing here touches the network. */
#ifndef ENGINE_PROVIDER_PROTOCOL_H
#define ENGINE_PROVIDER_PROTOCOL_H

#include "engine/provider/reply.h"

/* What stays the same in every request. Only `model` is required. */
struct request_settings {
    const char *model;
    const char *effort;
    int64_t max_output_tokens;
    const char *max_output_field;
    bool omits_stream_options;
    bool nests_effort; /* OpenRouter takes it in the Responses form on Chat Completions */
};

/* A header that is sent when its environment variable is set. */
struct variable_header {
    const char *variable;
    const char *prefix;
};

/* How a vendor's official SDK finds its server and proves who is calling. */
struct vendor {
    const char *default_url;
    const char *domain; /* its own servers are here or under it */
    const char *url_variable;
    struct variable_header key;
    struct variable_header token; /* optional: serves instead of the key */
    struct variable_header extras[2];
    const char *fixed_header; /* optional */
};

struct protocol {
    const char *name;
    const struct vendor *vendor;
    const char *path;
    const char *efforts; /* separated by ", " */
    const char *max_output_field;
    int64_t default_max_output_tokens; /* 0 leaves it to the server */

    /* The members of a request other than the model, the stream flag and the output limit. */
    void (*fill_request)(cJSON *request, const struct request_settings *settings,
                         const struct subtx_prompt *prompt);
    void (*read_event)(struct reply *reply, const cJSON *event);
    /* A whole reply in one document, from a server that ignored the stream flag. */
    void (*read_document)(struct reply *reply, const cJSON *document);
    /* See native.h. */
    void (*fill_native)(cJSON *native, const struct reply *reply);
    const char *last_event; /* optional: data that is not JSON, and ends the turn */
};

extern const struct vendor vendor_openai;

/* Appends the body of a request. */
void protocol_print_request(const struct protocol *protocol,
                            const struct request_settings *settings,
                            const struct subtx_prompt *prompt, struct buffer *out);

/* For the protocols themselves. */

/* Adds `{"role":ROLE}`, or `{"type":TYPE}`, to an array and returns it. */
cJSON *add_message(cJSON *array, const char *role);
cJSON *add_typed(cJSON *array, const char *type);
void add_tool_members(cJSON *object, const struct subtx_tool *tool, const char *schema_key);

#endif
