/* sources.h: the repositories in and around a project, and what their rules leave out. */
#ifndef JOURNAL_BASELINE_SOURCES_H
#define JOURNAL_BASELINE_SOURCES_H

#include "journal/base/map.h"
#include "journal/git/committed.h"

/* What git has for one folder and all below it, down to the next `.git`. */
struct source {
    const char *path;
    /* Changes with the commit, the repository, and the ignore rules from outside. Never 0. */
    uint64_t stamp;
    /*
     * Git's folder of objects. It is "" if there is none to rely on, as in a clone inside the
     * project, where the `rm -r` that takes the files takes the objects too.
     */
    const char *objects;

    struct checkout checkout;
    struct repository_settings settings;
    struct committed *committed;
    bool was_opened;
    struct git_names tracked;
    bool has_tracked_read;
};

/* Set the first two fields, and zero the rest. All is read when first needed, and only once. */
struct sources {
    const char *root;
    struct arena *arena;

    struct map by_path;
    struct list all;
    struct map objects_by_folder;
    struct list all_objects;
    struct ignore *ignore;
};

void sources_release(struct sources *sources);

/* For the root, which comes first, or a folder that holds `.git`. */
MUST_CHECK enum subtx_status sources_add(struct sources *sources, const char *path,
                                         struct source **source, struct subtx_error *err);
/* The nearest that was added at or above `path`. */
struct source *sources_around(const struct sources *sources, struct bytes path);

/* Each gives NULL if it cannot be read. `folder` is some source's `objects`, now or earlier. */
struct objects *sources_objects(struct sources *sources, const char *folder);
struct committed *sources_committed(struct sources *sources, struct source *source);
/* A path of the project, as committed.h takes it. */
const char *source_relative(const struct source *source, const char *path);

MUST_CHECK enum subtx_status sources_ignore(struct sources *sources, const char *path,
                                            enum ignore_kind kind, bool *ignored,
                                            struct subtx_error *err);
/* Whether the folder is ignored, or is one of dependencies in which git tracks nothing. */
MUST_CHECK enum subtx_status sources_leave_out(struct sources *sources, const char *path,
                                               bool *left_out, struct subtx_error *err);

#endif
