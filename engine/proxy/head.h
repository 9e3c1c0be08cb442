/*
 * head.h: the heads of HTTP/1 messages, as a proxy reads them and passes them on.
 *
 * What is passed on is written anew, and whatever two readers could frame differently is refused.
 */
#ifndef ENGINE_PROXY_HEAD_H
#define ENGINE_PROXY_HEAD_H

#include "engine/proxy/host.h"

/* It borrows the text that it was parsed from. */
struct request_head {
    bool is_tunnel;   /* CONNECT */
    struct host host; /* always with a port */
    struct bytes method;
    struct bytes path; /* with the query; it may be empty */
    struct bytes version;
    struct bytes fields;
    bool is_chunked;
    uint64_t body_bytes; /* otherwise */
};

/* `text` is a whole head. Gives NULL, or what is wrong with it, in words that quote nothing. */
const char *head_parse_request(struct bytes text, struct request_head *request);

/*
 * Appends the head for the next server, to which it is the connection's only request. For another
 * proxy, `login` is a Proxy-Authorization line or empty; for the host itself it is NULL.
 */
void head_forward_request(const struct request_head *request, const char *login,
                          struct buffer *out);

/* The status of a response, or 0 if it is none. */
int head_status(struct bytes text);

enum response_body {
    BODY_FOLLOWS,
    BODY_DROPPED,
};

/* Appends a final response's head, changed to say that the connection ends with it. */
void head_forward_response(struct bytes text, enum response_body body, struct buffer *out);

/* Reads the line that starts a chunk. */
bool head_parse_chunk(struct bytes line, uint64_t *size);

#endif
