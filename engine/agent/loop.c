#include "engine/agent/loop.h"

#include "engine/agent/answer.h"
#include "engine/agent/give_up.h"
#include "engine/agent/prompt.h"
#include "engine/text/space.h"
#include "journal/os/clock.h"

#include <inttypes.h>
#include <string.h>

enum {
    BYTES_PER_TOKEN = 4,
    TOOL_NAME_LIMIT_BYTES = 256,
};

/* One task in progress. Its functions return a failure to end it, with `reason` saying how. */
struct loop {
    struct subtx_child *child;
    const struct subtx_task *task;
    const struct subtx_dispatcher *dispatcher;
    struct subtx_tools tools; /* the dispatcher's, and perhaps give_up */
    bool may_give_up;
    struct budget *budget;
    struct budget at_start;
    int64_t started_ms;
    uint64_t max_steps;
    enum subtx_reason reason;
    bool turn_is_sound; /* every call of the current turn has well-formed arguments */
    bool turn_is_scripted;
    bool finished;
    const struct restart *restart;
    struct list messages; /* from the inbox */
    bool has_history;     /* the conversation holds more than the task */
    bool just_restarted;
    struct turn_kept kept;
};

static uint64_t steps_left(const struct loop *loop)
{
    return loop->max_steps - loop->child->result.provider_requests;
}

static void update_result(const struct loop *loop)
{
    struct subtx_child *child = loop->child;
    struct subtx_result *result = &child->result;
    result->reply = buffer_text(&child->reply);
    result->tool_names =
        (struct subtx_list){(const char *const *)child->tool_names.items, child->tool_names.count};
    result->input_tokens = loop->budget->input_tokens - loop->at_start.input_tokens;
    result->output_tokens = loop->budget->output_tokens - loop->at_start.output_tokens;
    result->duration_ms = (uint64_t)(clock_monotonic_ms() - loop->started_ms);
}

static void announce(const struct loop *loop, struct subtx_event event)
{
    update_result(loop);
    if (!loop->task->activity)
        return;
    event.invocation = loop->task->invocation ? loop->task->invocation : "";
    event.text = event.text ? event.text : "";
    event.result = &loop->child->result;
    loop->task->activity(loop->task->context, &event);
}

static enum subtx_status check_interruption(struct loop *loop, struct subtx_error *err)
{
    enum subtx_status status = budget_check(loop->budget, loop->task->cancel, err);
    if (status != SUBTX_OK)
        loop->reason = status == SUBTX_CANCELLED ? SUBTX_REASON_CANCELLED : SUBTX_REASON_TIMEOUT;
    return status;
}

static enum subtx_status check_caps(struct loop *loop, struct subtx_error *err)
{
    TRY(check_interruption(loop, err));
    const struct budget *budget = loop->budget;
    uint64_t spent = budget->input_tokens + budget->output_tokens + budget->unreported_tokens;
    if (budget->max_tokens && spent >= budget->max_tokens) {
        loop->reason = SUBTX_REASON_TOKEN_CAP;
        return error_set(err, SUBTX_LIMIT, "token_cap",
                         "%" PRIu64 " tokens were used and the cap is %" PRIu64
                         "; allow more with --max-tokens",
                         spent, budget->max_tokens);
    }
    if (steps_left(loop) == 0) {
        loop->reason = SUBTX_REASON_STEP_CAP;
        return error_set(err, SUBTX_LIMIT, "step_cap",
                         "the child had not finished at its cap of %" PRIu64
                         " step%s; allow more with --max-steps, or split the task",
                         loop->max_steps, loop->max_steps == 1 ? "" : "s");
    }
    return SUBTX_OK;
}

