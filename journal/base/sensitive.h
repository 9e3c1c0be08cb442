/*
 * sensitive.h: the files that a guard (interface/secrets.h) is about, as far as a name can tell.
 *
 * Pure: paths are clean, and the disk is never consulted. Letter case does not count. Nothing in a
 * folder of installed packages is sensitive, since its keys and settings are their authors'
 * samples.
 */
#ifndef JOURNAL_BASE_SENSITIVE_H
#define JOURNAL_BASE_SENSITIVE_H

#include "journal/base/buffer.h"

/* When an untracked file of some name is secret. */
enum secrecy {
    SECRET_NEVER,
    SECRET_ALWAYS,
    SECRET_WITH_PRIVATE_KEY, /* `server.pem` may as well be a certificate */
    SECRET_WITH_CREDENTIAL,  /* `.npmrc` may hold only settings */
};

enum secrecy sensitive_secrecy(const char *path);
/* Whether a file of that secrecy which starts with `head` is secret. `head` ends in a NUL. */
bool sensitive_holds_secret(enum secrecy secrecy, const char *head);
/*
 * Whether `now` has a line that `committed` lacks and that may hold a secret, as a key typed over a
 * placeholder does and another port number does not. Without memory it has.
 */
bool sensitive_adds_secret(struct bytes committed, struct bytes now);
/* Whether the name says that a file only shows the form of a secret one. */
bool sensitive_is_example(const char *name);
/* Whether a secret file also holds settings that builds need, as lines of `key = value`. */
bool sensitive_is_settings(const char *path);
/* Whether a folder of this name holds installed packages, so that a search can pass it by. */
bool sensitive_is_package_folder(const char *name);

/*
 * The file or folder, at or above `path`, from which programs later run commands with the user's
 * rights, such as `.claude` or `web/.envrc`. Empty if there is none.
 */
struct bytes sensitive_startup_file(const char *path);

#endif
