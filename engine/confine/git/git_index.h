/*
 * git_index.h: a private copy of git's index, for one command.
 *
 * Most commands never run git, and so a large index is copied only when it is first opened. Until
 * then a lease (fcntl(2)) on the empty copy holds up whoever opens it.
 *
 * Git knows an unchanged file by its inode and ctime, which are different in a mirror. There the
 * copy gets those of the mirror's files, for each entry that is true of the project's own. So
 * `git status` reads no more files than outside, and `git apply --index` finds that they match.
 */
#ifndef ENGINE_CONFINE_GIT_GIT_INDEX_H
#define ENGINE_CONFINE_GIT_GIT_INDEX_H

#include "journal/interface/transaction.h"

/* All is borrowed. Paths are absolute. */
struct index_origin {
    const char *folder; /* holds the index, and those that a split one shares */
    bool is_sha256;
    /* The rest is for a mirror. */
    const char *mirror;
    const struct subtx_transaction *transaction;
    const char *root; /* of the project */
    const char *top;  /* of the repository's working tree, which may be above or below that */
    int64_t since_ns; /* what has a ctime from then on is the command's work */
};

struct index_copy {
    struct index_origin origin;
    int real_fd;
    int folder_fd;
    int fd;
};

#define INDEX_COPY_NONE ((struct index_copy){.real_fd = -1, .folder_fd = -1, .fd = -1})

/* Makes `index` in that folder, if there is a real one. Gives 0 or a negative errno value. */
MUST_CHECK int index_copy_begin(struct index_copy *copy, struct index_origin origin, int folder_fd);
/* Call it often while the command runs. If copying fails, git finds the index too short. */
void index_copy_serve(struct index_copy *copy);
/* Removes a copy that nobody has opened. */
void index_copy_end(struct index_copy *copy);

#endif
