/*
 * error.h: filling a subtx_error.
 *
 * Each error_* macro is an expression whose value is the status, so a failure is one `return`.
 * They are macros so that the compiler and the analyser can see that the value is not SUBTX_OK.
 */
#ifndef JOURNAL_BASE_ERROR_H
#define JOURNAL_BASE_ERROR_H

#include "journal/base/cleanup.h"

#include <subtx/journal.h>

/* Returns from the calling function unless `call` succeeds. */
#define TRY(call)                               \
    do {                                        \
        enum subtx_status try_status_ = (call); \
        if (try_status_ != SUBTX_OK)            \
            return try_status_;                 \
    } while (0)

/* `code` is the stable name that JSON shows. The message names the cause and the cure. */
#define error_set(err, status, code, ...) \
    (error_fill(err, status, code, NULL, __VA_ARGS__), (enum subtx_status)(status))
#define error_path(err, status, code, path, ...) \
    (error_fill(err, status, code, path, __VA_ARGS__), (enum subtx_status)(status))
/* "cannot OPERATION PATH: CAUSE", from a negative errno value. */
#define error_io(err, rc, operation, path) \
    (error_fill_io(err, rc, operation, path), (enum subtx_status)SUBTX_IO)
/* The same for a failed sync, with code "sync_failed": what was written can no longer be trusted.
 */
#define error_sync(err, rc, path) (error_fill_sync(err, rc, path), (enum subtx_status)SUBTX_IO)
#define error_memory(err) (error_fill_memory(err), (enum subtx_status)SUBTX_IO)

/*
 * What a front may want to tell apart within one code, in order to name its own cure: the journal's
 * messages name no flag or command. Some concern a transaction, whose id is then in the error.
 */
enum condition {
    CONDITION_NONE,
    CONDITION_NOT_IN_HISTORY,
    CONDITION_NOT_ENDED,
    CONDITION_ROLLED_BACK,       /* so it can be redone */
    CONDITION_PARTLY_BACK,       /* so it can be redone once the rest has gone back */
    CONDITION_EDITED_SINCE,      /* so it cannot be undone or redone */
    CONDITION_CHANGED_MEANWHILE, /* so it cannot commit */
    CONDITION_HOLDER_OPEN,
    CONDITION_HOLDER_DEAD,
    CONDITION_PATHS_HELD,
    CONDITION_COMMIT_IN_DOUBT,
    CONDITION_OTHER_ROOT,
    CONDITION_STORE_IN_PROJECT,
    CONDITION_STORE_DAMAGED,
    CONDITION_STORE_SUSPECT,
    CONDITION_NOT_CRASHED, /* so it can be redone if it was rolled back */
    CONDITION_WAITING,
    CONDITION_INFERRED, /* so its undo must be told what to do with those steps */
};

/* As error_path(). `path` and the id `transaction` may be NULL. */
#define error_condition(err, status, code, path, condition, transaction, ...)                   \
    (error_fill(err, status, code, path, __VA_ARGS__), error_mark(err, condition, transaction), \
     (enum subtx_status)(status))

void error_mark(struct subtx_error *err, enum condition condition, const char *transaction);
/* The arguments may point into `err` itself, to wrap an earlier message. `path` may be NULL. */
PRINTF_LIKE(5, 6)
void error_fill(struct subtx_error *err, enum subtx_status status, const char *code,
                const char *path, const char *format, ...);
void error_fill_io(struct subtx_error *err, int rc, const char *operation, const char *path);
void error_fill_sync(struct subtx_error *err, int rc, const char *path);
void error_fill_memory(struct subtx_error *err);

/*
 * Copies a caller's struct that starts with a `size` field into ours, zeroing what the caller's
 * lacks. NULL gives all defaults. A newer caller that sets a field we lack is refused.
 */
MUST_CHECK enum subtx_status options_copy(const void *given, void *options, size_t size,
                                          struct subtx_error *err);

#endif
