/*
 * meddler.h: another program that gets in just before a system call, or a disk that refuses one.
 *
 *     meddle((struct meddling){"openat64", "a", .command = "rm a"});
 *     ...
 *     meddle_end();
 *
 * The linker sends a test's calls through meddler.c, which lists them. For one thread only.
 */
#ifndef TESTS_JOURNAL_MEDDLER_H
#define TESTS_JOURNAL_MEDDLER_H

#include <limits.h>

enum {
    MEDDLE_ALWAYS = INT_MAX,
};

struct meddling {
    const char *call;    /* "renameat2" counts only with flags */
    const char *name;    /* that the call is given; NULL for any */
    int skipped;         /* how many such calls pass first */
    int times;           /* 0 is once */
    const char *command; /* for the shell, or NULL */
    int error;           /* with which the call then fails, or 0 */
};

void meddle(struct meddling meddling);
/* Ends them all, and fails the test unless each has struck. */
void meddle_end(void);

#endif
