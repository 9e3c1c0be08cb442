/* Workers as their parent sees them. This program is its own worker, as subtx is. */
#include "engine/runs/runs.h"
#include "engine/runs/worker_process.h"
#include "engine/worker/wire.h"
#include "engine/worker/worker.h"
#include "tests/support/test.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#define WRITE(path) "{\"tool\":\"write\",\"path\":\"" path "\",\"content\":\"new\"}"
#define EVERYTHING "\"scope\":{\"all\":[\".\"]}"

static struct worker_signals signals;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    worker_take_signal(&signals, info);
}

static int be_worker(void)
{
    struct subtx_error err;
    if (subtx_cancel_new(&signals.cancel, &err) != SUBTX_OK)
        return 1;
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGTERM, &action, NULL);
    sigaction(CANCEL_CALL_SIGNAL, &action, NULL);
    return worker_serve(&signals, &err) != SUBTX_OK;
}

/* `members` are those of the request's JSON, without the root. */
static struct request request_of(const struct fixture *fixture, const char *members)
{
    AUTO_FREE char *text = text_format("{\"root\":\"%s\",%s}", fixture->root, members);
    struct subtx_error err;
    AUTO_JSON cJSON *json = NULL;
    assert_ok(json_parse(bytes_of(text), &json, &err));
    struct request request = {0};
    assert_ok(request_from_json(json, &request, &err));
    return request;
}

static struct worker *start(const struct fixture *fixture, enum worker_mode mode,
                            const char *members)
{
    AUTO(request_release) struct request request = request_of(fixture, members);
    struct subtx_error err;
    struct worker *worker = NULL;
    assert_ok(worker_start(&request, mode, &worker, &err));
    return worker;
}

/* The next message that is no event must be of this kind, and hold `part`. */
static void expect(struct worker *worker, enum worker_message_kind kind, const char *part)
{
    struct worker_message message;
    do
        assert_true(worker_await(worker, NULL, &message));
    while (message.kind == WORKER_EVENT);
    if (message.kind != kind)
        fail_test("message %d came in place of %d: %s", message.kind, kind, message.text.data);
    assert_contains(message.text.data, part);
}

/* A live child that has written `a` and then hangs. */
static struct worker *start_hanging(const struct fixture *fixture, enum worker_mode mode)
{
    write_file("../turns", "[{\"calls\":[" WRITE("a") "]},{\"hang\":true}]");
    struct worker *worker = start(fixture, mode,
                                  "\"kind\":\"run\",\"instruction\":\"x\",\"invocation\":\"job\","
                                  "\"model\":\"script/../turns\",\"live\":true," EVERYTHING);
    expect(worker, WORKER_OPENED, "job");
    struct worker_message message;
    do
        assert_true(worker_await(worker, NULL, &message));
    while (!strstr(message.text.data, "\"answered\""));
    assert_file("a", "new");
    return worker;
}

static struct worker *start_open(const struct fixture *fixture, const char *members)
{
    struct worker *worker = start(fixture, WORKER_ATTACHED, members);
    expect(worker, WORKER_OPENED, "");
    expect(worker, WORKER_REPORT, "\"outcome\":\"open\"");
    return worker;
}

static void call(const struct fixture *fixture, struct worker *worker, const char *changes)
{
    AUTO_FREE char *members = text_format("\"kind\":\"apply\",\"changes\":[%s]", changes);
    AUTO(request_release) struct request request = request_of(fixture, members);
    struct subtx_error err;
    assert_ok(worker_call(worker, &request, &err));
}

static void a_refusal_arrives_with_its_error(void **state)
{
    AUTO(worker_close_pointer)
    struct worker *worker =
        start(*state, WORKER_REGISTERED, "\"kind\":\"run\",\"instruction\":\"x\"");
    struct worker_message message;
    assert_true(worker_await(worker, NULL, &message));
    assert_int_equal(message.exit_status, EXIT_REFUSED);
    assert_string_equal(message.error->code, "no_model");
    expect(worker, WORKER_ENDED, "");
    assert_false(worker_await(worker, NULL, &message));
}

static void a_cancelled_run_rolls_back_and_notifies_once(void **state)
{
    AUTO(worker_close_pointer) struct worker *worker = start_hanging(*state, WORKER_REGISTERED);
    struct worker_message message;
    assert_false(worker_next(worker, &message));
    worker_cancel(worker);
    expect(worker, WORKER_RESULT, "\"reason\":\"cancelled\"");
    assert_absent("a");
    expect(worker, WORKER_NOTIFICATION, "\"status\":\"killed\"");
    expect(worker, WORKER_ENDED, "");
}