/* Whether any message came. */
static bool take_messages(struct loop *loop, bool finishing)
{
    const struct subtx_task *task = loop->task;
    bool any = false;
    const char *message = NULL;
    /* Once one has come the child is finishing no longer, and the inbox must stay open. */
    while (task->inbox && (message = task->inbox(task->context, finishing && !any))) {
        struct conversation *conversation = &loop->child->conversation;
        conversation_add_user(conversation, message);
        list_add(&loop->messages, &conversation->arena, arena_text(&conversation->arena, message));
        any = true;
    }
    return any;
}

/* Requests */

static struct subtx_calls turn_calls(const struct subtx_turn *turn)
{
    return (struct subtx_calls){(const struct subtx_call *const *)turn->calls.items,
                                turn->calls.count};
}

static void charge(struct budget *budget, const struct subtx_child *child,
                   const struct subtx_turn *turn)
{
    budget->input_tokens += turn->input_tokens;
    budget->output_tokens += turn->output_tokens;
    budget->unreported_tokens += turn->unreported_tokens;
    if (!budget->max_tokens || turn->same_step || turn->input_tokens || turn->output_tokens ||
        turn->unreported_tokens)
        return;
    /* Otherwise the cap would never stop a child on a server that reports no usage. */
    size_t size = strlen(child->prompt) + conversation_size(&child->conversation) + turn->text.size;
    for (size_t i = 0; i < turn->calls.count; i++)
        size += strlen(turn_calls(turn).items[i]->arguments);
    budget->unreported_tokens += size / BYTES_PER_TOKEN;
}

static enum subtx_status check_stop(const struct subtx_turn *turn, struct subtx_error *err)
{
    switch (turn->stop) {
    case SUBTX_STOP_END:
        if (turn->calls.count == 0 && text_is_blank(buffer_text(&turn->text)))
            return error_set(err, SUBTX_PROVIDER, "empty_reply",
                             "the model gave an empty reply, so the task cannot count as done; try "
                             "again or use another model");
        return SUBTX_OK;
    case SUBTX_STOP_PAUSE:
        return SUBTX_OK;
    case SUBTX_STOP_LENGTH:
        return error_set(err, SUBTX_PROVIDER, "output_limit",
                         "the model's reply was stopped by its token limit; raise "
                         "--max-output-tokens, or split the task");
    case SUBTX_STOP_REFUSAL:
        return error_set(err, SUBTX_PROVIDER, "model_refused",
                         "the model or its provider's filter declined the task");
    default:
        return error_set(err, SUBTX_PROVIDER, "reply_cut",
                         "the model's reply was cut off before its end; try again");
    }
}

static void announce_retry(void *loop, const char *line)
{
    announce(loop, (struct subtx_event){.kind = SUBTX_EVENT_RETRYING, .text = line});
}

static enum subtx_status set_reply(struct subtx_child *child, const struct buffer *text,
                                   struct subtx_error *err)
{
    buffer_resize(&child->reply, 0);
    child->result.reply_truncated =
        utf8_append_bounded(&child->reply, buffer_bytes(text), CHILD_REPLY_LIMIT_BYTES);
    return text->failed || child->reply.failed ? error_memory(err) : SUBTX_OK;
}

static bool is_context_full(enum subtx_status status, const struct subtx_error *err)
{
    return status == SUBTX_PROVIDER && strcmp(err->code, "context_full") == 0;
}

static enum subtx_status request_turn(struct loop *loop, struct subtx_turn *turn,
                                      struct subtx_error *err)
{
    struct subtx_child *child = loop->child;
    if (child->conversation.arena.failed)
        return error_memory(err);
    struct subtx_prompt prompt = {
        .system = child->prompt,
        .messages = conversation_messages(&child->conversation),
        .tools = loop->tools,
        .deadline_ms = loop->budget->deadline_ms,
        .cancel = loop->task->cancel,
    };
    child->result.provider_requests++;
    error_fill(err, SUBTX_PROVIDER, "provider_error", NULL,
               "the provider failed and gave no cause");
    enum subtx_status status =
        child->provider.complete(child->provider.context, &prompt, turn, err);
    child->result.provider_requests -= turn->same_step;
    if (!is_context_full(status, err) || turn->output_tokens > 0)
        charge(loop->budget, child, turn);
    TRY(check_interruption(loop, err));
    if (status == SUBTX_TIMEOUT) /* it saw that the wait would outlast the deadline */
        loop->reason = SUBTX_REASON_TIMEOUT;
    TRY(status);

