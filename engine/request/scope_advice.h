/* scope_advice.h: telling the person of a scope that is probably not the one that was meant. */
#ifndef ENGINE_REQUEST_SCOPE_ADVICE_H
#define ENGINE_REQUEST_SCOPE_ADVICE_H

#include "engine/request/request.h"

struct scope_doubt {
    const char *pattern; /* without braces; NULL if no work can make it */
    const char *message;
};

/*
 * Adds a struct scope_doubt for each of the first few rules that name nothing in the transaction's
 * view. That is no error, as a scope may name what is to be made. Nothing hidden is suggested.
 */
void scope_find_doubts(struct subtx_transaction *transaction, const struct request *request,
                       struct arena *arena, struct list *doubts);
/* Puts into the transaction's notes those that its work has not settled by making the path. */
void scope_note_doubts(struct subtx_transaction *transaction, const struct list *doubts);

/* The note for a change that is refused as out of scope, if that is for lack of any; else NULL. */
const char *scope_missing_note(const struct request *request);

#endif
