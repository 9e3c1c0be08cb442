/* bash.c: a table of each command's words, and a fixed function that reads it. */
#include "engine/cli/describe/completion.h"

static const char opening[] =
    "# bash completion for subtx, from `subtx completions bash`\n"
    "\n"
    "# Sets a command's subcommands, what its arguments are, and each flag's count of values and\n"
    "# what those are.\n"
    "_subtx_describe() {\n"
    "    case $1 in\n";

static const char closing[] =
    "    esac\n"
    "    flags[-C]='1 @folders'\n"
    "}\n"
    "\n"
    "_subtx_offer() {\n"
    "    local how=(-W \"$1\")\n"
    "    case $1 in\n"
    "    @files) how=(-f) ;;\n"
    "    @folders) how=(-d) ;;\n"
    "    @variables) how=(-e) ;;\n"
    "    @programs) how=(-c) ;;\n"
    "    esac\n"
    "    [[ $1 != @f* ]] || compopt -o filenames 2>/dev/null\n"
    "    mapfile -t COMPREPLY < <(compgen \"${how[@]}\" -- \"$2\")\n"
    "}\n"
    "\n"
    "_subtx() {\n"
    "    local typed=${COMP_WORDS[COMP_CWORD]} command='' commands argument\n"
    "    local i word wanted=0 value ended=''\n"
    "    local -A flags\n"
    "    _subtx_describe ''\n"
    "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
    "        word=${COMP_WORDS[i]}\n"
    "        if ((wanted > 0)); then\n"
    "            [[ $word == = ]] || wanted=$((wanted - 1))\n"
    "        elif [[ ! $ended && $word == -- ]]; then\n"
    "            ended=yes\n"
    "        elif [[ ! $ended && $word == -* ]]; then\n"
    "            read -r wanted value <<<\"${flags[$word]-0}\"\n"
    "        elif [[ \" $commands \" == *\" $word \"* ]]; then\n"
    "            command+=${command:+ }$word\n"
    "            _subtx_describe \"$command\"\n"
    "        elif [[ $argument == @programs ]]; then\n"
    "            argument=@files\n"
    "        fi\n"
    "    done\n"
    "    if ((wanted > 0)); then\n"
    "        _subtx_offer \"$value\" \"${typed#=}\"\n"
    "    elif [[ ! $ended && $typed == -* ]]; then\n"
    "        _subtx_offer \"${!flags[*]}\" \"$typed\"\n"
    "    else\n"
    "        _subtx_offer \"${commands:-$argument}\" \"$typed\"\n"
    "    fi\n"
    "}\n"
    "\n"
    "complete -F _subtx subtx\n";

static void append_offer(struct buffer *out, struct offer offer)
{
    static const char *const names[] = {[OFFER_FILES] = "@files",
                                        [OFFER_FOLDERS] = "@folders",
                                        [OFFER_VARIABLES] = "@variables",
                                        [OFFER_PROGRAMS] = "@programs"};
    buffer_append_text(out, names[offer.kind] ? names[offer.kind] : offer.words);
}

static void append_flag(struct buffer *out, const char *path, const struct flag *flag)
{
    (void)path;
    buffer_printf(out, "            [--%s]='%zu ", flag->name, flag_value_count(flag));
    append_offer(out, offer_for_value(flag));
    buffer_append_text(out, "'\n");
}

static void append_command(struct buffer *out, const char *path, const struct verb *command)
{
    buffer_printf(out, "    '%s')\n        commands='", path);
    const char *space = "";
    for (const struct verb *next = NULL; (next = outline_next(command, next)); space = " ")
        buffer_printf(out, "%s%s", space, next->name);
    buffer_append_text(out, "' argument='");
    append_offer(out, offer_for_argument(command));
    buffer_append_text(out, "'\n        flags=(\n");
    completion_each_flag(out, path, command, append_flag);
    buffer_append_text(out, "        )\n        ;;\n");
}

void completion_write_bash(struct buffer *out)
{
    buffer_append_text(out, opening);
    outline_walk(out, append_command);
    buffer_append_text(out, closing);
}
