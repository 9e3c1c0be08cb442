/*
 * command.h: one command of the program, described once for parsing and for help.
 *
 * To add a command, create commands/NAME.c and define `const struct command command_NAME` in it.
 */
#ifndef ENGINE_CLI_COMMAND_H
#define ENGINE_CLI_COMMAND_H

#include "engine/request/config.h"
#include "engine/request/result.h"

enum command_group {
    GROUP_WORK,
    GROUP_HISTORY,
    GROUP_BACKGROUND,
    GROUP_SERVERS,
    GROUP_SETUP,
    GROUP_HIDDEN, /* for subtx's own use, such as workers */
};

enum {
    COMMAND_FLAG_GROUPS_MAX = 8,
    COMMAND_EXAMPLES_MAX = 6,
};

/* A command line, parsed. */
struct invocation {
    const struct command *command;
    const struct command *parent; /* of a subcommand; else NULL */
    struct list arguments;        /* what is no flag, in order */
    void *flags;                  /* the struct that the command's own flags fill */
    /* The root and the folder, the flags of `request_flags`, and defaults from the config. */
    struct request request;
    struct config config;
    const char *root_given;
    bool json;
    bool quiet;
    bool help;
    bool version;
    int exit_status;  /* for the command to set */
    bool has_outcome; /* something was changed, so the exit status must tell of that alone */
};

struct command {
    const char *name;
    enum command_group group;
    int order;               /* within the group */
    const char *synopsis;    /* what follows the name */
    const char *summary;     /* one short line */
    const char *description; /* paragraphs, which are wrapped; may be NULL */
    const char *examples[COMMAND_EXAMPLES_MAX];

    const struct flag *flags; /* may be NULL */
    size_t flags_size;        /* of the struct that they fill */
    const struct flag_group *request_flags[COMMAND_FLAG_GROUPS_MAX];
    size_t min_arguments;
    size_t max_arguments;
    bool skips_config; /* it runs even if the config file is broken */

    /* NULL-terminated. A command that has these needs no `run`. */
    const struct command *const *subcommands;
    /* A failure is printed for it as a refusal, so print no JSON before one. */
    enum subtx_status (*run)(struct invocation *invocation, struct subtx_error *err);
};

/* NULL-terminated, in no particular order. */
extern const struct command *const command_table[];
/* What every command accepts. They fill the invocation itself. */
extern const struct flag general_flags[];

/* NULL past the last one. */
static inline const char *invocation_argument(const struct invocation *invocation, size_t index)
{
    return index < invocation->arguments.count ? invocation->arguments.items[index] : NULL;
}

#endif
