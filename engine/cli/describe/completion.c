#include "engine/cli/describe/completion.h"

#include <stdio.h>
#include <string.h>

static struct offer offer_of_words(const char *choices)
{
    struct offer offer = {.kind = OFFER_WORDS};
    snprintf(offer.words, sizeof offer.words, "%s", choices);
    for (char *bar = offer.words; (bar = strchr(bar, '|'));)
        *bar = ' ';
    return offer;
}

static bool lists_choices(const char *text)
{
    return strchr(text, '|') && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz_-|")];
}

struct offer offer_for_value(const struct flag *flag)
{
    if (flag->type == FLAG_SWITCH)
        return (struct offer){.kind = OFFER_NOTHING};
    if (flag->type == FLAG_CHOICE || lists_choices(flag->value))
        return offer_of_words(flag->value);
    if (strcmp(flag->value, "DIR") == 0)
        return (struct offer){.kind = OFFER_FOLDERS};
    if (strcmp(flag->name, "env") == 0)
        return (struct offer){.kind = OFFER_VARIABLES};
    bool is_path = flag->type == FLAG_FILE || flag->type >= FLAG_FILES;
    return (struct offer){.kind = is_path ? OFFER_FILES : OFFER_NOTHING};
}

struct offer offer_for_argument(const struct verb *command)
{
    if (strstr(command->synopsis, "-- CMD"))
        return (struct offer){.kind = OFFER_PROGRAMS};
    if (command->group == GROUP_HISTORY && strstr(command->synopsis, "[ID]"))
        return offer_of_words("last");
    if (strstr(command->synopsis, "FILE") || strstr(command->synopsis, "PATH"))
        return (struct offer){.kind = OFFER_FILES};
    if (lists_choices(command->synopsis))
        return offer_of_words(command->synopsis);
    return (struct offer){.kind = OFFER_NOTHING};
}

void completion_each_flag(struct buffer *out, const char *path, const struct verb *command,
                          void (*visit)(struct buffer *out, const char *path,
                                        const struct flag *flag))
{
    struct flag_sections sections = outline_flags(command);
    for (size_t i = 0; i < sections.count; i++)
        for (const struct flag *flag = sections.items[i].flags; flag->name; flag++)
            if (flag->help)
                visit(out, path, flag);
}

void completion_append_quoted(struct buffer *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            buffer_append_byte(out, '\\');
        /* Outside the quotes, because fish alone reads a backslash inside them as an escape. */
        if (*text == '\'' || *text == '\\')
            buffer_printf(out, "'\\%c'", *text);
        else
            buffer_append_byte(out, *text);
    }
}
