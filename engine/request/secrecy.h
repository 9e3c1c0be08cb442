/* secrecy.h: the guard that a request's transaction gets, and what its commands may not print. */
#ifndef ENGINE_REQUEST_SECRECY_H
#define ENGINE_REQUEST_SECRECY_H

#include "engine/request/work.h"
#include "engine/secrets/redactor.h"

/* Sets the options that decide the guard. They borrow from the request. */
void secrecy_configure(const struct request *request, struct subtx_transaction_options *options);

/* Puts a redo of a model's work, which has begun, under the guard that the work had. */
MUST_CHECK enum subtx_status secrecy_inherit(struct work *work, struct subtx_error *err);

/* One command's output on its way to `hooks.output`, and to the account. Zero but for `work`. */
struct blanking {
    struct work *work;
    struct redactor redactor;
    struct buffer pending[2]; /* of descriptors 1 and 2 */
};

void blanking_release(struct blanking *blanking);
/*
 * Learns what the request lets through, and refuses a command that holds a blanked value. Reroutes
 * the command's streams if the front stores them.
 */
MUST_CHECK enum subtx_status blanking_start(struct blanking *blanking,
                                            struct confined_command *command,
                                            struct subtx_error *err);
/* Passes on what is pending, and appends the blanked `transcript` to `output`. */
void blanking_finish(struct blanking *blanking, struct bytes transcript, struct buffer *output);

#endif
