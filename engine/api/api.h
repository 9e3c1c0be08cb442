/* api.h: the verbs that have a route. They know nothing of sockets or of who may call. */
#ifndef ENGINE_API_API_H
#define ENGINE_API_API_H

#include "engine/scheduler/scheduler.h"

enum api_status {
    API_OK = 200,
    API_CREATED = 201,
    API_BAD_REQUEST = 400,
    API_UNAUTHORIZED = 401,
    API_FORBIDDEN = 403,
    API_NOT_FOUND = 404,
    API_CONFLICT = 409,
    API_TOO_LARGE = 413,
    API_FAILED = 500,
};

struct api_reply {
    enum api_status status; /* 0 until there is one */
    cJSON *value;
    /* Called when a reply that api_handle() left for later is there. */
    void (*ready)(struct api_reply *reply);
};

/* Fills `reply` now, or leaves its status 0: then it must live until its `ready` is called. */
void api_handle(struct scheduler *scheduler, const char *method, const char *path,
                struct bytes body, struct api_reply *reply);

/* Replaces the reply with {"error":"…"}. */
void api_refuse(struct api_reply *reply, enum api_status status, const char *message);

#endif