    TRY(set_reply(child, &turn->text, err));
    if (turn_failed(turn))
        return error_memory(err);
    return check_stop(turn, err);
}

/* Calls */

static enum subtx_verdict dispatch(const struct loop *loop, const struct subtx_call *call,
                                   struct subtx_answer *answer)
{
    struct subtx_error err;
    if (call_check_arguments(call, &err) != SUBTX_OK)
        answer_add_text(answer, err.message);
    else if (!loop->turn_is_sound)
        answer_add_text(
            answer,
            "not run, because another call of this reply was cut off or malformed; send it again");
    else if (!loop->dispatcher->call)
        answer_add_text(answer, "there are no tools; give your final reply");
    else
        return loop->dispatcher->call(loop->dispatcher->context, call, answer);
    return SUBTX_CALL_REFUSED;
}

static void record_name(struct subtx_child *child, const char *name)
{
    struct arena *arena = &child->conversation.arena;
    struct bytes kept = {name, strnlen(name, TOOL_NAME_LIMIT_BYTES)};
    list_add(&child->tool_names, arena, arena_bytes(arena, kept));
}

static enum subtx_status give_up(struct loop *loop, const struct subtx_call *call,
                                 struct subtx_error *err)
{
    /* A teammate's conversation goes on with its next task. */
    const char *answer = "You gave up, so the task has ended as not done.";
    conversation_add_answer(&loop->child->conversation, call, answer, SUBTX_CALL_DONE);
    announce(loop, (struct subtx_event){
                       .kind = SUBTX_EVENT_ANSWERED, .text = answer, .calls = {&call, 1}});

    AUTO(buffer_release) struct buffer reason = {0};
    give_up_append_reason(call, &reason);
    if (!text_is_blank(buffer_text(&reason)))
        TRY(set_reply(loop->child, &reason, err));
    loop->reason = SUBTX_REASON_GAVE_UP;
    return error_set(err, SUBTX_PROVIDER, "gave_up", "the child gave up on the task");
}

static enum subtx_status make_call(struct loop *loop, const struct subtx_call *call,
                                   const char *footer, struct subtx_error *err)
{
    struct conversation *conversation = &loop->child->conversation;
    record_name(loop->child, call->name);
    struct subtx_event event = {.kind = SUBTX_EVENT_CALLING, .calls = {&call, 1}};
    announce(loop, event);
    if (loop->may_give_up && give_up_is_called(call))
        return give_up(loop, call, err);

    AUTO(answer_release) struct subtx_answer answer = {.for_script = loop->turn_is_scripted};
    event.verdict = dispatch(loop, call, &answer);
    AUTO(buffer_release) struct buffer text = {0};
    answer_render(&answer, footer, &text);
    conversation_add_answer(conversation, call, buffer_text(&text), event.verdict);

    event.kind = SUBTX_EVENT_ANSWERED;
    event.text = buffer_text(&answer.text);
    announce(loop, event);
    if (text.failed)
        return error_memory(err);
    if (event.verdict != SUBTX_CALL_DENIED)
        return SUBTX_OK;
    loop->reason = SUBTX_REASON_DENIED;
    return error_set(err, SUBTX_DENIED, "denied", "%s", event.text);
}

static enum subtx_status make_calls(struct loop *loop, const struct subtx_turn *turn,
                                    struct subtx_error *err)
{
    struct subtx_calls calls = turn_calls(turn);
    announce(loop, (struct subtx_event){.kind = SUBTX_EVENT_CALLS,
                                        .text = buffer_text(&loop->child->reply),
                                        .calls = calls});
    loop->turn_is_scripted = turn->scripted;
    loop->turn_is_sound = true;
    for (size_t i = 0; i < calls.count && loop->turn_is_sound; i++)
        loop->turn_is_sound = call_check_arguments(calls.items[i], err) == SUBTX_OK;

