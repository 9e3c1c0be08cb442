#include "engine/cli/describe/outline.h"

#include <string.h>

const struct verb outline_program = {
    .name = "subtx",
    .synopsis = "[-C DIR] [--root DIR] COMMAND ...",
    .summary = "crash-safe transactional sandbox for sub-agents",
    .description =
        "subtx runs a sub-agent's file changes as a transaction: they stand whole or are "
        "taken back whole, even after a crash.\n\n"
        "Flags may stand before or after arguments, and `--` ends them. An ID may be a unique "
        "prefix, or `last`. S is seconds, and may have a fraction.",
    .examples = {"subtx run --scope src --model openai-responses/gpt-6.1-sol \"fix foo\"",
                 "subtx undo", "subtx run --help"},
    .subcommands = command_table,
};

const char *outline_group_title(enum verb_group group)
{
    static const char *const titles[GROUP_HIDDEN + 1] = {
        [GROUP_WORK] = "Doing work",
        [GROUP_HISTORY] = "Recovery and history",
        [GROUP_BACKGROUND] = "Background runs and the task board",
        [GROUP_SERVERS] = "Servers",
        [GROUP_SETUP] = "Setting up",
    };
    return titles[group];
}

/* By group, then by order, then by place in the table. */
static bool precedes(const struct verb *const *a, const struct verb *const *b)
{
    if ((*a)->group != (*b)->group)
        return (*a)->group < (*b)->group;
    return (*a)->order != (*b)->order ? (*a)->order < (*b)->order : a < b;
}

const struct verb *outline_next(const struct verb *parent, const struct verb *previous)
{
    if (!parent->subcommands)
        return NULL;
    const struct verb *const *last = parent->subcommands;
    while (previous && *last != previous)
        last++;
    const struct verb *const *next = NULL;
    for (const struct verb *const *each = parent->subcommands; *each; each++)
        if ((*each)->name && (*each)->group != GROUP_HIDDEN &&
            (!previous || precedes(last, each)) && (!next || precedes(each, next)))
            next = each;
    return next ? *next : NULL;
}

struct flag_sections outline_flags(const struct verb *command)
{
    struct flag_sections sections = {0};
    const struct flag *shown = command->parameters;
    while (shown && shown->name && !shown->help)
        shown++;
    if (shown && shown->name)
        sections.items[sections.count++] = (struct flag_group){"Flags", command->parameters};
    for (size_t i = 0; i < VERB_FLAG_GROUPS_MAX && command->request_flags[i]; i++)
        sections.items[sections.count++] = *command->request_flags[i];
    sections.items[sections.count++] = (struct flag_group){"Everywhere", general_flags};
    return sections;
}

static void walk(struct buffer *out, const char *path, const struct verb *command,
                 outline_visitor *visit)
{
    visit(out, path, command);
    for (const struct verb *next = NULL; (next = outline_next(command, next));) {
        AUTO(buffer_release) struct buffer longer = {0};
        buffer_printf(&longer, "%s%s%s", path, *path ? " " : "", next->name);
        out->failed |= longer.failed;
        walk(out, buffer_text(&longer), next, visit);
    }
}

void outline_walk(struct buffer *out, outline_visitor *visit)
{
    walk(out, "", &outline_program, visit);
}
