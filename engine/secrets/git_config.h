/* git_config.h: git's settings, and URLs, without their credentials. */
#ifndef ENGINE_SECRETS_GIT_CONFIG_H
#define ENGINE_SECRETS_GIT_CONFIG_H

#include "journal/base/arena.h"
#include "journal/base/buffer.h"

/*
 * Appends a configuration under which git works on local files as it does under `config`. Only
 * git's own sections for such work are kept, so `credential`, `alias` and other programs' go, as do
 * comments. In those, a setting that carries a credential (`http.extraHeader`) goes, and URLs lose
 * theirs. Whatever follows a syntax error is left out.
 */
void git_config_without_credentials(struct bytes config, struct buffer *out);

/*
 * Appends `text` with `user:password@` or `token@` taken out of each URL. An ssh URL keeps a user
 * that has no password, as in `ssh://git@host`.
 */
void urls_without_credentials(struct bytes text, struct buffer *out);

/* The path that a line of settings gives for `key`, or NULL. A relative one is in `folder`. */
const char *git_config_path(struct arena *arena, const char *line, const char *key,
                            const char *folder);
/* Takes out each proxy, since one for a URL or a remote overrides that which variables name. */
void git_config_drop_proxies(struct arena *arena, struct buffer *config);
/* Adds the real path of each file that the one at `path` includes, at any depth or condition. */
void git_config_includes(struct arena *arena, const char *path, struct list *paths);

#endif
