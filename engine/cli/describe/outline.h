/* outline.h: the command table as --help, the man page and the completions all walk it. */
#ifndef ENGINE_CLI_DESCRIBE_OUTLINE_H
#define ENGINE_CLI_DESCRIBE_OUTLINE_H

#include "engine/cli/parse.h"

#define FOLDER_FLAG_HELP "change folder first"
#define EXIT_STATUS_HELP                                                  \
    "0 done, 1 ran and rolled back, 2 refused before anything changed,\n" \
    "3 unrecovered paths remain."

/* The program itself, as the command whose subcommands are all the others. */
extern const struct verb outline_program;

const char *outline_group_title(enum verb_group group);

/* The subcommand that follows `previous` (NULL for the first), or NULL. None is hidden. */
const struct verb *outline_next(const struct verb *parent, const struct verb *previous);

struct flag_sections {
    struct flag_group items[VERB_FLAG_GROUPS_MAX + 2];
    size_t count;
};

/* All that the command accepts. The last section is the general flags. */
struct flag_sections outline_flags(const struct verb *command);

/* `path` is the words that name the command, such as "task create", or "" for the program. */
typedef void outline_visitor(struct buffer *out, const char *path, const struct verb *command);

/* Visits the program, and each command before its subcommands. */
void outline_walk(struct buffer *out, outline_visitor *visit);

#endif
