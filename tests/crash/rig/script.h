/*
 * script.h: workloads, written as text and run on the real libraries.
 *
 * An act is what one run of the program would do. Its commands are separated by `;`, and the
 * changes of one batch by `,`. The first change begins a transaction.
 *
 *     write PATH WORD, large PATH WORD, link PATH TEXT, delete PATH, move PATH PATH, mkdir PATH,
 *     chmod FOLDER MODE, mode FILE MODE changes; the last also gives the file its first contents
 *     spread COUNT                      writes so many files, four to a folder
 *     nest, absorb, retract             levels
 *     undo [PATH], redo                 begin a transaction from the history
 *     draft [ID]                        the transaction will be a draft that merges
 *     resume                            go on with the oldest dead transaction
 *     wait                              end a draft as waiting
 *     accept ID, reject ID              begin to accept that waiting draft, or reject it
 *     succeed ID, return                begin its successor; hand the successor's work back to it
 *     part ID                           begin to accept every second item of that waiting draft
 *     commit checked                    commit through the merge queue, with a check that passes
 *     commit, rollback, die             end it, or exit and leave it open
 *     append PATH WORD                  somebody else's edit, of every file if PATH is *
 *     agent                             the changes that follow are made without subtx
 *     before, after, scan               that agent's hooks, which record them: see outsider.h
 *     recover [keep|restore|merge]      a recovery that leaves nothing held
 *     adopt ID                          let a crashed transaction's work stand
 *     open, prune
 *     subtx ARGUMENTS                   a whole act: becomes the real program, by way of the shell
 *
 * A `>` before a command of a transaction marks where power cuts start: once that has begun.
 * Like a model, a script tries a failed batch once more. If that fails too, it rolls back and ends.
 */
#ifndef TESTS_CRASH_RIG_SCRIPT_H
#define TESTS_CRASH_RIG_SCRIPT_H

#include "journal/base/buffer.h"

#include <subtx/recover.h>

/* What the process has told its user so far. It lives in shared memory, and so outlasts a kill. */
struct progress {
    size_t ended;     /* acts that went as written */
    bool rolled_back; /* the next act failed, and was reported as rolled back */
    bool leaked;      /* descriptors, or under AddressSanitizer memory too */
    size_t flushed;   /* commands of the first act, up to its last batch that succeeded */
    bool drafting;    /* a draft is open, and its commit has not been asked for */
    bool marked;      /* the script has reached its `>` */
    char seen[64];    /* by the last check: each name in the project's folder, and a space */
    struct subtx_error err;
};

struct script {
    const char *const *acts; /* up to a NULL */
    char letter;             /* the transactions are t0, t1 and so on, if this is `t` */
    uint64_t history_bytes;
    struct progress *progress;
    size_t live_commands; /* if not 0, it runs so many commands with no draft, and dies */
};

/* For tracee_start(): runs a script in the current folder. Returns 0 if all went as written. */
int script_run(const void *context);

/* What `write PATH WORD` writes: a line with the word, and enough others to merge around. */
void script_content(struct buffer *content, const char *word);

MUST_CHECK enum subtx_status script_open_journal(uint64_t history_bytes,
                                                 struct subtx_journal **journal,
                                                 struct subtx_error *err);

#endif