    struct steps_notice notice = prompt_steps_left(steps_left(loop));
    enum subtx_status status = SUBTX_OK;
    for (size_t i = 0; i < calls.count; i++) {
        if (status == SUBTX_OK)
            status = check_interruption(loop, err);
        if (status == SUBTX_OK)
            status = make_call(loop, calls.items[i], i + 1 == calls.count ? notice.text : "", err);
        else /* a later task can go on only if every call has its answer */
            conversation_add_answer(&loop->child->conversation, calls.items[i],
                                    "not run, because the task was stopped", SUBTX_CALL_REFUSED);
    }
    return status;
}

/* Starting */

/* The system prompt never changes, so what a later task needs to say goes with its instruction. */
static void introduce_task(const struct loop *loop, const char *instruction)
{
    struct subtx_child *child = loop->child;
    struct arena *arena = &child->conversation.arena;
    const char *guidance = loop->dispatcher->guidance ? loop->dispatcher->guidance : "";
    bool news = !child->guidance || strcmp(child->guidance, guidance) != 0;
    if (news)
        child->guidance = arena_text(arena, guidance);

    AUTO(buffer_release) struct buffer text = {0};
    if (child->prompt) {
        prompt_next_task(loop->max_steps, news ? guidance : NULL, &text);
    } else {
        prompt_system(loop->max_steps, loop->may_give_up ? PROMPT_GIVE_UP : NULL, guidance,
                      child->system, &text);
        child->prompt = arena_text(arena, buffer_text(&text));
        buffer_resize(&text, 0);
    }
    buffer_append_text(&text, instruction);
    conversation_add_user(&child->conversation, buffer_text(&text));
    arena->failed |= text.failed;
}

static enum subtx_status refuse_too_long(struct subtx_error *err)
{
    return error_set(err, SUBTX_PROVIDER, "context_full",
                     "even a fresh conversation is too long for the model; give it a larger "
                     "context, a lower --max-output-tokens or a shorter instruction. %s",
                     err->message);
}

/* `err` says that the conversation is too long. */
static enum subtx_status start_afresh(struct loop *loop, struct subtx_error *err)
{
    struct subtx_child *child = loop->child;
    struct conversation *conversation = &child->conversation;
    if (loop->just_restarted)
        return refuse_too_long(err);
    TRY(check_caps(loop, err));
    const char *words = conversation_last_words(conversation);
    child->last_words = words ? words : child->last_words;
    struct remains remains = {loop->task, child->earlier_tasks, loop->messages, child->last_words,
                              conversation_size(conversation)};
    struct subtx_error refusal = *err;
    AUTO(buffer_release) struct buffer text = {0};
    TRY(loop->restart->write(loop->restart->context, &remains, &text, err));
    if (!loop->has_history && text.size >= remains.size) {
        *err = refusal;
        return refuse_too_long(err);
    }
    buffer_append_text(&text, prompt_steps_left(steps_left(loop)).text);
    if (text.failed)
        return error_memory(err);
    conversation_forget(conversation);
    child->prompt = NULL;
    introduce_task(loop, buffer_text(&text));
    loop->just_restarted = true;
    announce_retry(loop, "the conversation grew too long for the model; going on with a fresh one");
    return SUBTX_OK;
}

/* Finishing */

