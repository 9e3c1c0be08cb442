/* futility.h: telling when a child's further steps cannot make a failed verify pass. */
#ifndef ENGINE_REQUEST_FUTILITY_H
#define ENGINE_REQUEST_FUTILITY_H

#include "engine/request/shell.h"
#include "journal/interface/transaction.h"

/* Of one child. Zero at its start. */
struct futility {
    bool failed;
    struct savepoint failed_at; /* the last time */
};

/*
 * Call it after each failed verify, whose error is `err`. True if the shell could not start the
 * program, which is no script that the child may write, or if nothing has changed since the last
 * failure. Then `err` gains the cause and the cure.
 */
bool verify_is_futile(struct futility *futility, const struct shell *shell,
                      struct subtx_error *err);

#endif
