/* The loop, through the public header, with a scripted provider and a dispatcher of its own. */
#include "tests/support/test.h"

#include "journal/base/utf8.h"

#include <subtx/engine.h>

#include <poll.h>
#include <pthread.h>

struct scripted_turn {
    const char *text;
    const char *calls[3];  /* tool names */
    const char *arguments; /* of the last call */
    uint64_t tokens;
    enum subtx_stop stop; /* a clean end unless this or `cut` is set */
    bool cut;
    bool hangs;
};

struct world {
    const struct scripted_turn *turns; /* the last one repeats */
    size_t turn_count;
    size_t requests;
    struct buffer transcript; /* of the latest request */
    struct buffer last_message;
    struct buffer calls;
    struct buffer events;
    const char *late_message; /* arrives just as the child is finishing */
    int verify_failures;
    struct subtx_cancel *cancel;
    struct subtx_child *child;
    struct subtx_dispatcher dispatcher;
    struct subtx_task task;
};

static void record_prompt(struct world *world, const struct subtx_prompt *prompt)
{
    struct buffer transcript = {0};
    buffer_printf(&transcript, "%s\n", prompt->system);
    size_t unanswered = 0;
    for (size_t i = 0; i < prompt->messages.count; i++) {
        const struct subtx_message *message = prompt->messages.items[i];
        assert_int_equal(message->role == SUBTX_ROLE_TOOL, unanswered > 0);
        unanswered = message->role == SUBTX_ROLE_TOOL ? unanswered - 1 : message->calls.count;
        buffer_printf(&transcript, "%s%s\n", message->is_error ? "ERROR " : "", message->text);
        for (size_t j = 0; j < message->calls.count; j++)
            buffer_printf(&transcript, "CALL %s\n", message->calls.items[j]->arguments);
        buffer_resize(&world->last_message, 0);
        buffer_append_text(&world->last_message, message->text);
    }
    assert_int_equal(unanswered, 0);
    assert_true(bytes_start_with(buffer_bytes(&transcript), buffer_bytes(&world->transcript)));
    buffer_release(&world->transcript);
    world->transcript = transcript;
}

static void *cancel_from_thread(void *cancel)
{
    subtx_cancel_request(cancel);
    return NULL;
}

static enum subtx_status complete(void *context, const struct subtx_prompt *prompt,
                                  struct subtx_turn *turn, struct subtx_error *err)
{
    struct world *world = context;
    record_prompt(world, prompt);
    size_t index = world->requests++;
    const struct scripted_turn *script =
        &world->turns[index < world->turn_count ? index : world->turn_count - 1];
    if (script->hangs) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, cancel_from_thread, world->cancel), 0);
        struct pollfd wait = {.fd = subtx_cancel_fd(prompt->cancel), .events = POLLIN};
        assert_int_equal(poll(&wait, 1, -1), 1);
        assert_int_equal(pthread_join(thread, NULL), 0);
        return error_set(err, SUBTX_CANCELLED, "cancelled", "stopped");
    }
    if (script->text)
        subtx_turn_add_text(turn, script->text, strlen(script->text));
    for (size_t i = 0; script->calls[i]; i++)
        subtx_turn_add_call(turn,
                            &(struct subtx_call){NULL, script->calls[i],
                                                 script->calls[i + 1] ? NULL : script->arguments});
    subtx_turn_set_usage(turn, script->tokens, 0);
    if (!script->cut)
        subtx_turn_set_stop(turn, script->stop ? script->stop : SUBTX_STOP_END);
    return SUBTX_OK;
}

static enum subtx_verdict call_tool(void *context, const struct subtx_call *call,
                                    struct subtx_answer *answer)
{
    struct world *world = context;
    buffer_printf(&world->calls, "%s ", call->name);
    subtx_answer_add(answer, call->name, strlen(call->name));
    if (strcmp(call->name, "cancel") == 0)
        subtx_cancel_request(world->cancel);
    for (int i = 0; strcmp(call->name, "flood") == 0 && i < 50000; i++)
        subtx_answer_add(answer, "\xe2\x82\xac\xff\0", 5);
    if (strcmp(call->name, "deny") == 0)
        return SUBTX_CALL_DENIED;
    return strcmp(call->name, "refuse") == 0 ? SUBTX_CALL_REFUSED : SUBTX_CALL_DONE;
}

