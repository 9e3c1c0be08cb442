#include "engine/cli/describe/man.h"

#include "engine/cli/describe/outline.h"

#include <string.h>

static const char closing[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B SUBTX_HOME\nWhere stores are kept; else $XDG_STATE_HOME/subtx, else "
    "\\(ti/.local/state/subtx.\n"
    ".TP\n.B SUBTX_MODEL\nThe default for \\fB\\-\\-model\\fR.\n"
    ".TP\n.B OPENAI_API_KEY, OPENAI_BASE_URL, ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL\n"
    "The keys and addresses of model servers.\n"
    ".TP\n.B SUBTX_TOKEN\nThe bearer token that \\fBsubtx serve\\fR asks for.\n"
    ".TP\n.B SUBTX_PAGER, PAGER\nThe pager of log, diff and show on a terminal; else less.\n"
    ".TP\n.B NO_COLOR\nTurns colour off.\n"
    ".SH FILES\n"
    ".TP\n.I $XDG_CONFIG_HOME/subtx/config.json\n"
    "Settings, which flags and the environment override.\n"
    ".TP\n.I AGENTS.md\nIn the project's root; it joins a child's system prompt.\n"
    ".SH SEE ALSO\n"
    "The manual, in \\fIshare/doc/subtx\\fR beside this page's \\fIshare/man\\fR.\n";

static void append_character(struct buffer *out, char character)
{
    static const char special[] = "\\-'`\"~^.";
    static const char *const escapes[] = {"\\e",   "\\-",   "\\(aq", "\\(ga",
                                          "\\(dq", "\\(ti", "\\(ha", "\\&."};
    const char *found = strchr(special, character);
    if (found)
        buffer_append_text(out, escapes[found - special]);
    else
        buffer_append_byte(out, character);
}

static void append_literal(struct buffer *out, const char *text)
{
    for (; *text; text++)
        append_character(out, *text);
}

/* Paragraphs, with what stands in backticks made bold. Ends the line. */
static void append_prose(struct buffer *out, const char *text)
{
    bool bold = false;
    for (; *text; text++) {
        if (*text == '`') {
            bold = !bold;
            buffer_append_text(out, bold ? "\\fB" : "\\fR");
        } else if (*text == '\n') {
            buffer_append_text(out, text[1] == '\n' ? "\n.PP\n" : "\n.br\n");
            text += text[1] == '\n';
        } else {
            append_character(out, *text);
        }
    }
    buffer_append_text(out, bold ? "\\fR\n" : "\n");
}

static void append_flags(struct buffer *out, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (!flag->help)
            continue;
        buffer_append_text(out, ".TP\n\\fB\\-\\-");
        append_literal(out, flag->name);
        buffer_append_text(out, flag->value ? "\\fR \\fI" : "");
        append_literal(out, flag->value ? flag->value : "");
        buffer_append_text(out, "\\fR\n");
        append_prose(out, flag->help);
    }
}

static void append_examples(struct buffer *out, const struct verb *command)
{
    if (!command->examples[0])
        return;
    buffer_append_text(out, ".PP\n.RS 4\n.EX\n");
    for (size_t i = 0; i < VERB_EXAMPLES_MAX && command->examples[i]; i++) {
        append_literal(out, command->examples[i]);
        buffer_append_byte(out, '\n');
    }
    buffer_append_text(out, ".EE\n.RE\n");
}

static void append_synopsis(struct buffer *out, const char *path, const struct verb *command)
{
    buffer_printf(out, "\\fBsubtx%s%s\\fR ", *path ? " " : "", path);
    append_literal(out, command->synopsis);
    buffer_append_byte(out, '\n');
}

static void append_command(struct buffer *out, const char *path, const struct verb *command)
{
    if (command == &outline_program)
        return;
    buffer_printf(out, ".SS %s\n", path);
    append_synopsis(out, path, command);
    buffer_append_text(out, ".PP\n");
    append_prose(out, command->description ? command->description : command->summary);
    if (command->parameters)
        append_flags(out, command->parameters);
    for (size_t i = 0; i < VERB_FLAG_GROUPS_MAX && command->request_flags[i]; i++) {
        buffer_append_text(out, i == 0 ? ".PP\nIt takes these \\fBFLAGS\\fR: \\fI" : "; \\fI");
        append_literal(out, command->request_flags[i]->title);
        buffer_append_text(out, "\\fR");
    }
    buffer_append_text(out, command->request_flags[0] ? ".\n" : "");
    append_examples(out, command);
}

/* Commands share groups of flags, and each group is given once. */
static void append_new_groups(struct buffer *out, const char *path, const struct verb *command)
{
    (void)path;
    for (size_t i = 0; i < VERB_FLAG_GROUPS_MAX && command->request_flags[i]; i++) {
        AUTO(buffer_release) struct buffer group = {0};
        buffer_append_text(&group, ".SS ");
        append_prose(&group, command->request_flags[i]->title);
        append_flags(&group, command->request_flags[i]->flags);
        out->failed |= group.failed;
        if (!strstr(buffer_text(out), buffer_text(&group)))
            buffer_append_text(out, buffer_text(&group));
    }
}

void man_write(struct buffer *out)
{
    buffer_printf(out, ".TH SUBTX 1 \"\" \"subtx %s\" \"User Commands\"\n.nr HY 0\n.nh\n.ad l\n",
                  subtx_version());
    buffer_append_text(out, ".SH NAME\nsubtx \\- ");
    append_prose(out, outline_program.summary);
    buffer_append_text(out, ".SH SYNOPSIS\n");
    append_synopsis(out, "", &outline_program);
    buffer_append_text(out, ".SH DESCRIPTION\n");
    append_prose(out, outline_program.description);
    append_examples(out, &outline_program);
    buffer_append_text(out, ".SH COMMANDS\n");
    outline_walk(out, append_command);
    buffer_append_text(out, ".SH FLAGS\n.SS Everywhere\n"
                            ".TP\n\\fB\\-C\\fR \\fIDIR\\fR\n" FOLDER_FLAG_HELP "\n");
    append_flags(out, general_flags);
    outline_walk(out, append_new_groups);
    buffer_append_text(out, ".SH EXIT STATUS\n" EXIT_STATUS_HELP "\n");
    buffer_append_text(out, closing);
}
