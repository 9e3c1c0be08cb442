/* prompt.h: everything that subtx itself says to a model. */
#ifndef ENGINE_AGENT_PROMPT_H
#define ENGINE_AGENT_PROMPT_H

#include "journal/base/buffer.h"

#include <subtx/journal.h>

#define PROMPT_ROLLED_BACK "[The changes that you made for that task were taken back.]"
#define PROMPT_GIVE_UP                                                                             \
    "Such a reply counts as success, whatever it says, and keeps your changes. If you cannot do "  \
    "all of the task, because something is missing, refused or beyond your steps, call `give_up` " \
    "with the reason instead, so that half-done work is taken back."

#define PROMPT_VERIFY                                                                             \
    "After your final reply these commands are run for you, and your work stands only if all of " \
    "them pass:"

#define PROMPT_VERIFY_FAILED \
    "Your work is not accepted yet. Mend it, then give a final reply again: "

#define PROMPT_CONFLICT                                                                            \
    "Your work is not accepted yet: somebody else has changed the same lines or paths meanwhile. " \
    "Those files now show their version, without your changes. For every file below, make your "   \
    "change "                                                                                      \
    "again on top of theirs, then give a final reply again.\n"

/* `way_out` is the loop's, `guidance` the dispatcher's and `system` the caller's; any may be NULL.
 */
void prompt_system(uint64_t max_steps, const char *way_out, const char *guidance,
                   const char *system, struct buffer *text);
/* What stands before a later task of the same conversation. `guidance` is NULL if unchanged. */
void prompt_next_task(uint64_t max_steps, const char *guidance, struct buffer *text);
/* The guidance of the file tools: the scope, and the project's AGENTS.md if it may be read. */
void prompt_project(struct subtx_transaction *transaction, struct buffer *text);

struct steps_notice {
    char text[160];
};

/* What ends each round of results. */
struct steps_notice prompt_steps_left(uint64_t steps);

#endif
