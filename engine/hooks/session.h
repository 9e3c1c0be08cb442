/*
 * session.h: what is remembered of an agent's session from one event to the next: its turn, its
 * sub-agents and their prompts, and the projects in which it has worked.
 *
 * It is a file (state_files.h), since a session can work in several projects. One that cannot be
 * read counts as new, which costs no more than the name of a transaction.
 */
#ifndef ENGINE_HOOKS_SESSION_H
#define ENGINE_HOOKS_SESSION_H

#include "engine/hooks/event.h"
#include "engine/json/json.h"
#include "journal/interface/recorded.h"
#include "journal/records/lock.h"

struct session {
    struct arena *arena;
    const char *agent;
    const char *name; /* starts the key of all its work, and of no other's */
    const char *sub_agent;
    const char *first_folder; /* from which the agent may since have gone elsewhere */
    struct list roots;        /* oldest first */
    cJSON *state;
    int folder_fd;
    struct lock lock;
};

/* Who makes a call, and the transaction that it is a part of. */
struct actor {
    const char *session; /* its `name` */
    const char *sub_agent;
    struct recorded_work work;
    const char *task; /* more of the prompt than the description has; may be "" */
    bool is_renamed;  /* the event tells only now what that work should be called */
};

/* Keeps others out until it is closed, which is to be done even after a failure. */
MUST_CHECK enum subtx_status session_open(struct session *session, struct arena *arena,
                                          const char *agent, const struct hook_event *event,
                                          struct subtx_error *err);
/* Takes in the event, whose prompts must have been blanked. */
MUST_CHECK enum subtx_status session_follow(struct session *session, const struct hook_event *event,
                                            struct actor *actor, struct subtx_error *err);
void session_add_root(struct session *session, const char *root);
MUST_CHECK enum subtx_status session_save(struct session *session, struct subtx_error *err);
void session_close(struct session *session);

#endif
