/* task.h: one task of the board, as a record and as JSON. */
#ifndef ENGINE_BOARD_TASK_H
#define ENGINE_BOARD_TASK_H

#include "engine/json/value.h"
#include "journal/records/fields.h"

/* The values are stored. */
enum task_status {
    TASK_PENDING,
    TASK_IN_PROGRESS,
    TASK_COMPLETED,
    TASK_DELETED,
};

enum link_side {
    LINK_BLOCKS,
    LINK_BLOCKED_BY,
    LINK_SIDES,
};

/* No string is NULL, and all are an arena's. */
struct task {
    uint64_t id;
    const char *subject;
    const char *description;
    const char *active_form;
    const char *owner;    /* "" for none */
    const char *metadata; /* a JSON object */
    enum task_status status;
    uint64_t position;
    uint64_t created_ms;
    uint64_t updated_ms;
    struct list links[LINK_SIDES]; /* of uint64_t ids, in rising order */
};

const char *task_status_name(enum task_status status);

/* Both say whether that changed anything. Without memory the arena fails. */
bool task_link(struct task *task, enum link_side side, uint64_t other, struct arena *arena);
bool task_unlink(struct task *task, uint64_t other);

static inline uint64_t task_linked(const struct task *task, enum link_side side, size_t index)
{
    return *(const uint64_t *)task->links[side].items[index];
}

/* Takes over the members of board.h's `fields` that concern this task alone. */
MUST_CHECK enum subtx_status task_edit(struct task *task, const cJSON *fields, struct arena *arena,
                                       struct subtx_error *err);

extern const struct record_type task_record;
cJSON *task_json(const struct task *task, const char *session);

#endif
