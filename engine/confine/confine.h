/*
 * confine.h: running a command so that it reaches only what its policy allows.
 *
 * It is given the project as a view, and nothing here looks at what it wrote. What it may reach is
 * decided as plain data (policy.h, reach.h); bubblewrap.h enforces that on an overlay, and
 * fence.h in a mirror.
 */
#ifndef ENGINE_CONFINE_CONFINE_H
#define ENGINE_CONFINE_CONFINE_H

#include "engine/confine/process/command.h"
#include "journal/base/error.h"

struct confinement;

struct confine_choice {
    enum view_kind kind;
    struct subtx_error no_overlay; /* why `auto` passed over it; SUBTX_OK if it did not */
};

/* "overlay" or "mirror". */
const char *confine_name(enum view_kind kind);
/* For a value of --sandbox, or NULL. */
enum sandbox_wish confine_wish(const char *name);

/*
 * Tries which sandbox can run over the project at the absolute path `root`. It needs no store and
 * leaves nothing behind. If none can, the status is SUBTX_UNSUPPORTED, with code "no_sandbox" and a
 * message that gives each cause and cure.
 */
MUST_CHECK enum subtx_status confine_probe(const char *root, enum sandbox_wish wish,
                                           struct confine_choice *choice, struct subtx_error *err);
/* The same, after refusing what cannot be exposed or shared. */
MUST_CHECK enum subtx_status confine_check(const struct policy *policy, struct subtx_error *err);

/*
 * After the overlay gave `status`, with its cause in `err`: whether the mirror is to be taken
 * instead. If that would be but cannot run either, its cause is added.
 */
bool confine_falls_back(enum sandbox_wish wish, enum subtx_status status, struct subtx_error *err);

/* For one transaction's commands. It borrows the transaction. */
MUST_CHECK enum subtx_status confine_open(struct subtx_transaction *transaction,
                                          enum view_kind kind, struct confinement **confinement,
                                          struct subtx_error *err);
void confine_close(struct confinement *confinement);
DEFINE_CLEANUP(struct confinement, confine_close)

/* A folder in memory that lasts as long, and in which an overlay may have its layers. */
struct folder_handle confine_memory(const struct confinement *confinement);

/*
 * Returns when all that the command started has ended. The transaction and the view supply the
 * policy's fields from `absent` on, and its root and store.
 *
 * SUBTX_OK whatever the exit code; SUBTX_TIMEOUT or SUBTX_CANCELLED if the command was stopped,
 * and the result is filled then too. SUBTX_UNSUPPORTED ("no_sandbox") if it could not start.
 */
MUST_CHECK enum subtx_status confine_run(struct confinement *confinement,
                                         struct confined_command command,
                                         struct command_result *result, struct subtx_error *err);
/* The latest command's changes have been dropped, and so what it staged for git goes too. */
void confine_take_back(struct confinement *confinement);

#endif
