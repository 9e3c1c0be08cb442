#include "engine/agent/dispatcher.h"

#include "engine/agent/answer.h"
#include "engine/agent/prompt.h"
#include "engine/json/json.h"
#include "engine/secrets/redactor.h"
#include "journal/base/path.h"
#include "journal/interface/transaction.h"

#include <string.h>

struct dispatcher {
    struct subtx_dispatcher public;
    struct dispatcher_options options;
    struct subtx_transaction *transaction;
    struct toolbox *toolbox;
    struct arena arena;
    struct buffer guidance;
    struct redactor redactor;
};

static enum subtx_status check_written(const struct redactor *redactor, const cJSON *value,
                                       struct subtx_error *err)
{
    for (const cJSON *item = value->child; item; item = item->next)
        TRY(check_written(redactor, item, err));
    return cJSON_IsString(value) ? redactor_check_written(redactor, value->valuestring, err)
                                 : SUBTX_OK;
}

/* The blanked form may come from an earlier transaction, so the guard looks at the file first. */
static enum subtx_status refuse_blanked(struct dispatcher *self, const cJSON *arguments,
                                        struct subtx_error *err)
{
    struct guard *guard = transaction_guard(self->transaction);
    const char *root = subtx_journal_root(transaction_journal(self->transaction));
    const char *given = json_string(arguments, "path");
    AUTO_FREE char *path = NULL;
    TRY(guard_look(guard, err));
    enum subtx_status status = given ? path_clean(root, given, &path, err) : SUBTX_OK;
    if (path)
        status = guard_check(guard, ACCESS_READ, path, err);
    if (status == SUBTX_IO) /* any other cause is the tool's to tell */
        return status;
    redactor_learn(&self->redactor, guard);
    return check_written(&self->redactor, arguments, err);
}

static enum subtx_status call_file_tool(struct dispatcher *self, const char *name,
                                        const cJSON *arguments, struct buffer *result,
                                        struct subtx_error *err)
{
    const struct guard *guard = transaction_guard(self->transaction);
    const struct tool_info *tool = tool_find(name);
    if (guard && tool && tool->changes)
        TRY(refuse_blanked(self, arguments, err));
    AUTO(buffer_release) struct buffer text = {0};
    enum subtx_status status = toolbox_call(self->toolbox, name, arguments, &text, err);
    redactor_learn(&self->redactor, guard);
    redactor_blank(&self->redactor, buffer_bytes(&text), result);
    result->failed |= text.failed;
    if (status != SUBTX_OK)
        redactor_blank_error(&self->redactor, err);
    return status;
}

static enum subtx_status call_tool(struct dispatcher *self, const char *name,
                                   const cJSON *arguments, struct buffer *result,
                                   struct subtx_error *err)
{
    for (size_t i = 0; i < self->options.extra_count; i++) {
        const struct extra_tool *extra = &self->options.extras[i];
        if (strcmp(extra->tool.name, name) == 0) {
            TRY(subtx_transaction_flush(self->transaction, err));
            transaction_checkpoint(self->transaction);
            return extra->call(extra->context, self->toolbox, arguments, result, err);
        }
    }
    return call_file_tool(self, name, arguments, result, err);
}

enum subtx_status dispatcher_call(const struct subtx_dispatcher *dispatcher, const char *name,
                                  const cJSON *arguments, struct buffer *result,
                                  struct subtx_error *err)
{
    struct dispatcher *self = dispatcher->context;
    enum subtx_status status = call_tool(self, name, arguments, result, err);
    if (status == SUBTX_DENIED && self->options.scope_note &&
        (strcmp(err->code, "out_of_scope") == 0 || strcmp(err->code, "scope_too_wide") == 0))
        transaction_note(self->transaction, "%s", self->options.scope_note);
    return status;
}