static void record_event(void *context, const struct subtx_event *event)
{
    static const char *const names[] = {"started", "calls", "calling", "answered", "ended"};
    struct world *world = context;
    assert_string_equal(event->invocation, "job");
    buffer_printf(&world->events, "%s ", names[event->kind]);
}

static const char *inbox(void *context, bool finishing)
{
    struct world *world = context;
    return finishing ? take_pointer(&world->late_message) : NULL;
}

static enum subtx_verdict verify(void *context, struct subtx_answer *answer)
{
    struct world *world = context;
    if (world->verify_failures-- <= 0)
        return SUBTX_CALL_DONE;
    subtx_answer_add(answer, "tests fail", strlen("tests fail"));
    return SUBTX_CALL_REFUSED;
}

static int set_up(void **state)
{
    struct subtx_error err;
    struct world *world = calloc(1, sizeof *world);
    if (!world)
        fail_test("out of memory");
    *state = world;
    assert_ok(subtx_cancel_new(&world->cancel, &err));
    struct subtx_provider provider = {sizeof provider, complete, .context = world};
    struct subtx_child_options options = {sizeof options, &provider, "Be brief."};
    assert_ok(subtx_child_new(&options, &world->child, &err));
    world->dispatcher = (struct subtx_dispatcher){sizeof world->dispatcher, .call = call_tool,
                                                  .context = world, .guidance = "Only src."};
    world->task = (struct subtx_task){
        sizeof world->task,      "Do it.",
        &world->dispatcher,      "job",
        .cancel = world->cancel, .activity = record_event,
        .inbox = inbox,          .verify = verify,
        .context = world,
    };
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;
    subtx_child_free(world->child);
    subtx_cancel_free(world->cancel);
    buffer_release(&world->transcript);
    buffer_release(&world->last_message);
    buffer_release(&world->calls);
    buffer_release(&world->events);
    free(world);
    return 0;
}

static const struct subtx_result *run_turns(struct world *world, enum subtx_reason expected,
                                            const struct scripted_turn *turns, size_t count)
{
    world->turns = turns;
    world->turn_count = count;
    world->requests = 0;
    struct subtx_error err;
    const struct subtx_result *result = NULL;
    assert_ok(subtx_child_run(world->child, &world->task, &result, &err));
    assert_string_equal(subtx_reason_name(result->reason), subtx_reason_name(expected));
    assert_int_equal(result->error == NULL, expected == SUBTX_REASON_COMPLETED);
    assert_int_equal(result->provider_requests, world->requests);
    return result;
}

