#include "engine/request/handover.h"

#include "engine/agent/answer.h"
#include "engine/request/secrecy.h"
#include "engine/text/name.h"
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"

#include <string.h>

enum {
    LEAST_ROOM_BYTES = 2 << 10,
    MOST_ROOM_BYTES = 32 << 10,
    INSTRUCTION_LIMIT_BYTES = 256 << 10,
    MESSAGES_LIMIT_BYTES = 64 << 10,
};

struct writer {
    struct subtx_transaction *transaction;
    const struct redactor *redactor;
    size_t room;
    struct buffer *text;
};

static void append_cut(struct buffer *text, struct bytes part, size_t limit)
{
    if (utf8_append_bounded(text, part, limit))
        buffer_append_text(text, "\n[cut here]");
}

/* Blanks before it cuts, so that no half of a secret is left. */
static void append_blanked(const struct writer *writer, const char *title, struct bytes part,
                           size_t limit)
{
    AUTO(buffer_release) struct buffer blanked = {0};
    redactor_blank(writer->redactor, part, &blanked);
    if (part.size > 0)
        buffer_printf(writer->text, "\n\n%s\n", title);
    append_cut(writer->text, buffer_bytes(&blanked), limit);
    writer->text->failed |= blanked.failed;
}

/* Tests tell what failed at their end. */
static void append_output(const struct writer *writer, const char *output)
{
    AUTO(buffer_release) struct buffer blanked = {0};
    redactor_blank(writer->redactor, bytes_of(output), &blanked);
    size_t limit = writer->room / 2;
    size_t skipped = blanked.size > limit ? blanked.size - limit : 0;
    buffer_append_text(writer->text, skipped > 0 ? "\n[the start is left out]\n" : "\n");
    utf8_append_bounded(writer->text, bytes_of(buffer_text(&blanked) + skipped), SIZE_MAX);
    writer->text->failed |= blanked.failed;
}

/* The newest that fit, and always the last. */
static void append_newest(struct buffer *text, const char *title, const struct list *parts,
                          size_t limit)
{
    size_t first = parts->count;
    for (size_t size = 0; first > 0; first--) {
        size += strlen(title) + strlen(parts->items[first - 1]);
        if (size > limit && first < parts->count)
            break;
    }
    if (first > 0)
        buffer_printf(text, "\n\n[%zu older ones are left out]", first);
    for (size_t i = first; i < parts->count; i++) {
        buffer_printf(text, "\n\n%s\n", title);
        append_cut(text, bytes_of(parts->items[i]), limit);
    }
}

/* The changes */

static bool is_visible(const struct writer *writer, const char *path)
{
    struct subtx_error err;
    return transaction_check(writer->transaction, ACCESS_READ, path, &err) == SUBTX_OK;
}

static void add_line(const struct writer *writer, const char *label, const char *path,
                     const char *destination, struct buffer *lines)
{
    if (lines->size > writer->room || !is_visible(writer, path) ||
        (destination && !is_visible(writer, destination)))
        return;
    AUTO(arena_release) struct arena arena = {0};
    const char *from = name_show(&arena, path, NAME_IN_LINE);
    const char *to = destination ? name_show(&arena, destination, NAME_IN_LINE) : "";
    if (from && to)
        buffer_printf(lines, "%s %s%s%s\n", label, from, destination ? " -> " : "", to);
    lines->failed |= arena.failed;
}

static enum subtx_status list_files(const struct writer *writer, struct buffer *lines,
                                    struct subtx_error *err)
{
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    TRY(subtx_transaction_report(writer->transaction, &report, err));
    for (size_t i = 0; i < report->moved.count; i++)
        add_line(writer, "moved", report->moved.items[i]->source,
                 report->moved.items[i]->destination, lines);
    for (size_t i = 0; i < report->written.count; i++)
        add_line(writer, "written", report->written.items[i], NULL, lines);
    for (size_t i = 0; i < report->deleted.count; i++)
        add_line(writer, "deleted", report->deleted.items[i], NULL, lines);
    return lines->failed ? error_memory(err) : SUBTX_OK;
}

/* One scope that hides what any of the transaction's does. */
static enum subtx_status gather_hidden(const struct subtx_transaction *transaction,
                                       struct subtx_scope **visible, struct subtx_error *err)
{
    TRY(subtx_scope_new(visible, err));
    const struct subtx_scope *scope = NULL;
    for (size_t i = 0; (scope = transaction_scope_at(transaction, i)); i++)
        for (size_t j = 0; j < scope_rule_count(scope); j++)
            if (scope_rule_at(scope, j).rule == SUBTX_RULE_HIDE)
                TRY(subtx_scope_add(*visible, SUBTX_RULE_HIDE, scope_rule_at(scope, j).pattern,
                                    err));
    return SUBTX_OK;
}

