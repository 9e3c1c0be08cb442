#include "engine/request/review.h"
#include "engine/cli/foreground.h"
#include "engine/request/cure.h"
#include "engine/request/overview.h"
#include "engine/request/runner.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/review/keyboard.h"
#include "engine/verbs/review/session.h"
#include "journal/interface/former.h"
#include "journal/interface/project.h"
#include "journal/interface/waiting.h"

#include <string.h>

enum {
    SHOWN_FILE_BYTES = 8 << 20,
    SHOWN_TOTAL_BYTES = 512 << 20, /* all of it is held in memory */
};

extern const struct verb verb_resume;

static const struct flag parameters[] = {
    {ARGUMENT("id", TEXT, OPTIONAL)},
    {0},
};

/* The draft as it was when the review began. Nothing is locked while the person reads. */
struct review {
    const struct call *call;
    struct subtx_cancel *cancel;
    struct subtx_journal *journal;
    const struct subtx_report *report;
    struct request terms;
    cJSON *result;
    struct parts *parts;
    struct sheet sheet;
    struct subject subject;
};

static void review_release(struct review *review)
{
    sheet_release(&review->sheet);
    parts_close(review->parts);
    cJSON_Delete(review->result);
    request_release(&review->terms);
    subtx_journal_close(review->journal);
}

static enum subtx_status find_draft(struct review *review, struct subtx_error *err)
{
    const char *id = argument_text(review->call, "id");
    uint64_t wanted = 0;
    TRY(review_find(review->journal, id, &wanted, err));
    struct list reports = {0};
    TRY(waiting_list(review->journal, review->call->arena, &reports, err));
    for (size_t i = 0; i < reports.count; i++) {
        uint64_t number = 0;
        review->report = reports.items[i];
        TRY(history_number(review->journal, review->report->id, &number, err));
        if (number == wanted)
            return SUBTX_OK;
    }
    return error_set(err, SUBTX_INVALID, "not_waiting",
                     "transaction %s does not wait for review; `subtx status` lists those that do",
                     id ? id : "last");
}

static enum subtx_status read_subject(struct review *review, struct subtx_error *err)
{
    const struct request *project = review->call->project;
    AUTO(former_release) struct former former = {0};
    TRY(former_read(review->journal, review->report->id, &former, err));
    TRY(request_from_terms(former.settings, project->root, &review->terms, err));
    review->result = result_from_history(review->report, subtx_journal_store(review->journal));
    const char *instruction = review->terms.instruction;
    review->subject = (struct subject){
        .id = review->report->id,
        .task = instruction ? instruction : review->report->description,
        .messages = review->terms.messages,
        .result = review->result,
        .verify = review->terms.verify,
        .can_send_back = project->model != NULL,
    };
    return json_check(review->result, err);
}

static enum subtx_status read_files(struct review *review, struct subtx_error *err)
{
    TRY(parts_open(review->journal, review->report->id, &review->parts, err));
    size_t held = 0;
    for (size_t i = 0; i < parts_count(review->parts); i++) {
        const struct item *item = parts_item(review->parts, i);
        bool fits =
            !item->edited || (item->before.size <= SHOWN_FILE_BYTES &&
                              item->after.size <= SHOWN_FILE_BYTES && held < SHOWN_TOTAL_BYTES);
        AUTO(buffer_release) struct buffer before = {0};
        AUTO(buffer_release) struct buffer after = {0};
        if (fits)
            TRY(parts_read(review->parts, i, &before, &after, err));
        struct bytes contents[] = {buffer_bytes(&before), buffer_bytes(&after)};
        TRY(sheet_add(&review->sheet, item, fits ? contents : NULL, err));
        held += before.size + after.size;
    }
    return SUBTX_OK;
}

/* Accepting and rejecting check the same under the draft's lock. */
static enum subtx_status check_unchanged(const struct review *review, struct subtx_error *err)
{
    AUTO(parts_close_pointer) struct parts *now = NULL;
    TRY(parts_open(review->journal, review->subject.id, &now, err));
    return parts_check(now, &(struct selection){.digest = parts_digest(review->parts)}, NULL, err);
}

static void print_rejection(const struct review *review)
{
    print_format(STDOUT_FILENO, STYLE_PLAIN,
                 "What did not land is now rejected. To have it after all: subtx redo %s\n",
                 review->subject.id);
}

/* The reply has been read, and after a failure the next step is here and no other command. */
static void print_landing(const struct call *call, struct result *result)
{
    cJSON_DeleteItemFromObject(result->value, "reply");
    cJSON_DeleteItemFromObject(result->value, "results");
    cJSON_DeleteItemFromObject(result->value, "provider_requests");
    const char *problem = json_string(json_member(result->value, "error"), "message");
    if (result->exit_status != EXIT_ROLLED_BACK || !problem) {
        print_result(call, result->value);
        return;
    }
    const char *output = json_string(json_member(result->value, "verify"), "output");
    if (output && *output && json_string_is(result->value, "reason", "verify_failed"))
        print_format(STDOUT_FILENO, STYLE_PLAIN, "%s%s", output,
                     output[strlen(output) - 1] == '\n' ? "" : "\n");
    print_problem(problem);
    print_text(STDOUT_FILENO, STYLE_WARNING, "Nothing landed, and the draft goes on waiting.\n");
}

