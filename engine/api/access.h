/* access.h: who may call the server. */
#ifndef ENGINE_API_ACCESS_H
#define ENGINE_API_ACCESS_H

#include "engine/api/api.h"
#include "engine/verbs/common/verb.h"
#include "journal/base/hash.h"

/* Zero asks for a token that nobody has. Only its hash is kept. */
struct access_policy {
    bool is_open; /* no token; instead, nothing that a web page of another site could send */
    struct hash token;
};

/* White space around the token is dropped. `origin` names it in errors. */
MUST_CHECK enum subtx_status access_set_token(struct access_policy *policy, const char *token,
                                              const char *origin, struct subtx_error *err);
/* Takes the token from the file `token` in the schedules's folder, making it at first use. */
MUST_CHECK enum subtx_status access_load_token(struct access_policy *policy,
                                               const struct schedules *schedules,
                                               struct buffer *path, struct subtx_error *err);

/* A request's headers; NULL for one that is absent. */
struct credentials {
    const char *authorization;
    const char *host;
    const char *origin;
};

/* Fills `reply` with a refusal unless the request may go on. */
void access_check(const struct access_policy *policy, const struct credentials *credentials,
                  struct api_reply *reply);

#endif
