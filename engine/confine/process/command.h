/* command.h: a command, what it is allowed and how it ended, as plain data. */
#ifndef ENGINE_CONFINE_PROCESS_COMMAND_H
#define ENGINE_CONFINE_PROCESS_COMMAND_H

#include "engine/confine/process/caps.h"
#include "engine/confine/process/transcript.h"
#include "engine/workspace/common/view.h"

#include <subtx/engine.h>

enum sandbox_wish {
    SANDBOX_AUTO,
    SANDBOX_OVERLAY,
    SANDBOX_MIRROR,
};

/* What a command gets in place of one of git's folders. See git_private.h. */
struct private_git {
    const char *real;
    const char *path;
    struct list shown;  /* the paths of what it leads to, all read-only */
    const char *config; /* the text of that file, or NULL */
    bool hides_history;
    const char *history;       /* what then stands in for that, if anything */
    bool has_private_worktree; /* it is only the common folder of the project's */
};

struct private_gits {
    struct list folders;     /* struct private_git */
    const char *fixed;       /* holds the read-only parts of them all */
    const char *shown_under; /* what is shown is found under this, by its path; "" in a mirror */
    const char *mirror_top;  /* of the working tree, if a mirror is only one folder of that */
};

/* Paths are absolute, unless they are said to be clean. */
struct policy {
    const char *root;
    const char *store; /* NULL in a trial of the system, for which no home folder is prepared */
    enum sandbox_wish sandbox;
    bool can_leak;
    bool net;
    struct list hosts;         /* without `net`: the rules of its proxy, if it has one */
    struct list key_variables; /* names of those that hold a model's key */
    struct list env;
    struct list expose;
    struct list share;
    struct list absent;       /* those of the view */
    struct list secrets;      /* clean paths of the secret files that are withheld */
    struct list repositories; /* clean paths of the other `.git` folders in the project */

    /* If git's history is to be hidden, the folder of what stands in for it. See git_history.h. */
    const char *history;
    struct list
        without_history; /* those of `repositories` whose history is hidden, with no stand-in */
    const char *output;  /* a folder that a command of subtx's own fills, which is shown writable */
    struct private_gits git;
};

/* An attached command gets this process's input, and a terminal where its output goes to one. */
enum attachment {
    DETACHED,
    ATTACHED,          /* its descriptors 1 and 2 are shown on ours */
    ATTACHED_TO_ERROR, /* both are shown on our standard error */
};

struct streams {
    enum attachment attachment;
    /* Gets what the command writes to its descriptor `fd`. May be NULL. */
    void (*output)(void *context, int fd, struct bytes text);
    void *context;
};

struct confined_command {
    struct policy policy;
    struct project_view view;
    const char *folder; /* absolute: where it starts */
    struct list arguments;
    bool is_trial; /* nothing that it writes is kept */
    struct streams streams;
    int64_t deadline_ms; /* monotonic */
    struct caps caps;
    int door_fd; /* the proxy's, if the policy has hosts; confine_run() supplies it */
    const struct subtx_cancel *cancel;
    /* Called often while it runs, and before its output is passed on. May be NULL. */
    void (*meanwhile)(void *context);
    void *context;
};

/* Zero is empty. */
struct command_result {
    bool ran;       /* to its own end, or until it was stopped */
    bool all_ended; /* the supervisor saw the last of its processes end */
    int exit_code;  /* 128 plus the number of a signal that killed it */
    struct transcript transcript;
    struct buffer hints; /* see hints.h */
};

static inline void command_result_release(struct command_result *result)
{
    transcript_release(&result->transcript);
    buffer_release(&result->hints);
}

#endif
