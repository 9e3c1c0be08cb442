/* parse.h: from the words of a command line to an invocation. */
#ifndef ENGINE_CLI_PARSE_H
#define ENGINE_CLI_PARSE_H

#include "engine/verbs/common/verb.h"

/* A command line, parsed. */
struct invocation {
    const struct verb *command;
    const struct verb *parent; /* of a subcommand; else NULL */
    cJSON *arguments;
    /* The root and the folder, the flags of `request_flags`, and defaults from the config. */
    struct request request;
    struct config config;
    const char *root_given;
    bool json;
    bool quiet;
    bool no_pager;
    bool help;
    bool version;
};

/* The verbs, and from commands/ those that start or describe a front. NULL-terminated. */
extern const struct verb *const command_table[];
/* What every command accepts. They fill the invocation itself. */
extern const struct flag general_flags[];

/*
 * Fills an empty invocation from NULL-terminated `words`, which it borrows. It changes folder for
 * -C and finds the project. With `help` or `version` set, only the command may be filled.
 * `json` is right even after a failure.
 */
MUST_CHECK enum subtx_status invocation_parse(char *const *words, struct invocation *invocation,
                                              struct subtx_error *err);
void invocation_release(struct invocation *invocation);

struct command_name {
    char text[64];
};

/* What has been chosen so far: "subtx", "subtx task" or "subtx task create". */
struct command_name invocation_name(const struct invocation *invocation);

#endif
