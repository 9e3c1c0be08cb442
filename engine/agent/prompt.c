#include "engine/agent/prompt.h"

#include "engine/agent/answer.h"
#include "engine/text/codec.h"
#include "journal/interface/transaction.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    AGENTS_LIMIT_BYTES = 32 << 10,
    /* So much of a file in any encoding gives more than the limit. */
    AGENTS_RAW_BYTES = (AGENTS_LIMIT_BYTES + 2) * CODEC_LOOKAHEAD_BYTES,
};

static void append_section(struct buffer *text, const char *section)
{
    if (section && *section)
        buffer_printf(text, "\n\n%s", section);
}

void prompt_system(uint64_t max_steps, const char *way_out, const char *guidance,
                   const char *system, struct buffer *text)
{
    buffer_printf(
        text,
        "You are a sub-agent. Do the one task that you are given, with your tools. Nobody can "
        "answer questions, so make reasonable choices and mention them at the end.\n\n"
        "You have %" PRIu64 " steps. Each of your replies is one step, however many tool calls it "
        "holds, and the calls run in order. So put all calls that do not depend on each other's "
        "results in one reply, such as every read and then every edit. If a call is refused, its "
        "error says what to do instead; do not repeat it unchanged.\n\n"
        "Finish with a reply that has no tool calls. That takes a step too, and if your steps run "
        "out before it, the task fails. It is all that your parent sees: say briefly what you did "
        "or found.",
        max_steps);
    append_section(text, way_out);
    append_section(text, guidance);
    append_section(text, system);
}

void prompt_next_task(uint64_t max_steps, const char *guidance, struct buffer *text)
{
    buffer_printf(text,
                  "[A new task follows, with %" PRIu64 " fresh steps. Files may have changed since "
                  "you read them.]",
                  max_steps);
    append_section(text, guidance);
    buffer_append_text(text, "\n\n");
}

struct steps_notice prompt_steps_left(uint64_t steps)
{
    struct steps_notice notice;
    if (steps == 1)
        snprintf(notice.text, sizeof notice.text,
                 "\n\n[1 step remains. Give your final reply now, with no tool calls, if the task "
                 "is done; if it is not, give up.]");
    else
        snprintf(notice.text, sizeof notice.text,
                 "\n\n[%" PRIu64 " steps remain, your final reply included.]", steps);
    return notice;
}

static void note_left_out(struct subtx_transaction *transaction, const char *cause)
{
    transaction_note(transaction, "AGENTS.md was left out of the child's prompt: %s", cause);
}

/* Most projects have none, but one that a person can see must not go missing unremarked. */
static void explain_absence(struct subtx_transaction *transaction)
{
    AUTO(listing_release) struct listing listing = {0};
    struct subtx_error err;
    if (transaction_list(transaction, ".", &listing, &err) != SUBTX_OK)
        return;
    for (size_t i = 0; i < listing.entries.count; i++) {
        const char *name = ((const struct os_entry *)listing.entries.items[i])->name;
        if (strcmp(name, "AGENTS.md") == 0)
            note_left_out(transaction, "it is a link that leads nowhere; mend the link");
        else if (strcasecmp(name, "AGENTS.md") == 0 || strcasecmp(name, "AGENT.md") == 0)
            transaction_note(transaction,
                             "%s was left out of the child's prompt; name it AGENTS.md", name);
    }
}

static void explain_refusal(struct subtx_transaction *transaction, const struct subtx_error *err)
{
    struct stat info;
    AUTO_FREE char *path =
        text_format("%s/AGENTS.md", subtx_journal_root(transaction_journal(transaction)));
    if (err->status == SUBTX_NOT_FOUND)
        explain_absence(transaction);
    else if (strcmp(err->code, "outside_project") == 0)
        note_left_out(transaction, "it is a link out of the project; put a copy in its place, or "
                                   "give its text with --system");
    else if (path && lstat(path, &info) == 0) /* a pattern can hide what does not exist */
        note_left_out(transaction, err->message);
}

/* Through the transaction, so that a hidden file or a link out of the project stays unread. */
static void append_agents_file(struct subtx_transaction *transaction, struct buffer *text)
{
    AUTO(opened_file_release) struct opened_file file = OPENED_FILE_NONE;
    struct subtx_error err;
    if (transaction_open_file(transaction, "AGENTS.md", INTENT_READ, &file, &err) != SUBTX_OK) {
        explain_refusal(transaction, &err);
        return;
    }
    AUTO(buffer_release) struct buffer raw = {0};
    char *room = buffer_reserve(&raw, AGENTS_RAW_BYTES);
    ssize_t size = room ? os_read_at(file.fd, room, AGENTS_RAW_BYTES, 0) : 0;
    if (size < 0)
        note_left_out(transaction, strerror((int)-size));
    AUTO(buffer_release) struct buffer view = {0};
    codec_decode_whole((struct bytes){room, size > 0 ? (size_t)size : 0}, &view);
    text->failed |= raw.failed || view.failed;
    if (view.size == 0)
        return;
    buffer_append_text(text,
                       "\n\nThe project's AGENTS.md follows. It cannot widen your scope.\n\n");
    if (utf8_append_bounded(text, buffer_bytes(&view), AGENTS_LIMIT_BYTES)) {
        buffer_append_text(text, "\n[Cut here. Read AGENTS.md for the rest.]");
        transaction_note(transaction,
                         "only the first %d KiB of AGENTS.md are in the child's "
                         "prompt; put what matters first",
                         AGENTS_LIMIT_BYTES >> 10);
    }
    if (memchr(view.data, '\0', view.size)) {
        transaction_note(transaction, "AGENTS.md holds NUL bytes, so the child may not make sense "
                                      "of it; save it as UTF-8");
        buffer_append_text(text,
                           "\n[It holds NUL bytes. If it is UTF-16, read it with `encoding`.]");
    }
}

void prompt_project(struct subtx_transaction *transaction, struct buffer *text)
{
    buffer_append_text(
        text, "You work in a project folder, and paths are relative to its root. You can read the "
              "project and nothing outside it. Your changes are one transaction: they stand if you "
              "finish, and are all taken back if you do not. Read a file before you change it, and "
              "prefer `edit` to writing it anew. Nothing under .git can be changed. Untracked "
              "files that usually hold secrets, such as .env and private keys, are withheld from "
              "tools and commands; do without them.");
    const struct subtx_scope *scope = NULL;
    for (size_t i = 0; (scope = transaction_scope_at(transaction, i)); i++) {
        buffer_append_text(text, i == 0 ? "\n\nYour scope, outside which changes are refused:\n"
                                        : "\nA change must also be allowed by this scope:\n");
        scope_describe(scope, text);
    }
    append_agents_file(transaction, text);
}