#define TURNS(...) ((const struct scripted_turn[]){__VA_ARGS__})
#define run(world, reason, ...) \
    run_turns(world, SUBTX_REASON_##reason, TURNS(__VA_ARGS__), COUNT_OF(TURNS(__VA_ARGS__)))

static void giving_up_ends_the_task_whatever_the_dispatcher(void **state)
{
    struct world *world = *state;
    const struct subtx_tool *look = &(struct subtx_tool){.name = "look"};
    world->dispatcher.tools = (struct subtx_tools){&look, 1};
    const struct subtx_result *result =
        run(world, GAVE_UP, {.calls = {"look", "give_up"}, .arguments = "{\"reason\":\"No.\"}"});
    assert_string_equal(result->reply, "No.");
    assert_contains(buffer_text(&world->transcript), "call `give_up`");
    result =
        run(world, GAVE_UP, {.text = "Sorry.", .calls = {"give_up", "late"}, .arguments = "{"});
    assert_string_equal(result->reply, "Sorry.");
    assert_string_equal(buffer_text(&world->calls), "look ");

    look = &(struct subtx_tool){.name = "give_up"};
    run(world, COMPLETED, {.calls = {"give_up"}}, {.text = "Done."});
    assert_string_equal(buffer_text(&world->calls), "look give_up ");
}

static void runs_calls_in_order_until_a_reply_has_none(void **state)
{
    struct world *world = *state;
    const struct subtx_result *result =
        run(world, COMPLETED, {.calls = {"refuse", "look"}, .tokens = 7},
            {.text = "Done.", .tokens = 9});
    assert_string_equal(result->reply, "Done.");
    assert_int_equal(result->tool_names.count, 2);
    assert_int_equal(result->input_tokens, 16);
    assert_string_equal(buffer_text(&world->calls), "refuse look ");
    assert_string_equal(buffer_text(&world->events),
                        "started calls calling answered calling answered ended ");
    assert_contains(buffer_text(&world->transcript), "Only src.\n\nBe brief.\nDo it.\n");
    assert_contains(buffer_text(&world->transcript), "ERROR refuse\nlook\n\n[11 steps remain");
}

static void the_step_cap_ends_a_model_that_repeats_itself(void **state)
{
    struct world *world = *state;
    const struct subtx_result *result = run(world, STEP_CAP, {.calls = {"look"}});
    assert_int_equal(world->requests, 12);
    assert_int_equal(result->tool_names.count, 12);
    assert_contains(buffer_text(&world->last_message), "1 step remains");
}

static void the_token_cap_binds_with_or_without_reported_usage(void **state)
{
    struct world *world = *state;
    world->task.max_tokens = 100;
    run(world, TOKEN_CAP, {.calls = {"look"}, .tokens = 50});
    assert_int_equal(world->requests, 2);
    assert_int_equal(run(world, TOKEN_CAP, {.calls = {"look"}})->input_tokens, 0);
}

static void the_time_limit_ends_a_child_that_has_steps_left(void **state)
{
    struct world *world = *state;
    world->task.max_steps = UINT64_MAX;
    world->task.timeout_ms = 5;
    run(world, TIMEOUT, {.calls = {"look"}});
}

static void an_unclean_or_empty_turn_is_no_completion(void **state)
{
    struct world *world = *state;
    assert_string_equal(run(world, FAILED, {.calls = {"write"}, .cut = true})->error->code,
                        "reply_cut");
    assert_string_equal(
        run(world, FAILED, {.calls = {"write"}, .stop = SUBTX_STOP_LENGTH})->error->code,
        "output_limit");
    assert_string_equal(run(world, FAILED, {"No.", .stop = SUBTX_STOP_REFUSAL})->error->code,
                        "model_refused");
    assert_string_equal(run(world, FAILED, {.text = " \n"})->error->code, "empty_reply");
    assert_string_equal(buffer_text(&world->calls), "");
}

static void a_paused_turn_is_continued(void **state)
{
    assert_string_equal(
        run(*state, COMPLETED, {"So", .stop = SUBTX_STOP_PAUSE}, {.text = "Done."})->reply,
        "Done.");
}

static void no_call_runs_beside_one_whose_arguments_are_cut(void **state)
{
    struct world *world = *state;
    run(world, COMPLETED, {.calls = {"delete", "write"}, .arguments = "{\"path\":\"a"},
        {.calls = {"write"}, .arguments = "[]"}, {.text = "I gave up."});
    assert_string_equal(buffer_text(&world->calls), "");
    assert_contains(buffer_text(&world->transcript), "CALL {}\nCALL {}\nERROR not run");
}

static void cancelling_stops_between_two_calls(void **state)
{
    struct world *world = *state;
    run(world, CANCELLED, {.calls = {"cancel", "write"}});
    assert_string_equal(buffer_text(&world->calls), "cancel ");
}

static void another_thread_can_cancel_a_silent_provider(void **state)
{
    run(*state, CANCELLED, {.hangs = true});
}

static void a_denial_ends_the_task_and_the_conversation_can_go_on(void **state)
{
    struct world *world = *state;
    assert_string_equal(run(world, DENIED, {.calls = {"deny", "write"}})->error->message, "deny");
    assert_string_equal(buffer_text(&world->calls), "deny ");

    world->task.instruction = "Now this.";
    world->dispatcher.guidance = "Only docs.";
    assert_int_equal(run(world, COMPLETED, {.text = "Done."})->tool_names.count, 0);
    assert_contains(buffer_text(&world->last_message), "Only docs.\n\nNow this.");
}

static void a_result_is_mended_and_cut_to_its_limit(void **state)
{
    struct world *world = *state;
    run(world, COMPLETED, {.calls = {"flood"}}, {.text = "Done."});
    assert_in_range(world->last_message.size, 60 << 10, 64 << 10);
    assert_true(utf8_is_valid(buffer_bytes(&world->last_message)));
    assert_contains(buffer_text(&world->last_message), "has 250005 bytes");
    assert_contains(buffer_text(&world->last_message), "11 steps remain");
}

static void the_reply_is_cut_at_a_character(void **state)
{
    AUTO(buffer_release) struct buffer text = {0};
    buffer_printf(&text, "%*s", 16 << 10, "x");
    assert_false(run(*state, COMPLETED, {.text = buffer_text(&text)})->reply_truncated);

    buffer_resize(&text, text.size - 1);
    buffer_append_text(&text, "\xe2\x82\xac");
    const struct subtx_result *result = run(*state, COMPLETED, {.text = buffer_text(&text)});
    assert_true(result->reply_truncated);
    assert_int_equal(strlen(result->reply), (16 << 10) - 1);
}

static void a_message_reaches_a_child_that_was_finishing(void **state)
{
    struct world *world = *state;
    world->late_message = "One more thing.";
    assert_string_equal(run(world, COMPLETED, {.text = "Done."}, {.text = "That too."})->reply,
                        "That too.");
    assert_string_equal(buffer_text(&world->last_message), "One more thing.");
}

static void a_failed_verify_goes_back_while_steps_remain(void **state)
{
    struct world *world = *state;
    world->task.max_steps = 2;
    world->verify_failures = 1;
    run(world, COMPLETED, {.text = "Done."});
    assert_contains(buffer_text(&world->last_message), "tests fail");
    world->verify_failures = 2;
    run(world, VERIFY_FAILED, {.text = "Done."});
    assert_int_equal(world->requests, 2);
}

static void a_child_needs_a_provider_and_an_instruction(void **state)
{
    struct world *world = *state;
    struct subtx_error err;
    struct subtx_child *child = NULL;
    assert_status(subtx_child_new(NULL, &child, &err), SUBTX_INVALID);
    const struct subtx_result *result = NULL;
    assert_status(subtx_child_run(world->child, NULL, &result, &err), SUBTX_INVALID);
}

#define loop_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        loop_test(runs_calls_in_order_until_a_reply_has_none),
        loop_test(giving_up_ends_the_task_whatever_the_dispatcher),
        loop_test(the_step_cap_ends_a_model_that_repeats_itself),
        loop_test(the_token_cap_binds_with_or_without_reported_usage),
        loop_test(the_time_limit_ends_a_child_that_has_steps_left),
        loop_test(an_unclean_or_empty_turn_is_no_completion),
        loop_test(a_paused_turn_is_continued),
        loop_test(no_call_runs_beside_one_whose_arguments_are_cut),
        loop_test(cancelling_stops_between_two_calls),
        loop_test(another_thread_can_cancel_a_silent_provider),
        loop_test(a_denial_ends_the_task_and_the_conversation_can_go_on),
        loop_test(a_result_is_mended_and_cut_to_its_limit),
        loop_test(the_reply_is_cut_at_a_character),
        loop_test(a_message_reaches_a_child_that_was_finishing),
        loop_test(a_failed_verify_goes_back_while_steps_remain),
        loop_test(a_child_needs_a_provider_and_an_instruction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
