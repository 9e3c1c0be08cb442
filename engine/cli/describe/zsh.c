/* zsh.c: one call of _arguments for each command. */
#include "engine/cli/describe/completion.h"

static const char opening[] = "#compdef subtx\n"
                              "# zsh completion for subtx, from `subtx completions zsh`\n"
                              "\n"
                              "_subtx_program() {\n"
                              "  local dashes=$words[(i)--]\n"
                              "  (( dashes < CURRENT )) || return 1\n"
                              "  shift $dashes words\n"
                              "  (( CURRENT -= dashes ))\n"
                              "  _normal\n"
                              "}\n"
                              "\n"
                              "_subtx_command() {\n"
                              "  local curcontext=$curcontext state state_descr line\n"
                              "  local -a choices\n"
                              "  local -A opt_args\n"
                              "  case $1 in\n";

static const char closing[] = "  esac && return\n"
                              "  case $state in\n"
                              "  command) _describe command choices ;;\n"
                              "  rest) _subtx_command \"${1:+$1 }$words[1]\" ;;\n"
                              "  *) return 1 ;;\n"
                              "  esac\n"
                              "}\n"
                              "\n"
                              "_subtx() {\n"
                              "  _subtx_command ''\n"
                              "}\n"
                              "\n"
                              "if [[ $funcstack[1] == _subtx ]]; then\n"
                              "  _subtx\n"
                              "else\n"
                              "  compdef _subtx subtx\n"
                              "fi\n";

static void append_action(struct buffer *out, const char *placeholder, struct offer offer)
{
    static const char *const actions[] = {[OFFER_NOTHING] = " ",
                                          [OFFER_FILES] = "_files",
                                          [OFFER_FOLDERS] = "_files -/",
                                          [OFFER_VARIABLES] = "_parameters -g \"*export*\"",
                                          [OFFER_PROGRAMS] = "_subtx_program"};
    buffer_append_byte(out, ':');
    completion_append_quoted(out, placeholder, ":");
    if (offer.kind == OFFER_WORDS)
        buffer_printf(out, ":(%s)", offer.words);
    else
        buffer_printf(out, ":%s", actions[offer.kind]);
}

static void append_flag(struct buffer *out, const char *path, const struct flag *flag)
{
    (void)path;
    size_t count = flag_value_count(flag);
    buffer_printf(out, " \\\n      '%s--%s%s[", flag->type >= FLAG_TEXTS ? "*" : "", flag->name,
                  count > 0 ? "=" : "");
    completion_append_quoted(out, flag->help, "[]");
    buffer_append_byte(out, ']');
    for (size_t i = 0; i < count; i++)
        append_action(out, flag->value, offer_for_value(flag));
    buffer_append_byte(out, '\'');
}

static void append_command(struct buffer *out, const char *path, const struct verb *command)
{
    buffer_printf(out, "  '%s')\n", path);
    for (const struct verb *next = NULL; (next = outline_next(command, next));) {
        buffer_printf(out, "    choices+='%s:", next->name);
        completion_append_quoted(out, next->summary, "");
        buffer_append_text(out, "'\n");
    }
    buffer_append_text(out, "    _arguments -C -S '*-C+[" FOLDER_FLAG_HELP "]:DIR:_files -/'");
    completion_each_flag(out, path, command, append_flag);
    if (command->subcommands) {
        buffer_append_text(out, " \\\n      '(-): :->command' '(-)*:: :->rest'");
    } else if (offer_for_argument(command).kind == OFFER_NOTHING) {
        /* With no hint, which would stop flags from being inserted. */
        buffer_append_text(out, " \\\n      '*: :()'");
    } else {
        buffer_append_text(out, " \\\n      '*");
        append_action(out, "argument", offer_for_argument(command));
        buffer_append_byte(out, '\'');
    }
    buffer_append_text(out, "\n    ;;\n");
}

void completion_write_zsh(struct buffer *out)
{
    buffer_append_text(out, opening);
    outline_walk(out, append_command);
    buffer_append_text(out, closing);
}
