/*
 * reach.h: what a command can reach outside the project, as plain data.
 *
 * policy.h fills it in, and bubblewrap.h enforces it. At any path the innermost rule decides. What
 * no rule covers can be read and not written.
 */
#ifndef ENGINE_CONFINE_POLICY_REACH_H
#define ENGINE_CONFINE_POLICY_REACH_H

#include "engine/confine/process/command.h"

#include <sys/stat.h>

/* On an overlay, a read-only folder for stand-ins that have no place of their own. */
#define REACH_SHOWN "/dev/subtx"

enum reach_kind {
    REACH_EMPTY,        /* an empty file or folder, read-only */
    REACH_PRIVATE,      /* an empty folder that ends with the command; it need not exist outside */
    REACH_READ,         /* read-only, and its sockets cannot be used */
    REACH_THROWAWAY,    /* the same, but writes succeed and are thrown away */
    REACH_EXPOSED,      /* read-only, and its sockets can be used */
    REACH_SHARED,       /* really written */
    REACH_REPLACED,     /* a read-only file that holds `text` */
    REACH_STAND_IN,     /* the file or folder at the path `text` instead; only on an overlay */
    REACH_LINK,         /* a link to `text`, in an empty or private folder */
    REACH_PROJECT,      /* the project's view */
    REACH_PROJECT_READ, /* a part of that view, read-only */
};

struct reach_rule {
    enum reach_kind kind;
    const char *path; /* absolute; only a link's last component is a link */
    const char *text;
    bool is_unchanged; /* a replaced file holds the same outside */
    bool is_writable;  /* a stand-in, which is otherwise read-only */
    bool is_folder;
    bool is_missing;  /* outside */
    bool is_personal; /* a home folder or the like, out of which toolchains may be let through */
};

/* Zero is empty. The memory is the arena's, which is to be checked for failure. */
struct reach {
    struct arena *arena;
    struct list rules;     /* struct reach_rule, one for a path */
    struct list variables; /* NAME=VALUE */
    struct list withheld;  /* the names of the other variables */
    bool net;
    bool has_proxy;
    bool sockets; /* whether those that no rule covers can be used */
};

/* The path without links, or NULL if it is NULL or relative, or if nothing is there. */
const char *reach_resolve(struct reach *reach, const char *path);
/*
 * The same, and each link on the way is made to exist for the command too. NULL if one of them is
 * in the project, where a command could have pointed it at anything.
 */
const char *reach_follow(struct reach *reach, const char *path);

/* Replaces any rule for the same path. Only a private folder or a stand-in may be missing. */
void reach_add(struct reach *reach, struct reach_rule rule);
/* The rule that decides at `path`, or NULL. */
const struct reach_rule *reach_at(const struct reach *reach, const char *path);
/* Whether nothing can be seen there of what is outside. `rule` may be NULL. */
bool reach_is_blank(const struct reach_rule *rule);
/* Whether `real` is out of sight for being in a personal folder, and is not itself one or above. */
bool reach_is_personal(const struct reach *reach, const char *real);
/* Lets the file or folder at `path` be read, if it is out of sight for that reason. */
void reach_reveal(struct reach *reach, const char *path);

/* Drops the rules that change nothing, and sorts the rest, outer before inner. */
void reach_settle(struct reach *reach);

struct reach_entry {
    mode_t type; /* S_IFREG, S_IFDIR and so on */
    const char *name;
    const char *path;
};

/* The entries of a folder, and after them one with no path. None if it cannot be listed. */
const struct reach_entry *reach_list(struct reach *reach, const char *folder);
/* `folder`/`name`, or NULL if `folder` is. */
const char *reach_join(struct reach *reach, const char *folder, const char *name);
/* Takes the next of the words that `separator` parts from `*rest`, which may be NULL; or NULL. */
const char *reach_next(struct reach *reach, const char **rest, char separator);
/* Whether one of the fnmatch(3) patterns, which spaces part, matches `text`. */
bool reach_is_among(const char *patterns, const char *text);

#endif