static int take_until_too_long(void *context, struct bytes chunk)
{
    struct buffer *patch = context;
    if (patch->size <= MOST_ROOM_BYTES)
        buffer_append(patch, chunk.data, chunk.size);
    return 0;
}

static enum subtx_status append_changes(const struct writer *writer, struct subtx_error *err)
{
    struct subtx_transaction *transaction = writer->transaction;
    AUTO(subtx_scope_free_pointer) struct subtx_scope *visible = NULL;
    AUTO(buffer_release) struct buffer changes = {0};
    TRY(subtx_transaction_flush(transaction, err));
    transaction_checkpoint(transaction);
    TRY(gather_hidden(transaction, &visible, err));
    TRY(history_diff(transaction_journal(transaction), subtx_transaction_id(transaction), visible,
                     &(struct sink){take_until_too_long, &changes}, err));
    if (changes.failed)
        return error_memory(err);
    const char *title = "The changes so far, which are in the files already:";
    /* A binary file's patch is of no use to a model, and no secret in it could be blanked. */
    if (changes.size > writer->room || strstr(buffer_text(&changes), "\nGIT binary patch\n")) {
        title = "The files changed so far:";
        buffer_resize(&changes, 0);
        TRY(list_files(writer, &changes, err));
    }
    append_blanked(writer, title, buffer_bytes(&changes), writer->room);
    if (changes.size == 0)
        buffer_append_text(writer->text, "\n\nNo file has been changed so far.");
    return SUBTX_OK;
}

/* The child cannot read its own side anywhere else, so that gets all the room there is. */
static enum subtx_status append_conflicts(const struct writer *writer, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer own = {0};
    AUTO(buffer_release) struct buffer other = {0};
    enum subtx_status status = transaction_diff_conflicts(writer->transaction, &own, &other, err);
    if (status != SUBTX_OK) /* what it may not read it cannot mend, and the landing says so */
        return status == SUBTX_DENIED ? SUBTX_OK : status;
    append_blanked(writer,
                   "But these changes were set aside, because somebody else has changed the same "
                   "lines or paths. Those files now show their version. For every file below, make "
                   "the change again on top of theirs, or nothing will land:",
                   buffer_bytes(&own), ANSWER_LIMIT_BYTES);
    append_blanked(writer, "Their changes:", buffer_bytes(&other), writer->room);
    return own.failed || other.failed ? error_memory(err) : SUBTX_OK;
}

/* Every secret of the project, since earlier work may have been let read more than this is. */
static enum subtx_status learn_secrets(struct blanking *blanking, struct subtx_error *err)
{
    const char *everything = ".";
    AUTO(guard_close_pointer) struct guard *guard = NULL;
    TRY(blanking_start(blanking, &(struct confined_command){0}, err));
    TRY(guard_open(blanking->work->journal, SUBTX_GUARD_MODEL, (struct subtx_list){&everything, 1},
                   &guard, err));
    TRY(guard_look(guard, err));
    struct list files = guard_exposed_contents(guard);
    for (size_t i = 0; i < files.count; i++)
        redactor_add_file(&blanking->redactor, *(const struct bytes *)files.items[i]);
    return SUBTX_OK;
}

enum subtx_status handover_write(const struct handover *handover, struct work *work,
                                 struct buffer *text, struct subtx_error *err)
{
    AUTO(blanking_release) struct blanking blanking = {.work = work};
    TRY(learn_secrets(&blanking, err));
    size_t room =
        handover->room && handover->room < MOST_ROOM_BYTES ? handover->room : MOST_ROOM_BYTES;
    room = room < LEAST_ROOM_BYTES ? LEAST_ROOM_BYTES : room;
    struct writer writer = {work->transaction, &blanking.redactor, room, text};

    buffer_append_text(text, "[You take over a task that was begun in another conversation. Go on "
                             "from where it stands. Read each file before you change it.]");
    append_newest(text, "An earlier task, only for background:", &handover->earlier_tasks,
                  room / 2);
    buffer_append_text(text, "\n\nThe task:\n");
    append_cut(text, bytes_of(handover->instruction), INSTRUCTION_LIMIT_BYTES);
    TRY(append_changes(&writer, err));
    TRY(append_conflicts(&writer, err));
    if (handover->reply)
        append_blanked(&writer, "The last reply:", bytes_of(handover->reply), room / 2);
    append_blanked(&writer, "Why it stopped:", bytes_of(handover->cause), room / 2);
    if (handover->verify_failure)
        append_blanked(&writer, "The last verify:", bytes_of(handover->verify_failure), room / 2);
    if (handover->output)
        append_output(&writer, handover->output);
    append_newest(text, "A message from your parent:", &handover->messages, MESSAGES_LIMIT_BYTES);
    return text->failed ? error_memory(err) : SUBTX_OK;
}
