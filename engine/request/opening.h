/* opening.h: a request's way from its refusals to an open transaction. */
#ifndef ENGINE_REQUEST_OPENING_H
#define ENGINE_REQUEST_OPENING_H

#include "engine/request/work.h"

/* The refusals that need neither the store nor the provider. Running checks these too. */
MUST_CHECK enum subtx_status request_check(const struct request *request, struct subtx_error *err);

/* Opens the journal and recovers, which opening_begin() does too. */
MUST_CHECK enum subtx_status opening_recover(struct work *work, struct subtx_error *err);

/* Recovers, and begins. `work` has only its request and hooks. Release it even after a failure. */
MUST_CHECK enum subtx_status opening_begin(struct work *work, struct subtx_error *err);

/*
 * The same for the dead draft `id`, if it has to be verified before it lands; otherwise there is no
 * transaction afterwards. It recovers nothing.
 */
MUST_CHECK enum subtx_status opening_resume(struct work *work, const char *id,
                                            struct subtx_error *err);

#endif
