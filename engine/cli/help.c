#include "engine/cli/help.h"

#include "engine/cli/describe/outline.h"
#include "engine/cli/parse.h"
#include "engine/verbs/common/terminal.h"

#include <string.h>

enum {
    PAGE_WIDTH = 80,
    FLAG_COLUMN = 26,
    COMMAND_COLUMN = 15,
};

/* Appends `words` from the column `indent`, where the line must stand, and ends the line. */
static void append_wrapped(struct buffer *page, size_t indent, const char *words)
{
    size_t column = indent;
    while (*words) {
        size_t size = strcspn(words, " \n");
        if (column > indent && column + 1 + size > PAGE_WIDTH) {
            buffer_printf(page, "\n%*s", (int)indent, "");
            column = indent;
        }
        size_t start = page->size;
        buffer_printf(page, "%s%.*s", column > indent ? " " : "", (int)size, words);
        column += page->size - start;
        words += size;
        if (*words == '\n') {
            buffer_append_byte(page, '\n');
            column = indent;
        }
        words += *words != '\0';
    }
    buffer_append_byte(page, '\n');
}

static void append_entry(struct buffer *page, const char *term, size_t column, const char *words)
{
    if (strlen(term) + 4 > column)
        buffer_printf(page, "  %s\n%*s", term, (int)column, "");
    else
        buffer_printf(page, "  %-*s", (int)column - 2, term);
    append_wrapped(page, column, words);
}

static void append_sections(struct buffer *page, const struct flag_sections *sections)
{
    for (size_t i = 0; i < sections->count; i++) {
        buffer_printf(page, "\n%s:\n", sections->items[i].title);
        for (const struct flag *flag = sections->items[i].flags; flag->name; flag++) {
            AUTO(buffer_release) struct buffer term = {0};
            buffer_printf(&term, "--%s%s%s", flag->name, flag->value ? " " : "",
                          flag->value ? flag->value : "");
            page->failed |= term.failed;
            if (flag->help)
                append_entry(page, buffer_text(&term), FLAG_COLUMN, flag->help);
        }
    }
    append_entry(page, "-C DIR", FLAG_COLUMN, FOLDER_FLAG_HELP);
}

static void append_examples(struct buffer *page, const struct verb *command)
{
    for (size_t i = 0; i < VERB_EXAMPLES_MAX && command->examples[i]; i++)
        buffer_printf(page, "%s  %s\n", i == 0 ? "\nExamples:\n" : "", command->examples[i]);
}

static void append_commands(struct buffer *page, const struct verb *parent)
{
    const struct verb *previous = NULL;
    for (const struct verb *next = NULL; (next = outline_next(parent, next)); previous = next) {
        if (parent != &outline_program && !previous)
            buffer_append_text(page, "\nCommands:\n");
        else if (parent == &outline_program && (!previous || previous->group != next->group))
            buffer_printf(page, "\n%s:\n", outline_group_title(next->group));
        append_entry(page, next->name, COMMAND_COLUMN, next->summary);
    }
}

void help_print(const struct invocation *invocation, int fd)
{
    const struct verb *command = invocation->command ? invocation->command : &outline_program;
    AUTO(buffer_release) struct buffer page = {0};
    buffer_printf(&page, "Usage: %s %s\n\n", invocation_name(invocation).text, command->synopsis);
    append_wrapped(&page, 0, command->description ? command->description : command->summary);
    append_commands(&page, command);
    struct flag_sections sections = outline_flags(command);
    append_sections(&page, &sections);
    append_examples(&page, command);
    if (!invocation->command) {
        buffer_append_byte(&page, '\n');
        append_wrapped(&page, 0, "Exit status: " EXIT_STATUS_HELP);
    }
    if (!invocation->json) {
        print_buffer(fd, STYLE_PLAIN, &page);
        return;
    }
    AUTO_JSON cJSON *document = cJSON_CreateObject();
    json_add_buffer(document, "help", &page);
    print_json(document);
}
