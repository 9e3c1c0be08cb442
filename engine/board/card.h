/* card.h: one task of the board, as a record and as JSON. */
#ifndef ENGINE_BOARD_CARD_H
#define ENGINE_BOARD_CARD_H

#include "engine/json/value.h"
#include "journal/records/fields.h"

/* The values are stored. */
enum card_status {
    CARD_PENDING,
    CARD_IN_PROGRESS,
    CARD_COMPLETED,
    CARD_DELETED,
};

enum link_side {
    LINK_BLOCKS,
    LINK_BLOCKED_BY,
    LINK_SIDES,
};

/* No string is NULL, and all are an arena's. */
struct card {
    uint64_t id;
    const char *subject;
    const char *description;
    const char *active_form;
    const char *owner;    /* "" for none */
    const char *metadata; /* a JSON object */
    enum card_status status;
    uint64_t position;
    uint64_t created_ms;
    uint64_t updated_ms;
    struct list links[LINK_SIDES]; /* of uint64_t ids, in rising order */
};

const char *card_status_name(enum card_status status);

/* Both say whether that changed anything. Without memory the arena fails. */
bool card_link(struct card *card, enum link_side side, uint64_t other, struct arena *arena);
bool card_unlink(struct card *card, uint64_t other);

static inline uint64_t card_linked(const struct card *card, enum link_side side, size_t index)
{
    return *(const uint64_t *)card->links[side].items[index];
}

/* Takes over the members of board.h's `fields` that concern this card alone. */
MUST_CHECK enum subtx_status card_edit(struct card *card, const cJSON *fields, struct arena *arena,
                                       struct subtx_error *err);

extern const struct record_type card_record;
cJSON *card_json(const struct card *card, const char *session);

#endif