static enum subtx_status verify(struct loop *loop, bool *passed, struct subtx_error *err)
{
    const struct subtx_task *task = loop->task;
    AUTO(answer_release) struct subtx_answer answer = {0};
    enum subtx_verdict verdict =
        task->verify ? task->verify(task->context, &answer) : SUBTX_CALL_DONE;
    TRY(check_interruption(loop, err));
    *passed = verdict == SUBTX_CALL_DONE;
    if (*passed)
        return SUBTX_OK;
    if (verdict == SUBTX_CALL_DENIED || steps_left(loop) == 0) {
        loop->reason = SUBTX_REASON_VERIFY_FAILED;
        return error_set(err, SUBTX_INVALID, "verify_failed", "%s", buffer_text(&answer.text));
    }
    AUTO(buffer_release) struct buffer text = {0};
    answer_render(&answer, prompt_steps_left(steps_left(loop)).text, &text);
    conversation_add_user(&loop->child->conversation, buffer_text(&text));
    return text.failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status take_turn(struct loop *loop, struct subtx_error *err)
{
    TRY(check_caps(loop, err));
    take_messages(loop, false);

    AUTO(turn_release)
    struct subtx_turn turn = {.retrying = announce_retry, .context = loop, .kept = &loop->kept};
    enum subtx_status status = request_turn(loop, &turn, err);
    if (is_context_full(status, err) && loop->restart)
        return start_afresh(loop, err);
    TRY(status);
    loop->has_history = true;
    loop->just_restarted = false;
    conversation_add_turn(&loop->child->conversation, &turn);
    if (turn.calls.count > 0)
        return make_calls(loop, &turn, err);
    if (turn.stop == SUBTX_STOP_PAUSE)
        return SUBTX_OK;

    bool passed = false;
    TRY(verify(loop, &passed, err));
    loop->finished = passed && !take_messages(loop, true);
    return SUBTX_OK;
}

const struct subtx_result *loop_until_done(struct subtx_child *child, const struct subtx_task *task,
                                           struct budget *budget, const struct restart *restart)
{
    struct loop loop = {
        .child = child,
        .task = task,
        .dispatcher = task->dispatcher,
        .tools = task->dispatcher->tools,
        .budget = budget,
        .at_start = *budget,
        .started_ms = clock_monotonic_ms(),
        .max_steps = task->max_steps ? task->max_steps : CHILD_DEFAULT_STEPS,
        .reason = SUBTX_REASON_FAILED,
        .restart = restart,
        .has_history = child->prompt != NULL,
    };
    loop.may_give_up = give_up_offer(&loop.tools, &child->conversation.arena);
    introduce_task(&loop, task->instruction);
    child->result = (struct subtx_result){0};
    child->tool_names = (struct list){0};
    buffer_release(&child->reply);
    announce(&loop, (struct subtx_event){.kind = SUBTX_EVENT_STARTED, .text = task->instruction});

    enum subtx_status status = SUBTX_OK;
    while (status == SUBTX_OK && !loop.finished)
        status = take_turn(&loop, &child->error);
    turn_kept_release(&loop.kept);

    struct arena *arena = &child->conversation.arena;
    list_add(&child->earlier_tasks, arena, arena_text(arena, task->instruction));
    child->result.reason = status == SUBTX_OK ? SUBTX_REASON_COMPLETED : loop.reason;
    child->result.error = status == SUBTX_OK ? NULL : &child->error;
    announce(&loop,
             (struct subtx_event){.kind = SUBTX_EVENT_ENDED, .text = buffer_text(&child->reply)});
    return &child->result;
}

enum subtx_status subtx_child_run(struct subtx_child *child, const struct subtx_task *task,
                                  const struct subtx_result **result, struct subtx_error *err)
{
    struct subtx_task given;
    TRY(options_copy(task, &given, sizeof given, err));
    if (!given.instruction || !*given.instruction)
        return error_set(err, SUBTX_INVALID, "invalid_argument", "a task needs an instruction");
    struct subtx_dispatcher dispatcher;
    TRY(options_copy(given.dispatcher, &dispatcher, sizeof dispatcher, err));
    given.dispatcher = &dispatcher;

    struct budget budget = budget_start(given.timeout_ms, given.max_tokens);
    *result = loop_until_done(child, &given, &budget, NULL);
    return SUBTX_OK;
}
