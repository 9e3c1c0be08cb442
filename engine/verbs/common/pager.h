/*
 * pager.h: the user's pager, between standard output and its terminal.
 *
 * It is SUBTX_PAGER, else PAGER, else less, as shell text; "cat" or nothing means none. If it
 * cannot be run, the output appears without it. Descriptor 1 stays the terminal, so colours are
 * kept.
 */
#ifndef ENGINE_VERBS_COMMON_PAGER_H
#define ENGINE_VERBS_COMMON_PAGER_H

#include <stdbool.h>

/* If standard output is a terminal, the pager starts with the next output. */
void pager_allow(void);
/* Where to write standard output. */
int pager_output_fd(void);
/* Whether a signal has asked the process to end, which it does in pager_finish(). */
bool pager_was_interrupted(void);
/* Ends the pager's input, and waits until the person has left it. */
void pager_finish(void);

#endif