static void closing_waits_for_the_rollback(void **state)
{
    worker_close(start_hanging(*state, WORKER_ATTACHED));
    assert_absent("a");
}

static void a_killed_worker_is_recovered_and_its_true_result_given(void **state)
{
    AUTO(worker_close_pointer) struct worker *worker = start_hanging(*state, WORKER_REGISTERED);
    AUTO(request_release) struct request project = request_of(*state, "\"kind\":\"begin\"");
    AUTO(result_release) struct result run = {0};
    struct subtx_error err;
    assert_ok(runs_get(&project, "job", &run, &err));
    assert_system(kill((pid_t)json_integer(run.value, "pid", INT32_MAX), SIGKILL) == 0);

    expect(worker, WORKER_RESULT, "\"outcome\":\"rolled_back\",\"reason\":\"crashed\"");
    assert_absent("a");
    expect(worker, WORKER_NOTIFICATION, "\"status\":\"failed\"");
    expect(worker, WORKER_ENDED, "");
}

static void a_worker_rolls_back_when_its_parents_whole_group_is_killed(void **state)
{
    assert_system(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    pid_t parent = fork();
    assert_system(parent >= 0);
    if (parent == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        assert_system(setpgid(0, 0) == 0);
        start_hanging(*state, WORKER_ATTACHED);
        kill(-getpid(), SIGKILL);
    }
    int status = 0;
    assert_system(waitpid(parent, &status, 0) == parent);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    assert_system(wait(&status) > 0); /* the worker, which has become our child */
    assert_int_equal(status, 0);
    assert_absent("a");
}

static void an_open_transaction_takes_calls_until_its_commit(void **state)
{
    AUTO(worker_close_pointer)
    struct worker *worker = start_open(*state, "\"kind\":\"begin\"," EVERYTHING);
    struct subtx_error err;
    call(*state, worker, WRITE("a"));
    assert_error(worker_commit(worker, NULL, &err), SUBTX_INVALID, "busy");
    expect(worker, WORKER_REPORT, "\"error\":null");
    call(*state, worker, "{\"tool\":\"unknown\"}");
    expect(worker, WORKER_REFUSAL, "unknown");
    call(*state, worker, WRITE("b") "," WRITE(".git/config"));
    expect(worker, WORKER_REPORT, "\"error\":{");
    assert_ok(worker_commit(worker, NULL, &err));
    expect(worker, WORKER_RESULT, "\"outcome\":\"committed\"");
    expect(worker, WORKER_ENDED, "");
    assert_error(worker_rollback(worker, &err), SUBTX_INVALID, "not_open");
    assert_file("a", "new");
    assert_absent("b");
}

static void cancelling_a_call_leaves_the_transaction_open(void **state)
{
    AUTO(worker_close_pointer)
    struct worker *holder = start_open(*state, "\"kind\":\"begin\",\"live\":true," EVERYTHING);
    call(*state, holder, WRITE("claimed"));
    expect(holder, WORKER_REPORT, "\"error\":null");
    AUTO(worker_close_pointer)
    struct worker *worker =
        start_open(*state, "\"kind\":\"begin\",\"live\":true,\"wait_claims\":600," EVERYTHING);
    call(*state, worker, WRITE("b") "," WRITE("claimed"));
    worker_cancel_call(worker);
    expect(worker, WORKER_REPORT, "\"outcome\":\"open\",\"reason\":\"cancelled\"");
    call(*state, worker, WRITE("c"));
    expect(worker, WORKER_REPORT, "\"error\":null");
    assert_absent("b");
    assert_file("c", "new");

    struct subtx_error err;
    assert_ok(worker_rollback(worker, &err));
    expect(worker, WORKER_RESULT, "\"outcome\":\"rolled_back\"");
    assert_absent("c");
}

static void a_forgotten_transaction_times_out(void **state)
{
    AUTO(worker_close_pointer)
    struct worker *worker = start_open(*state, "\"kind\":\"begin\",\"timeout\":0.5");
    expect(worker, WORKER_RESULT, "\"reason\":\"timeout\"");
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "worker") == 0)
        return be_worker();
    const struct CMUnitTest tests[] = {
        fixture_test(a_refusal_arrives_with_its_error),
        fixture_test(a_cancelled_run_rolls_back_and_notifies_once),
        fixture_test(closing_waits_for_the_rollback),
        fixture_test(a_killed_worker_is_recovered_and_its_true_result_given),
        fixture_test(a_worker_rolls_back_when_its_parents_whole_group_is_killed),
        fixture_test(an_open_transaction_takes_calls_until_its_commit),
        fixture_test(cancelling_a_call_leaves_the_transaction_open),
        fixture_test(a_forgotten_transaction_times_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
