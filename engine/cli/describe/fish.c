/* fish.c: one `complete` for each subcommand and flag, under the condition of its command. */
#include "engine/cli/describe/completion.h"

static const char opening[] =
    "# fish completion for subtx, from `subtx completions fish`\n"
    "\n"
    "# Whether the line so far names the command in $argv, and none under it.\n"
    "function __subtx_at\n"
    "    set -l command\n"
    "    set -l previous\n"
    "    for word in (commandline -opc)[2..-1]\n"
    "        if not contains -- \"$previous\" -C --root\n"
    "            and contains -- (string join -- ' ' $command $word) $__subtx_commands\n"
    "            set -a command $word\n"
    "        end\n"
    "        set previous $word\n"
    "    end\n"
    "    test \"$command\" = \"$argv\"\n"
    "end\n"
    "\n"
    "# Whether the word being typed is the second value of the flag.\n"
    "function __subtx_second_value\n"
    "    set -l words (commandline -opc)\n"
    "    test \"$words[-2]\" = $argv[1]\n"
    "end\n"
    "\n"
    "# Completes what follows `--` as a command line of its own.\n"
    "function __subtx_program\n"
    "    set -l words (commandline -opc)\n"
    "    set -l dashes (contains -i -- -- $words); or return\n"
    "    set -e words[1..$dashes]\n"
    "    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))\n"
    "end\n"
    "\n"
    "set -g __subtx_commands\n"
    "complete -c subtx -f\n"
    "complete -c subtx -s C -x -a '(__fish_complete_directories)' -d '" FOLDER_FLAG_HELP "'\n";

static void begin_line(struct buffer *out, const char *path)
{
    buffer_printf(out, "complete -c subtx -n '__subtx_at %s'", path);
}

static void end_line(struct buffer *out, const char *description)
{
    buffer_append_text(out, " -d '");
    completion_append_quoted(out, description, "");
    buffer_append_text(out, "'\n");
}

static void append_offer(struct buffer *out, struct offer offer)
{
    static const char *const options[] = {
        [OFFER_NOTHING] = "-f",
        [OFFER_FILES] = "-F",
        [OFFER_FOLDERS] = "-f -a '(__fish_complete_directories)'",
        [OFFER_VARIABLES] = "-f -a '(set --export --names)'",
        [OFFER_PROGRAMS] = "-f -a '(__subtx_program)'",
    };
    if (offer.kind == OFFER_WORDS)
        buffer_printf(out, " -f -a '%s'", offer.words);
    else
        buffer_printf(out, " %s", options[offer.kind]);
}

static void append_flag(struct buffer *out, const char *path, const struct flag *flag)
{
    begin_line(out, path);
    buffer_printf(out, " -l %s", flag->name);
    if (flag_value_count(flag) > 0) {
        buffer_append_text(out, " -r");
        append_offer(out, offer_for_value(flag));
    }
    end_line(out, flag->help);
    if (flag_value_count(flag) > 1) {
        buffer_printf(out, "complete -c subtx -n '__subtx_second_value --%s'", flag->name);
        append_offer(out, offer_for_value(flag));
        buffer_append_byte(out, '\n');
    }
}

static void append_command(struct buffer *out, const char *path, const struct verb *command)
{
    buffer_append_byte(out, '\n');
    if (*path)
        buffer_printf(out, "set -a __subtx_commands '%s'\n", path);
    for (const struct verb *next = NULL; (next = outline_next(command, next));) {
        begin_line(out, path);
        buffer_printf(out, " -a %s", next->name);
        end_line(out, next->summary);
    }
    completion_each_flag(out, path, command, append_flag);
    struct offer argument = offer_for_argument(command);
    if (argument.kind != OFFER_NOTHING) {
        begin_line(out, path);
        append_offer(out, argument);
        buffer_append_byte(out, '\n');
    }
}

void completion_write_fish(struct buffer *out)
{
    buffer_append_text(out, opening);
    outline_walk(out, append_command);
}
