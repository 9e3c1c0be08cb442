/*
 * dialogue.h: asking a person at a terminal what becomes of held or inferred paths.
 *
 * It reads whole lines and never changes the terminal's modes, so no way of dying leaves them
 * wrong. Once the input ends, fails or is cancelled, every further question is deferred; answers
 * given until then count.
 */
#ifndef RECOVER_DIALOGUE_H
#define RECOVER_DIALOGUE_H

#include <subtx/recover.h>

/* Set the descriptors, which are borrowed, and zero the rest. */
struct dialogue {
    int input_fd;
    int output_fd;
    int cancel_fd; /* readable once the person wants to stop; or -1 */

    char introduced[SUBTX_ID_MAX + 1]; /* the transaction that was last described */
    bool for_all;
    enum subtx_choice choice_for_all;
};

/* The `ask` of subtx_recover_options, whose `context` is a dialogue. */
enum subtx_choice dialogue_ask(void *dialogue, const struct subtx_question *question);

/* Asks whether an undo of recorded `work` is to take these inferred paths too. */
enum subtx_inferred dialogue_ask_inferred(const struct dialogue *dialogue,
                                          const struct subtx_report *work, struct subtx_list paths);

#endif