static enum subtx_status confirm(struct review *review, struct result *result,
                                 struct subtx_error *err)
{
    struct hunk_counts counts = sheet_count(&review->sheet, 0, review->sheet.pieces.count);
    struct selection selection = {.digest = parts_digest(review->parts)};
    if (counts.of[ACCEPTED] == 0) {
        AUTO(result_release) struct result rejected = {0};
        TRY(request_reject(review->call->project, review->subject.id, &selection, &rejected, err));
        print_rejection(review);
        return SUBTX_OK;
    }
    AUTO(arena_release) struct arena arena = {0};
    if (counts.of[ACCEPTED] < counts.all) /* all of it lands under the draft's own id */
        TRY(sheet_select(&review->sheet, &arena, &selection, err));
    if (review->subject.verify.count > 0)
        print_text(STDOUT_FILENO, STYLE_DIM, "Verifying...\n");
    TRY(request_accept(review->call->project, review->subject.id, &selection,
                       &(struct run_hooks){.cancel = review->cancel}, result, err));
    print_landing(review->call, result);
    if (result->exit_status != EXIT_DONE || counts.of[ACCEPTED] == counts.all)
        return SUBTX_OK;
    if (selection.rejects_rest)
        print_rejection(review);
    else
        print_format(STDOUT_FILENO, STYLE_PLAIN, "To go on with the rest: subtx review %s\n",
                     review->subject.id);
    return SUBTX_OK;
}

static enum subtx_status send_back(const struct review *review, const char *message,
                                   struct result *result, struct subtx_error *err)
{
    TRY(check_unchanged(review, err));
    AUTO(request_release) struct request request = {0};
    TRY(request_copy(review->call->project, &request, err));
    AUTO_JSON cJSON *arguments = cJSON_CreateObject();
    json_add_string(arguments, "id", review->subject.id);
    json_add_string(arguments, "message", message);
    TRY(json_check(arguments, err));
    struct call call = *review->call;
    call.arguments = arguments;
    call.project = &request;
    TRY(verb_resume.prepare(&call, &request, err));
    return foreground_run(&call, result, err);
}

/* Whether the answers are still about the draft that waits, so that others may fare better. */
static bool can_go_on(const struct review *review)
{
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    struct subtx_error err;
    return !subtx_cancel_requested(review->cancel) &&
           subtx_history_find(review->journal, review->subject.id, &report, &err) == SUBTX_OK &&
           report->outcome == SUBTX_OUTCOME_WAITING && check_unchanged(review, &err) == SUBTX_OK;
}

static enum subtx_status converse(struct review *review, struct result *result,
                                  struct subtx_error *err)
{
    for (enum session_start start = START_AT_OVERVIEW;; start = START_AFTER_FAILURE) {
        enum verdict verdict = VERDICT_QUIT;
        AUTO(buffer_release) struct buffer message = {0};
        TRY(session_run(&review->sheet, &review->subject, start, subtx_cancel_fd(review->cancel),
                        &verdict, &message, err));
        if (verdict == VERDICT_QUIT) {
            print_format(STDOUT_FILENO, STYLE_PLAIN, "Nothing was changed; %s goes on waiting.\n",
                         review->subject.id);
            return SUBTX_OK;
        }
        result_release(result);
        result->exit_status = EXIT_DONE;
        enum subtx_status status = verdict == VERDICT_CONFIRMED
                                       ? confirm(review, result, err)
                                       : send_back(review, buffer_text(&message), result, err);
        if ((status == SUBTX_OK && result->exit_status != EXIT_ROLLED_BACK) || !can_go_on(review))
            return status;
        if (status != SUBTX_OK) {
            print_problem(error_with_cure(err).message);
            result->exit_status = EXIT_REFUSED;
        }
    }
}

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    AUTO(review_release) struct review review = {.call = call};
    TRY(overview_open_journal(call->project, &review.journal, err));
    TRY(find_draft(&review, err));
    const char *id = review.report->id;
    if (!call->in_words || !keyboard_is_there())
        return error_set(err, SUBTX_INVALID, "no_terminal",
                         "review asks on a terminal, and without --json. Otherwise use:\n"
                         "  subtx show %s\n  subtx diff %s\n  subtx accept %s [-- PATH...]\n"
                         "  subtx reject %s\n  subtx resume %s MESSAGE",
                         id, id, id, id, id);
    TRY(read_subject(&review, err));
    TRY(read_files(&review, err));
    TRY(call->catch_signals(&review.cancel, err));
    return converse(&review, result, err);
}

const struct verb verb_review = {
    .parameters = parameters,
    .handle = handle,
    .name = "review",
    .group = GROUP_WORK,
    .order = 45,
    .synopsis = "[ID] [--model PROTOCOL/NAME]",
    .summary = "accept or reject a waiting draft, hunk by hunk",
    .description =
        "Shows the task, the reply, the verify result and the files, then asks about each hunk "
        "with the keys of `git add -p`; ? lists them. Nothing changes until you confirm the "
        "summary. Then what you accepted is merged, verified by itself and landed. What is "
        "undecided goes on waiting, and `subtx redo` can still bring what you rejected.\n\n"
        "The key m sends the draft back to a child with a message, as `subtx resume` does; the "
        "model's flags are for that. By default ID is the one draft that waits.\n\n"
        "A new or deleted file, a link, a binary file and a file over 8 MiB are taken whole.",
    .examples = {"subtx review", "subtx review 3f9c --model anthropic/claude-sonnet-4-5"},
    .request_flags = {&request_model_flags},
    .effect = EFFECT_REPLACES,
};
