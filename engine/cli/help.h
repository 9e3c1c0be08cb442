/* help.h: --help, made from the command table. */
#ifndef ENGINE_CLI_HELP_H
#define ENGINE_CLI_HELP_H

#include "engine/cli/parse.h"

/* Of the invocation's command, or of the program if it has none. */
void help_print(const struct invocation *invocation, int fd);

#endif
