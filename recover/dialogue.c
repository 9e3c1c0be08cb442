#include "recover/dialogue.h"

#include "recover/display.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    PATHS_SHOWN = 10,
    REPLY_BYTES = 32,
};

struct option {
    const char *word;
    const char *word_for_all;
    const char *meaning;
};

static const struct option options[] = {
    [SUBTX_CHOICE_DEFER] = {"defer", "Defer", "leave it held, and ask again next time (Enter)"},
    [SUBTX_CHOICE_KEEP] = {"keep", "Keep", "leave it as it is now"},
    [SUBTX_CHOICE_RESTORE] = {"restore", "Restore",
                              "as it was before the task; this can be undone"},
    [SUBTX_CHOICE_MERGE] = {"merge", "Merge", "take out the task's changes, and keep the others"},
};
static const enum subtx_choice menu[] = {SUBTX_CHOICE_KEEP, SUBTX_CHOICE_RESTORE,
                                         SUBTX_CHOICE_MERGE, SUBTX_CHOICE_DEFER};

static bool is_possible(const struct subtx_question *question, enum subtx_choice choice)
{
    if (choice == SUBTX_CHOICE_RESTORE)
        return question->can_restore;
    return choice != SUBTX_CHOICE_MERGE || question->can_merge;
}

/* The terminal */

/* False once the person wants to stop. */
static bool wait_for(const struct dialogue *dialogue, int fd, short event)
{
    struct pollfd watched[] = {{fd, event, 0}, {dialogue->cancel_fd, POLLIN, 0}};
    while (poll(watched, COUNT_OF(watched), -1) < 0)
        if (errno != EINTR)
            return false;
    return watched[1].revents == 0;
}

static bool say(const struct dialogue *dialogue, const struct buffer *text)
{
    for (size_t done = 0; done < text->size;) {
        ssize_t written = write(dialogue->output_fd, text->data + done, text->size - done);
        if (written >= 0)
            done += (size_t)written;
        else if ((errno != EINTR && errno != EAGAIN) ||
                 !wait_for(dialogue, dialogue->output_fd, POLLOUT))
            return false;
    }
    return !text->failed;
}

/* One line without its blanks; byte by byte, since what follows it is somebody else's to read. */
static bool read_reply(const struct dialogue *dialogue, char reply[static REPLY_BYTES])
{
    for (size_t size = 0; wait_for(dialogue, dialogue->input_fd, POLLIN);) {
        char byte = 0;
        ssize_t got = read(dialogue->input_fd, &byte, 1);
        if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN))
            return false;
        reply[size] = '\0';
        if (byte == '\n' || byte == '\r')
            return true;
        if (got > 0 && byte != ' ' && byte != '\t' && size < REPLY_BYTES - 1)
            reply[size++] = byte;
    }
    return false;
}

/* The words */

static void append_heading(struct buffer *text, bool colour, const char *label, const char *name)
{
    buffer_printf(text, "\n%s%s", colour ? "\033[1;33m" : "", label);
    display_line(text, bytes_of(name));
    buffer_append_text(text, colour ? "\033[0m" : "");
}

static void append_time(struct buffer *text, int64_t time_ms)
{
    time_t seconds = (time_t)(time_ms / 1000);
    struct tm parts;
    char local[32];
    bool known = localtime_r(&seconds, &parts) && strftime(local, sizeof local, "%F %T", &parts);
    buffer_append_text(text, known ? local : "an unknown time");
}

static void append_introduction(struct buffer *text, bool colour, const struct subtx_report *task)
{
    append_heading(text, colour, "Task ", task->id);
    if (strcmp(task->reason, "crashed") == 0) {
        buffer_append_text(text, " died, last active ");
    } else {
        buffer_append_text(text, " was rolled back (");
        display_line(text, bytes_of(task->reason));
        buffer_append_text(text, ") at ");
    }
    append_time(text, task->ended_ms);
    buffer_append_text(text, ": ");
    display_line(text, bytes_of(task->description));
    buffer_append_byte(text, '\n');
    for (size_t i = 0; i < task->restored.count && i < PATHS_SHOWN; i++) {
        buffer_append_text(text, "  put back   ");
        display_line(text, bytes_of(task->restored.items[i]));
        buffer_append_byte(text, '\n');
    }
    if (task->restored.count > PATHS_SHOWN)
        buffer_printf(text, "  put back   ... and %zu more\n", task->restored.count - PATHS_SHOWN);
}

static void append_moves(struct buffer *text, struct subtx_moves moves)
{
    for (size_t i = 0; i < moves.count && i < PATHS_SHOWN; i++) {
        buffer_append_text(text, "  moved      ");
        display_line(text, bytes_of(moves.items[i]->source));
        buffer_append_text(text, " -> ");
        display_line(text, bytes_of(moves.items[i]->destination));
        buffer_append_byte(text, '\n');
    }
    if (moves.count > PATHS_SHOWN)
        buffer_printf(text, "  moved      ... and %zu more\n", moves.count - PATHS_SHOWN);
    if (moves.count > 0 && moves.items[0]->resumes)
        buffer_append_text(text, "  Some of this group has gone back already.\n");
}

static bool append_patch(struct buffer *text, bool colour, const char *title, const char *patch)
{
    buffer_printf(text, "\n%s\n%s", title, *patch ? "" : "(nothing that a diff can show)\n");
    return display_patch(text, bytes_of(patch), (struct patch_look){colour, .brief = true});
}

