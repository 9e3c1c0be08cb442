/*
 * recorder.h: deciding whose work a change in one project is. It knows no agent's own events.
 *
 * The end of a call is often not told. So pending calls are compared again at later events, and
 * before history is read or undone.
 */
#ifndef ENGINE_HOOKS_RECORDER_H
#define ENGINE_HOOKS_RECORDER_H

#include "engine/hooks/session.h"

/* An event as it concerns one project. */
struct visit {
    const struct hook_event *event; /* with its texts blanked */
    const struct actor *actor;
    struct list targets; /* the call's that are in the project, as edits_start() takes them */
    bool expects_start;  /* a call that ends must have started here, or that is a gap */
    int64_t now_ms;      /* since the epoch */
};

/* All of it is recorded, or nothing. Appends to `notice` what the model is to be told. */
MUST_CHECK enum subtx_status recorder_visit(struct subtx_journal *journal,
                                            const struct visit *visit, struct buffer *notice,
                                            struct subtx_error *err);

/* Adopts what pending calls have done so far. With none, it only reads. */
enum subtx_status recorder_catch_up(struct subtx_journal *journal, struct subtx_error *err);
/* For when subtx has changed the project: what follows is then told apart from that. */
void recorder_note_landing(struct subtx_journal *journal);

#endif
