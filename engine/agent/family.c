#include "engine/agent/family.h"

#include "engine/agent/scope_json.h"
#include "engine/text/space.h"
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"

#include <inttypes.h>
#include <string.h>

/* A running child, as its `delegate` tool sees it. */
struct member {
    const struct family *family;
    struct subtx_child *child;
    struct subtx_task task;
    uint64_t depth;
    unsigned delegations;
    const struct subtx_dispatcher *dispatcher;
};

static const struct subtx_tool delegate_tool = {
    .name = "delegate",
    .description =
        "Hand a self-contained part of your task to a sub-agent, and wait for its reply. It has "
        "steps of its own and knows only what the instruction tells it. Its scope must lie within "
        "yours. If it finishes, its changes join yours; if not, only its own are taken back.",
    .schema = "{\"type\":\"object\",\"properties\":{"
              "\"instruction\":{\"type\":\"string\",\"description\":\"The whole task\"},"
              "\"scope\":" SCOPE_SCHEMA ","
              "\"max_steps\":{\"type\":\"integer\",\"minimum\":1,"
              "\"description\":\"At most, and by default, as many as you started with\"}},"
              "\"required\":[\"instruction\",\"scope\"]}",
};

static enum subtx_status work_as_member(struct member *member, const struct subtx_result **result,
                                        struct subtx_error *err);

static uint64_t max_depth(const struct family *family)
{
    return family->max_depth ? family->max_depth : FAMILY_DEFAULT_DEPTH;
}

static enum subtx_status read_task(const struct member *parent, const cJSON *arguments,
                                   struct subtx_task *task, struct subtx_error *err)
{
    static const char *const known[] = {"instruction", "scope", "max_steps", NULL};
    TRY(json_check_fields(arguments, known, err));
    *task = (struct subtx_task){
        .max_steps = parent->task.max_steps ? parent->task.max_steps : CHILD_DEFAULT_STEPS,
        .cancel = parent->task.cancel,
        .activity = parent->task.activity,
        .context = parent->task.context,
    };
    TRY(json_get_string(arguments, "instruction", JSON_REQUIRED, &task->instruction, err));
    if (text_is_blank(task->instruction))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "the instruction is empty; say what the sub-agent is to do");
    int64_t steps = INT32_MAX;
    TRY(json_get_integer(arguments, "max_steps", JSON_OPTIONAL, 1, INT32_MAX, &steps, err));
    if ((uint64_t)steps < task->max_steps)
        task->max_steps = (uint64_t)steps;
    return SUBTX_OK;
}

static enum subtx_status nest(struct subtx_transaction *transaction, const cJSON *arguments,
                              struct subtx_error *err)
{
    const cJSON *object = NULL;
    TRY(json_get_object(arguments, "scope", JSON_REQUIRED, &object, err));
    AUTO(subtx_scope_free_pointer) struct subtx_scope *scope = NULL;
    TRY(scope_from_json(object, subtx_journal_root(transaction_journal(transaction)), &scope, err));
    const struct subtx_scope *outer = NULL;
    for (size_t i = 0; (outer = transaction_scope_at(transaction, i)); i++)
        TRY(scope_check_within(scope, outer, err));
    return subtx_transaction_nest(transaction, scope, err);
}

/* Runs a child in the level that was just opened, and ends that level if the work goes on. */
static enum subtx_status work_as_nested(struct member *member, struct buffer *text,
                                        struct subtx_error *err)
{
    struct subtx_transaction *transaction = member->family->transaction;
    const struct subtx_result *result = NULL;
    enum subtx_status status = work_as_member(member, &result, err);
    if (status == SUBTX_OK && result->reason == SUBTX_REASON_COMPLETED) {
        buffer_printf(text, "The sub-agent completed, and its changes stand. Its reply%s:\n%s",
                      result->reply_truncated ? ", cut short" : "", result->reply);
        return subtx_transaction_absorb(transaction, err);
    }
    /* These end its parents too. Its level stays open, so history gets its work, and no commit. */
    bool ends_all = status == SUBTX_OK &&
                    (result->reason == SUBTX_REASON_TOKEN_CAP ||
                     budget_check(member->family->budget, member->task.cancel, err) != SUBTX_OK);
    if (!ends_all)
        TRY(subtx_transaction_retract(transaction, err));
    TRY(status);
    if (*result->reply)
        buffer_printf(text, "Its last words:\n%s", result->reply);
    return error_set(err, SUBTX_PROVIDER, "delegate_failed",
                     "the sub-agent did not complete (%s), so its changes were rolled back: %s",
                     subtx_reason_name(result->reason), result->error->message);
}

static enum subtx_status delegate(void *context, struct toolbox *toolbox, const cJSON *arguments,
                                  struct buffer *text, struct subtx_error *err)
{
    (void)toolbox; /* what the nested child changes is stale for its parent, rightly */
    struct member *parent = context;
    const struct family *family = parent->family;
    if (parent->depth >= max_depth(family))
        return error_set(err, SUBTX_LIMIT, "depth_limit",
                         "you cannot delegate, because the depth limit (--max-depth) is %" PRIu64
                         "; do the work yourself",
                         max_depth(family));
    struct member member = {.family = family, .depth = parent->depth + 1};
    TRY(read_task(parent, arguments, &member.task, err));

    AUTO(subtx_child_free_pointer) struct subtx_child *child = NULL;
    struct subtx_child_options options = {
        .size = sizeof options,
        .provider = &parent->child->provider,
        .system = parent->child->system,
    };
    TRY(subtx_child_new(&options, &child, err));
    AUTO_FREE char *invocation =
        text_format("%s/%u", parent->task.invocation, parent->delegations + 1);
    if (!invocation)
        return error_memory(err);
    member.child = child;
    member.task.invocation = invocation;

    TRY(nest(family->transaction, arguments, err));
    parent->delegations++;
    return work_as_nested(&member, text, err);
}

static enum subtx_status restart_member(void *context, const struct remains *remains,
                                        struct buffer *text, struct subtx_error *err)
{
    const struct member *member = context;
    const struct restart *restart = &member->family->restart;
    dispatcher_forget(member->dispatcher);
    return restart->write(restart->context, remains, text, err);
}

static enum subtx_status work_as_member(struct member *member, const struct subtx_result **result,
                                        struct subtx_error *err)
{
    const struct family *family = member->family;
    const struct extra_tool extras[] = {
        family->command,
        {delegate_tool, delegate, member, .withheld = member->depth >= max_depth(family)},
    };
    struct dispatcher_options options = {family->toolbox, extras, COUNT_OF(extras),
                                         member->depth == 1 ? family->guidance : NULL,
                                         family->scope_note};
    AUTO(subtx_dispatcher_close_pointer) struct subtx_dispatcher *dispatcher = NULL;
    TRY(dispatcher_open(family->transaction, &options, &dispatcher, err));
    struct subtx_task task = member->task;
    task.dispatcher = member->dispatcher = dispatcher;
    *result = loop_until_done(member->child, &task, family->budget,
                              &(struct restart){restart_member, member});
    return SUBTX_OK;
}

enum subtx_status family_run(const struct family *family, struct subtx_child *child,
                             const struct subtx_task *task, const struct subtx_result **result,
                             struct subtx_error *err)
{
    struct member member = {.family = family, .child = child, .task = *task, .depth = 1};
    return work_as_member(&member, result, err);
}
