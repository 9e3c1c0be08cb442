/*
 * jobs.h: the server's workers, and the calls that wait for them.
 *
 * A job is one worker. Its calls are served in the order in which they came, so a parent may send
 * several for one open transaction at once. A call that outlasts the server's wait gets the
 * job's id as its reply; its work goes on, and ends in a notification.
 */
#ifndef ENGINE_MCP_JOBS_H
#define ENGINE_MCP_JOBS_H

#include "engine/mcp/replies.h"

#include <poll.h>

enum {
    JOBS_LIMIT = 128,
};

/* Set the first two fields and zero the rest. */
struct jobs {
    const struct mcp_settings *settings;
    struct replies *replies;
    struct job *first;
};

/* Rolls back all unfinished work, and waits for that. Replies to nobody. */
void jobs_release(struct jobs *jobs);

/*
 * Whether the call is for a job: its tool needs a worker, or it waits for or stops a job that is no
 * background run. The arguments must have been checked.
 */
bool jobs_serve(const struct jobs *jobs, const struct verb *tool, const cJSON *arguments);
/* Takes the call, unless it fails. */
MUST_CHECK enum subtx_status jobs_start(struct jobs *jobs, struct mcp_call *call,
                                        const struct verb *tool, const cJSON *arguments,
                                        struct subtx_error *err);
/* Forgets the call, if it is here, and takes back its unfinished work. */
void jobs_cancel(struct jobs *jobs, const struct mcp_call *call);

/* Fills at most JOBS_LIMIT entries, returns their number, and lowers `*deadline_ms` if need be. */
size_t jobs_watch(const struct jobs *jobs, struct pollfd *fds, int64_t *deadline_ms);
/* Acts on what workers have said and on deadlines. */
void jobs_advance(struct jobs *jobs);

enum jobs_policy {
    JOBS_FINISH_BRIEF, /* calls that run neither a model nor a command may still complete */
    JOBS_STOP_ALL,
};

/* Asks workers to roll back and end. Repeat it after each advance, until no job is left. */
void jobs_wind_down(struct jobs *jobs, enum jobs_policy policy);

enum job_role {
    JOB_NONE,
    JOB_RUN,
    JOB_UNLISTED, /* not among the background runs */
};

/* What the live job with this whole id is. */
enum job_role jobs_role(const struct jobs *jobs, const char *id);
/* Whether a run has opened this transaction, and its notification has yet to come. */
bool jobs_owe_notification(const struct jobs *jobs, const char *transaction);

#endif
