/* turn.h: one reply of a model, as a provider fills it. Zero is an empty turn that was cut. */
#ifndef ENGINE_PROVIDER_TURN_H
#define ENGINE_PROVIDER_TURN_H

#include "journal/base/arena.h"

#include <subtx/engine.h>

/* What a provider keeps from one turn of a task to the next. Zero is nothing. */
struct turn_kept {
    void *state;
    void (*release)(void *state);
};

static inline void turn_kept_release(struct turn_kept *kept)
{
    if (kept->state)
        kept->release(take_pointer(&kept->state));
}

struct subtx_turn {
    struct arena arena;
    struct buffer text;
    struct list calls;  /* struct subtx_call, with no NULL field */
    const char *native; /* or NULL */
    uint64_t input_tokens;
    uint64_t output_tokens;
    uint64_t unreported_tokens; /* spent but in neither count; they count towards the cap */
    enum subtx_stop stop;
    bool scripted;  /* a person prepared it */
    bool same_step; /* its calls belong to the same reply of the model as the last turn's */

    struct turn_kept *kept; /* from the loop, which releases it when the task ends */

    /* Optional, from whoever asks for the turn: gets a line before each wait for the server. */
    void (*retrying)(void *context, const char *line);
    void *context;
};

/* Leaves the turn empty, so it also serves to start again before a retry. */
void turn_release(struct subtx_turn *turn);
/* Whether memory ran out while it was filled. */
bool turn_failed(const struct subtx_turn *turn);

DEFINE_CLEANUP(struct subtx_provider, subtx_provider_close)

#endif
