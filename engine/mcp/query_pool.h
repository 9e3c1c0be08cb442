/*
 * query_pool.h: running each verb that needs no transaction in a forked process.
 *
 * Any of them can wait for a lock or read a great deal, and a damaged store can end a process with
 * a fault. The server must outlive all of that, and keep reading its input meanwhile.
 */
#ifndef ENGINE_MCP_QUERY_POOL_H
#define ENGINE_MCP_QUERY_POOL_H

#include "engine/mcp/jobs.h"

enum {
    QUERY_POOL_LIMIT = 256,
};

/* Set the first field and zero the rest. */
struct query_pool {
    const struct jobs *jobs;
    struct forked_query *first;
};

/* Kills what is left, which the store's own crash safety makes harmless. Replies to nobody. */
void query_pool_release(struct query_pool *pool);

/* Takes the call, unless it fails. The arguments must have been checked. */
MUST_CHECK enum subtx_status query_pool_start(struct query_pool *pool, struct mcp_call *call,
                                              const struct verb *tool, const cJSON *arguments,
                                              struct subtx_error *err);
/* Forgets the call, if it is here. One that changes something is left to finish. */
void query_pool_cancel(struct query_pool *pool, const struct mcp_call *call);
/* Replies to every task_wait for a run that is not the server's own, and so may never end. */
void query_pool_end_waits(struct query_pool *pool);

/* As their namesakes in jobs.h. Advance the jobs first. */
size_t query_pool_watch(const struct query_pool *pool, struct pollfd *fds, int64_t *deadline_ms);
void query_pool_advance(struct query_pool *pool);

#endif