static enum subtx_verdict answer_call(void *context, const struct subtx_call *call,
                                      struct subtx_answer *answer)
{
    const struct dispatcher *self = context;
    toolbox_set_caller(self->toolbox, answer->for_script ? TOOLBOX_PERSON : TOOLBOX_MODEL);
    AUTO_JSON cJSON *arguments = NULL;
    AUTO(buffer_release) struct buffer result = {0};
    struct subtx_error err;
    enum subtx_status status = json_parse(bytes_of(call->arguments), &arguments, &err);
    if (status == SUBTX_OK)
        status = dispatcher_call(&self->public, call->name, arguments, &result, &err);
    transaction_checkpoint(self->transaction); /* the model may now take minutes */

    const struct subtx_error *failure = transaction_failure(self->transaction);
    if (failure) {
        answer_add_text(answer, failure->message);
        return SUBTX_CALL_DENIED;
    }
    if (status != SUBTX_OK) {
        answer_add_text(answer, err.message);
        answer_add_text(answer, result.size ? "\n" : "");
    }
    subtx_answer_add(answer, buffer_text(&result), result.size);
    answer->text.failed |= result.failed;
    return status == SUBTX_OK ? SUBTX_CALL_DONE : SUBTX_CALL_REFUSED;
}

void dispatcher_forget(const struct subtx_dispatcher *dispatcher)
{
    toolbox_forget(((const struct dispatcher *)dispatcher->context)->toolbox, "");
}

static void close_dispatcher(void *context)
{
    struct dispatcher *self = context;
    toolbox_free(self->toolbox);
    redactor_release(&self->redactor);
    arena_release(&self->arena);
    buffer_release(&self->guidance);
    free(self);
}

static struct subtx_tools offered_tools(struct dispatcher *self)
{
    struct list tools = {0};
    const struct tool_info *info = NULL;
    for (size_t i = 0; (info = tool_at(i)); i++) {
        struct subtx_tool *tool = arena_alloc(&self->arena, sizeof *tool);
        if (tool)
            *tool =
                (struct subtx_tool){info->name, info->description, tool_schema(info, &self->arena)};
        list_add(&tools, &self->arena, tool && tool->schema ? tool : NULL);
    }
    for (size_t i = 0; i < self->options.extra_count; i++)
        if (!self->options.extras[i].withheld)
            list_add(&tools, &self->arena, &self->options.extras[i].tool);
    return (struct subtx_tools){(const struct subtx_tool *const *)tools.items, tools.count};
}

enum subtx_status dispatcher_open(struct subtx_transaction *transaction,
                                  const struct dispatcher_options *options,
                                  struct subtx_dispatcher **dispatcher, struct subtx_error *err)
{
    struct dispatcher *self = calloc(1, sizeof *self);
    if (!self)
        return error_memory(err);
    self->options = *options;
    self->transaction = transaction;
    self->public = (struct subtx_dispatcher){
        .size = sizeof self->public,
        .call = answer_call,
        .close = close_dispatcher,
        .context = self,
    };
    AUTO(subtx_dispatcher_close_pointer) struct subtx_dispatcher *made = &self->public;
    TRY(toolbox_new(transaction, &options->toolbox, &self->toolbox, err));

    /* A batch has no model to tell. */
    if (options->toolbox.mode == TOOLBOX_IMMEDIATE) {
        made->tools = offered_tools(self);
        prompt_project(transaction, &self->guidance);
        if (options->guidance && *options->guidance)
            buffer_printf(&self->guidance, "\n\n%s", options->guidance);
        made->guidance = buffer_text(&self->guidance);
    }
    if (self->arena.failed || self->guidance.failed)
        return error_memory(err);
    *dispatcher = take_pointer(&made);
    return SUBTX_OK;
}

enum subtx_status subtx_dispatcher_open(struct subtx_transaction *transaction,
                                        struct subtx_dispatcher **dispatcher,
                                        struct subtx_error *err)
{
    TRY(transaction_raise_guard(transaction, SUBTX_GUARD_MODEL, err));
    return dispatcher_open(transaction, &(struct dispatcher_options){0}, dispatcher, err);
}

void subtx_dispatcher_close(struct subtx_dispatcher *dispatcher)
{
    if (dispatcher && dispatcher->close)
        dispatcher->close(dispatcher->context);
}
