#include "engine/request/secrecy.h"

#include "engine/confine/policy/environment.h"
#include "engine/json/value.h"
#include "journal/base/path.h"
#include "journal/interface/secrets.h"
#include "journal/interface/transaction.h"
#include "journal/os/file.h"

void secrecy_configure(const struct request *request, struct subtx_transaction_options *options)
{
    options->guard = request_has_model(request)  ? SUBTX_GUARD_MODEL
                     : request_can_leak(request) ? SUBTX_GUARD_SECRETS
                                                 : SUBTX_GUARD_NONE;
    options->scope_from_model = request->for_model;
    options->exposed = list_view(&request->expose);
}

/* Only now, since its steps were judged when they were first made, by a scope that is gone. */
enum subtx_status secrecy_inherit(struct work *work, struct subtx_error *err)
{
    if (!transaction_redoes_models_work(work->transaction))
        return SUBTX_OK;
    work->inherited = *work->request;
    work->inherited.for_model = true;
    work->request = &work->inherited;
    return transaction_inherit_guard(work->transaction, err);
}

void blanking_release(struct blanking *blanking)
{
    redactor_release(&blanking->redactor);
    for (size_t i = 0; i < COUNT_OF(blanking->pending); i++)
        buffer_release(&blanking->pending[i]);
}

/* Such as `--expose ~/.netrc`. Those in the project are the guard's to tell. */
static void add_outside_files(const struct request *request, struct redactor *redactor)
{
    AUTO(arena_release) struct arena arena = {0};
    for (size_t i = 0; i < request->expose.count; i++) {
        const char *path = request->expose.items[i];
        if (path_within(path, request->root))
            continue;
        struct bytes contents = guard_read_secret(&arena, path);
        if (contents.data)
            redactor_add_file(redactor, contents);
    }
    redactor->arena.failed |= arena.failed;
}

static void pass_on(const struct blanking *blanking, int fd, const struct buffer *text)
{
    const struct run_hooks *hooks = &blanking->work->hooks;
    if (text->size > 0 && !text->failed)
        hooks->output(hooks->context, fd, buffer_bytes(text));
}

static void relay(void *context, int fd, struct bytes text)
{
    struct blanking *blanking = context;
    struct buffer *pending = &blanking->pending[fd == STDERR_FILENO];
    AUTO(buffer_release) struct buffer blanked = {0};
    /* The search before the command has found more by now. */
    redactor_learn(&blanking->redactor, transaction_guard(blanking->work->transaction));
    buffer_append(pending, text.data, text.size);
    redactor_blank_pending(&blanking->redactor, pending, &blanked);
    pass_on(blanking, fd, &blanked);
}

enum subtx_status blanking_start(struct blanking *blanking, struct confined_command *command,
                                 struct subtx_error *err)
{
    const struct request *request = blanking->work->request;
    struct guard *guard = transaction_guard(blanking->work->transaction);
    environment_add_secrets(&request->env, &blanking->redactor);
    if (guard)
        add_outside_files(request, &blanking->redactor);
    TRY(guard_look(guard, err));
    redactor_learn(&blanking->redactor, guard);
    const struct list *arguments = &command->arguments;
    for (size_t i = 0; i < arguments->count; i++)
        TRY(redactor_check_written(&blanking->redactor, arguments->items[i], err));
    if (command->streams.output && blanking->work->hooks.stores_output) {
        command->streams.output = relay;
        command->streams.context = blanking;
    }
    return blanking->redactor.arena.failed ? error_memory(err) : SUBTX_OK;
}

void blanking_finish(struct blanking *blanking, struct bytes transcript, struct buffer *output)
{
    redactor_learn(&blanking->redactor, transaction_guard(blanking->work->transaction));
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        AUTO(buffer_release) struct buffer blanked = {0};
        redactor_blank(&blanking->redactor, buffer_bytes(&blanking->pending[fd == STDERR_FILENO]),
                       &blanked);
        pass_on(blanking, fd, &blanked);
    }
    redactor_blank(&blanking->redactor, transcript, output);
}
