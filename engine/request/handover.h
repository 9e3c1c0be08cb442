/*
 * handover.h: the text from which a child goes on with work whose conversation is gone, because
 * the work was resumed or the conversation grew too long.
 */
#ifndef ENGINE_REQUEST_HANDOVER_H
#define ENGINE_REQUEST_HANDOVER_H

#include "engine/request/work.h"

/* All but `instruction` and `cause` may be zero. */
struct handover {
    const char *instruction;
    struct list earlier_tasks; /* of the same teammate, oldest first */
    struct list messages;      /* that were added to the instruction, likewise */
    const char *reply;
    const char *cause; /* why the work stopped */
    const char *verify_failure;
    const char *output; /* of that verify; only if it ran inside a model's fence */
    size_t room;        /* for the patch, in bytes; the reply and the output get less */
};

/*
 * Appends it, with the transaction's changes so far and the conflicts that are set aside. Each part
 * is bounded, and a cut is announced. Hidden files are left out, and secrets are blanked in all but
 * the instructions and messages, which were written for a model.
 */
MUST_CHECK enum subtx_status handover_write(const struct handover *handover, struct work *work,
                                            struct buffer *text, struct subtx_error *err);

#endif