static void append_question(struct buffer *text, bool colour, const struct subtx_question *question)
{
    append_heading(text, colour, "Held: ", question->path);
    if (question->remaining > 0)
        buffer_printf(text, " (%zu more after this)", question->remaining);
    buffer_append_text(text, "\n  ");
    display_line(text, bytes_of(question->reason));
    buffer_append_byte(text, '\n');
    append_moves(text, question->moves);
    bool cut = append_patch(text, colour, "What the task did:", question->own_patch);
    cut |= append_patch(text, colour, "What somebody else did since:", question->other_patch);
    if (cut)
        buffer_printf(text, "\nCut short. Type `show` to see both whole, or run `subtx diff %s`.\n",
                      question->transaction->id);
}

static void append_whole(struct buffer *text, bool colour, const struct subtx_question *question)
{
    struct patch_look look = {.colour = colour};
    buffer_append_text(text, "\nWhat the task did:\n");
    display_patch(text, bytes_of(question->own_patch), look);
    buffer_append_text(text, "\nWhat somebody else did since:\n");
    display_patch(text, bytes_of(question->other_patch), look);
}

static void append_menu(struct buffer *text, const struct subtx_question *question)
{
    buffer_append_byte(text, '\n');
    for (size_t i = 0; i < COUNT_OF(menu); i++) {
        const struct option *option = &options[menu[i]];
        buffer_printf(text, "  %c  %-8s %s\n", option->word[0], option->word,
                      is_possible(question, menu[i]) ? option->meaning : "(not possible here)");
    }
    buffer_append_text(text, "  A capital letter answers for all the rest too.\n");
}

/* The answers */

static bool is_short_for(const char *reply, const char *word)
{
    return *reply && strncmp(reply, word, strlen(reply)) == 0;
}

/* False if the reply is no answer that can be given here. */
static bool understand(struct dialogue *dialogue, const struct subtx_question *question,
                       const char *reply, enum subtx_choice *choice)
{
    *choice = SUBTX_CHOICE_DEFER;
    for (size_t i = 0; i < COUNT_OF(menu); i++) {
        bool for_all = is_short_for(reply, options[menu[i]].word_for_all);
        if (!for_all && !is_short_for(reply, options[menu[i]].word))
            continue;
        if (!is_possible(question, menu[i]))
            return false;
        dialogue->for_all = for_all;
        *choice = dialogue->choice_for_all = menu[i];
        return true;
    }
    return *reply == '\0';
}

static enum subtx_choice defer_the_rest(struct dialogue *dialogue)
{
    AUTO(buffer_release) struct buffer text = {0};
    buffer_append_text(&text, "\nThe rest is deferred.\n\n");
    say(dialogue, &text);
    dialogue->for_all = true;
    return dialogue->choice_for_all = SUBTX_CHOICE_DEFER;
}

enum subtx_choice dialogue_ask(void *dialogue, const struct subtx_question *question)
{
    struct dialogue *self = dialogue;
    /* Where the answer for all cannot be given, the person gets to choose another. */
    if (self->for_all && is_possible(question, self->choice_for_all))
        return self->choice_for_all;

    bool colour = display_has_colour(self->output_fd);
    AUTO(buffer_release) struct buffer text = {0};
    if (strcmp(self->introduced, question->transaction->id) != 0)
        append_introduction(&text, colour, question->transaction);
    snprintf(self->introduced, sizeof self->introduced, "%s", question->transaction->id);
    append_question(&text, colour, question);

    for (;;) {
        append_menu(&text, question);
        buffer_append_text(&text, "keep, restore, merge or defer? [d] ");
        char reply[REPLY_BYTES];
        if (!say(self, &text) || !read_reply(self, reply))
            return defer_the_rest(self);
        enum subtx_choice choice;
        if (understand(self, question, reply, &choice))
            return choice;
        buffer_resize(&text, 0);
        if (is_short_for(reply, "show"))
            append_whole(&text, colour, question);
        else
            buffer_append_text(&text, "That is not an answer here.\n");
    }
}

enum subtx_inferred dialogue_ask_inferred(const struct dialogue *dialogue,
                                          const struct subtx_report *work, struct subtx_list paths)
{
    AUTO(buffer_release) struct buffer text = {0};
    append_heading(&text, display_has_colour(dialogue->output_fd), "Undo ", work->id);
    buffer_append_text(&text, ": ");
    display_line(&text, bytes_of(work->description));
    buffer_append_text(&text, "\nThese changed while the agent's commands ran. A save of your own "
                              "would look the same.\n");
    for (size_t i = 0; i < paths.count; i++) {
        buffer_append_text(&text, "  ");
        display_line(&text, bytes_of(paths.items[i]));
        buffer_append_byte(&text, '\n');
    }
    for (char reply[REPLY_BYTES];; buffer_resize(&text, 0)) {
        buffer_append_text(&text, "[t]ake them back too, [l]eave them, or undo nothing (Enter)? ");
        if (!say(dialogue, &text) || !read_reply(dialogue, reply) || !reply[0])
            return SUBTX_INFERRED_REFUSE;
        if (strncasecmp(reply, "take", strlen(reply)) == 0)
            return SUBTX_INFERRED_TAKE;
        if (strncasecmp(reply, "leave", strlen(reply)) == 0)
            return SUBTX_INFERRED_LEAVE;
    }
}
