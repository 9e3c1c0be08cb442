/*
 * schema.h: the journal's records, format 2. Fields are encoded as in codec.h; N is a
 * transaction's number. Once a format is released, a change here needs a new one (migrate.h).
 *
 *     A N          an open or unrecovered transaction -> the one whose claim it waits for, or 0
 *     B hash       contents (blob.h);  B hash N: transaction N uses them
 *     C N path     a claim (claim.h)
 *     D N index    a step of a draft, which has not been published (draft/draft.h)
 *     E order      the order of ending -> N, and the time in ms when the outcome was stored
 *     F hashes order   a path that the transaction in that place touched (path_index.h)
 *     G hash       the key of recorded work -> the N that its next changes join
 *     I id         -> N
 *     J N          what its caller says that it did (trail.h)
 *     K name       a counter
 *     L N          what it may do: its levels and settings (transaction/terms.h)
 *     M name       a record of whoever records work (memo.h)
 *     Q N          its place among the verified landings (queue.h)
 *     R N          the report of an ended transaction (report.h)
 *     S N index    a step that was published, or was about to be
 *     T N          a transaction's header
 *     V N          a draft that waits for review (interface/waiting.h)
 *     W N index    the answer for the held steps that start with this one (answer.h)
 */
#ifndef JOURNAL_STORE_SCHEMA_H
#define JOURNAL_STORE_SCHEMA_H

#include "journal/git/checkout.h"
#include "journal/model/step.h"
#include "journal/records/database.h"
#include "journal/records/fields.h"

enum {
    SCHEMA_FORMAT = 2,
};

enum table {
    TABLE_ACTIVE = 'A',
    TABLE_BLOBS = 'B',
    TABLE_CLAIMS = 'C',
    TABLE_DRAFTED = 'D',
    TABLE_ENDED = 'E',
    TABLE_PATHS = 'F',
    TABLE_GROWING = 'G',
    TABLE_IDS = 'I',
    TABLE_TRAILS = 'J',
    TABLE_COUNTERS = 'K',
    TABLE_TERMS = 'L',
    TABLE_MEMOS = 'M',
    TABLE_QUEUE = 'Q',
    TABLE_REPORTS = 'R',
    TABLE_STEPS = 'S',
    TABLE_HEADERS = 'T',
    TABLE_WAITING = 'V',
    TABLE_ANSWERS = 'W',
};

#define COUNTER_NUMBER "number"   /* the last one given out */
#define COUNTER_ACTIVE "active"   /* so that a lost A record is noticed */
#define COUNTER_ENDED "ended"     /* the last place in the order of ending */
#define COUNTER_TICKETS "tickets" /* the last place given out in the queue */
#define COUNTER_LANDED "landed"   /* a digest of the tickets that have landed */
#define COUNTER_SPARED "spared"   /* the last place in that order that trimming has spared */
#define COUNTER_BYTES "bytes"     /* of all stored contents */

/* Adds `change`, which may be 0, and gives the result unless `value` is NULL. */
MUST_CHECK enum subtx_status counter_add(struct records *records, const char *name, int64_t change,
                                         uint64_t *value, struct subtx_error *err);

enum phase {
    PHASE_OPEN = 0,
    PHASE_ROLLING_BACK = 1,
    PHASE_UNRECOVERED = 2,
    PHASE_COMMITTED = 3,
    PHASE_ROLLED_BACK = 4,
    PHASE_WAITING = 5,
};

enum purpose {
    PURPOSE_WORK = 0,
    PURPOSE_UNDO = 1,
    PURPOSE_REDO = 2,
    PURPOSE_ANSWER = 3, /* restores or merges the target's held paths */
};

enum standing {
    STANDING_AS_ENDED = 0,
    STANDING_UNDONE = 1,
    STANDING_REDONE = 2,
};

