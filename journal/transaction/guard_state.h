/* guard_state.h: what guard.c and guard_secrets.c share. */
#ifndef JOURNAL_TRANSACTION_GUARD_STATE_H
#define JOURNAL_TRANSACTION_GUARD_STATE_H

#include "journal/base/map.h"
#include "journal/draft/places.h"
#include "journal/git/git.h"
#include "journal/interface/secrets.h"
#include "journal/tree/hard_links.h"

struct guard {
    struct arena arena;
    struct draft_view project;
    const struct draft_view *const *view; /* what it looks at */
    const struct draft_view *project_view;
    enum subtx_guard level;
    struct list exposed; /* paths */
    struct list trusted; /* struct subtx_scope */
    const struct list *published;
    const struct list *drafted;

    /* From guard_look(). */
    bool has_looked;
    struct ignore *git;
    struct list repository;    /* folders of git's that have another name than `.git` */
    struct list startup_files; /* those that no name gives away */
    struct map linked;         /* a link's target -> the link, which has a secret's name */

    struct list contents; /* struct bytes */
    struct map known_contents;
    struct list found;
    struct list inner_repositories;
    struct hard_links hard_links;
};

/* Adds the path in the project that `path` stands for, if there is one. */
MUST_CHECK enum subtx_status guard_add_resolved(struct guard *guard, struct list *paths,
                                                const char *path, enum follow follow,
                                                struct subtx_error *err);
/* The one of `folders` that `path` is within, or NULL. */
const char *guard_folder_around(const struct list *folders, const char *path);
/* As consent_is_given(), for any trusted scope. */
bool guard_is_named(const struct guard *guard, const char *top, const char *path);

/* Whether the file is secret and not exposed. The contents of an exposed one are kept. */
MUST_CHECK enum subtx_status guard_judge_secret(struct guard *guard, const char *path, bool *hidden,
                                                struct subtx_error *err);
/* Whether `path` is a link that makes its target secret, so that removing it would show that. */
MUST_CHECK enum subtx_status guard_judge_link(struct guard *guard, const char *path, bool *hidden,
                                              struct subtx_error *err);
/* Adds the hidden files under `folder` to `guard->found`. */
MUST_CHECK enum subtx_status guard_search(struct guard *guard, const char *folder,
                                          struct subtx_error *err);

#endif
