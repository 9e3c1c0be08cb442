/* loop.h: the bounded loop. Request a turn, make its calls in order, repeat until it has none. */
#ifndef ENGINE_AGENT_LOOP_H
#define ENGINE_AGENT_LOOP_H

#include "engine/agent/child.h"

/* What is left of a conversation that has grown too long for the model. */
struct remains {
    const struct subtx_task *task;
    struct list earlier_tasks; /* instructions, oldest first */
    struct list messages;      /* from the inbox, during this task */
    const char *last_words;    /* may be NULL */
    size_t size;               /* of the conversation, in bytes */
};

/* Gives the text that a fresh conversation starts from. What the child has read is gone by then. */
struct restart {
    enum subtx_status (*write)(void *context, const struct remains *remains, struct buffer *text,
                               struct subtx_error *err);
    void *context;
};

/*
 * As subtx_child_run(), but `budget` takes the place of the task's time and token caps. Unless
 * `restart` is NULL, the child goes on after the provider's error "context_full".
 */
const struct subtx_result *loop_until_done(struct subtx_child *child, const struct subtx_task *task,
                                           struct budget *budget, const struct restart *restart);

#endif
