/* observe.h: looking at what is at a path. Nothing here follows a link or changes anything. */
#ifndef JOURNAL_TREE_OBSERVE_H
#define JOURNAL_TREE_OBSERVE_H

#include "journal/model/oracle.h"
#include "journal/tree/tree.h"

/* Where an observation leaves the very bytes that it hashed. */
struct capture {
    struct sink content;
    struct buffer attributes;
};

/* `capture` may be NULL. Returns 0 or a negative errno value. An empty `name` is the folder. */
MUST_CHECK int observe_at(const struct tree *tree, int dir_fd, const char *name,
                          struct capture *capture, struct observation *observation);

/* A clean path. One with no folder above it is absent. */
MUST_CHECK enum subtx_status observe_path(const struct tree *tree, const char *path,
                                          struct capture *capture, struct observation *observation,
                                          struct subtx_error *err);

/* Only whether a file is open for writing. Returns 0 or a negative errno value. */
MUST_CHECK int observe_writer(int dir_fd, const char *name, bool *busy);

/* Hashes a whole file into `state`, in constant memory; -EFBIG past the limit. */
MUST_CHECK int observe_content(int fd, const struct sink *sink, struct state *state);

/* SUBTX_OK if what was seen could be replaced or removed now, and put back later. */
MUST_CHECK enum subtx_status observation_check_replaceable(const struct observation *observation,
                                                           const char *path,
                                                           struct subtx_error *err);
/* SUBTX_OK unless it is a mount point, which cannot even be moved. */
MUST_CHECK enum subtx_status observation_check_unmounted(const struct observation *observation,
                                                         const char *path, struct subtx_error *err);
enum subtx_status observation_refuse_busy(const char *path, struct subtx_error *err);
/* SUBTX_OK unless it is KIND_OPAQUE. */
MUST_CHECK enum subtx_status observation_check_readable(const struct observation *observation,
                                                        const char *path, struct subtx_error *err);

#endif