struct header {
    uint64_t number;
    const char *id;
    const char *nonce; /* in the names of its temporaries */
    const char *description;
    const char *reason;
    enum phase phase;
    enum purpose purpose;
    uint64_t target; /* the transaction that the purpose concerns, or work goes on from; or 0 */
    enum standing standing;
    bool has_work; /* it ended with steps to undo or redo */
    int64_t started_ms;
    int64_t updated_ms;
    uint64_t end_order;
    uint64_t step_count; /* so that a lost step is noticed */
    struct identity root;
    /* The rest is the record's tail (fields.h), which format 1 lacks. */
    enum subtx_mode mode;
    uint64_t drafted_count;
    bool landing; /* its draft is being published, so its claims will soon be free */
    enum subtx_guard guard;
    bool by_model;            /* a model had a hand in it, or in the work that it reverses */
    struct list hidden;       /* the patterns that were hidden from that model */
    struct checkout checkout; /* when a draft began, and again when a step was first published */
    bool waits;               /* for review, so that its rollback ends in PHASE_WAITING */
    bool is_partial;          /* an undo or a redo that leaves some of its target */
    bool in_parts;            /* the last undo or redo of it was such a one */
    const char *agent;        /* of recorded work (interface/recorded.h); else NULL */
    const char *key;          /* likewise */
    uint64_t revision;        /* likewise: how often it has grown */
    /* An undo or a redo that leaves inferred steps alone; or recorded work that was so undone. */
    bool leaves_inferred;
};

/* The key of the G record, which may lead to other work by now. */
struct key growing_key(const char *key);
/* Makes later changes with that header's key start another transaction. */
MUST_CHECK enum subtx_status
header_stop_growing(struct records *records, const struct header *header, struct subtx_error *err);

/* Whether the outcome is committed or rolled back, for good. */
bool header_is_final(const struct header *header);
/* Whether it has an owner or needs one: it is neither final nor waiting. */
bool header_is_active(const struct header *header);

MUST_CHECK enum subtx_status header_put(struct records *records, const struct header *header,
                                        struct subtx_error *err);
/* SUBTX_NOT_FOUND if there is none. */
MUST_CHECK enum subtx_status header_get(struct records *records, uint64_t number,
                                        struct arena *arena, struct header *header,
                                        struct subtx_error *err);

/* The header that a scan of TABLE_ENDED is at. */
MUST_CHECK enum subtx_status header_get_ended(struct records *records, const struct scan *scan,
                                              struct arena *arena, struct header *header,
                                              struct subtx_error *err);

MUST_CHECK enum subtx_status step_put(struct records *records, uint64_t number,
                                      const struct step *step, struct subtx_error *err);
MUST_CHECK enum subtx_status step_delete(struct records *records, uint64_t number, size_t index,
                                         struct subtx_error *err);
/* Fills the empty list `steps` with all of the transaction's. */
MUST_CHECK enum subtx_status steps_get(struct records *records, const struct header *header,
                                       struct arena *arena, struct list *steps,
                                       struct subtx_error *err);

/* The same for a draft's steps. Putting one that is no longer pending deletes it. */
MUST_CHECK enum subtx_status drafted_put(struct records *records, uint64_t number,
                                         const struct step *step, struct subtx_error *err);
MUST_CHECK enum subtx_status drafted_get(struct records *records, const struct header *header,
                                         struct arena *arena, struct list *steps,
                                         struct subtx_error *err);

/* Adds the header of each open or unrecovered transaction, oldest first. */
MUST_CHECK enum subtx_status headers_get_active(struct records *records, struct arena *arena,
                                                struct list *headers, struct subtx_error *err);

/* The encodings. Decoding is false for a malformed record, and when the arena fails. */
void header_encode(struct buffer *record, const struct header *header);
MUST_CHECK bool header_decode(struct bytes record, struct arena *arena, struct header *header);
void state_encode(struct buffer *record, const struct state *state);
void version_fields(struct fields *fields, struct version *version);
void step_encode(struct buffer *record, const struct step *step);
/* `earlier` are the transaction's steps before this one. */
MUST_CHECK bool step_decode(struct bytes record, const struct list *earlier, struct arena *arena,
                            struct step *step);

#endif
