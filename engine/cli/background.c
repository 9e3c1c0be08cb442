#include "engine/cli/background.h"

#include "engine/cli/print.h"
#include "engine/cli/signals.h"
#include "engine/request/summary.h"
#include "engine/worker/worker.h"

static void print_recovery(struct bytes json)
{
    AUTO_JSON cJSON *event = NULL;
    struct subtx_error err;
    if (json_parse(json, &event, &err) != SUBTX_OK || !json_string_is(event, "event", "recovered"))
        return;
    AUTO(buffer_release) struct buffer text = {0};
    summary_recovery(json_member(event, "recovery"), false, &text);
    print_text(STDERR_FILENO, STYLE_WARNING, buffer_text(&text));
}

/* It is JSON with or without --json, so that a script can take the id either way. */
static void print_id(const struct invocation *invocation, const char *id)
{
    AUTO(buffer_release) struct buffer json = {0};
    json_open_object(&json, NULL);
    json_put_string(&json, "id", id);
    json_close_object(&json);
    print_json(&json);
    if (!invocation->json && !invocation->quiet && isatty(STDOUT_FILENO))
        print_format(STDERR_FILENO, STYLE_DIM,
                     "  watch it: subtx output %s --follow\n  its result: subtx wait %s\n", id, id);
}

enum subtx_status background_start(struct invocation *invocation, struct subtx_error *err)
{
    struct subtx_cancel *cancel = NULL;
    TRY(signals_cancel(&cancel, err));
    AUTO(worker_close_pointer) struct worker *worker = NULL;
    TRY(worker_start(&invocation->request, WORKER_DETACHED, &worker, err));
    struct worker_message message;
    while (worker_await(worker, cancel, &message)) {
        if (message.kind == WORKER_EVENT)
            print_recovery(message.text);
        if (message.kind == WORKER_OPENED)
            print_id(invocation, message.text.data);
        if (message.kind == WORKER_REFUSAL) {
            *err = *message.error;
            return err->status;
        }
    }
    return SUBTX_OK;
}
