/* Which ended runs the registry keeps. */
#include "engine/runs/registry.h"
#include "journal/os/os.h"
#include "tests/support/test.h"

#include <fcntl.h>

#define DAY_MS (UINT64_C(24) * 60 * 60 * 1000)
#define MEBIBYTE (UINT64_C(1) << 20)

struct visit {
    struct registry *registry;
    struct run run;
    int lock_fd;
    struct list runs;
};

static void open_registry(const struct fixture *fixture, struct registry *registry)
{
    struct subtx_error err;
    assert_ok(
        registry_open(registry, &(struct request){.root = fixture->root}, STORE_CREATE, &err));
}

static enum subtx_status write_run(struct records *records, void *context, struct subtx_error *err)
{
    struct visit *visit = context;
    cleanup_close(&visit->lock_fd);
    return registry_add(visit->registry, records, &visit->run, &visit->lock_fd, err);
}

/* Returns the descriptor that keeps it alive. */
static int add(struct registry *registry, enum run_status status, uint64_t age_ms,
               uint64_t output_bytes)
{
    AUTO(request_release) struct request request = {.instruction = "work"};
    struct visit visit = {registry, .lock_fd = -1};
    struct subtx_error err;
    assert_ok(run_from_request(&request, &visit.run, &err));
    visit.run.status = status;
    visit.run.created_ms -= age_ms;
    visit.run.output_bytes = output_bytes;
    assert_ok(database_write(registry->store.database, write_run, &visit, &err));
    return visit.lock_fd;
}

static void add_ended(struct registry *registry, uint64_t age_ms, uint64_t output_bytes)
{
    close(add(registry, RUN_COMPLETED, age_ms, output_bytes));
}

static enum subtx_status read_runs(struct records *records, void *context, struct subtx_error *err)
{
    struct visit *visit = context;
    return registry_all(visit->registry, records, &visit->runs, err);
}

/* Runs are numbered from 1. Its record and its files must agree. */
static bool is_kept(struct registry *registry, uint64_t number)
{
    struct visit visit = {.registry = registry};
    struct subtx_error err;
    assert_ok(database_read(registry->store.database, read_runs, &visit, &err));
    bool listed = false;
    for (size_t i = 0; i < visit.runs.count; i++)
        listed |= ((const struct run *)visit.runs.items[i])->number == number;
    AUTO_CLOSE int fd =
        registry_open_file(registry, &(struct run){.number = number}, "stop", O_RDWR);
    assert_int_equal(fd >= 0, listed);
    return listed;
}

static void the_latest_two_hundred_stay(void **state)
{
    AUTO(registry_close) struct registry registry = REGISTRY_CLOSED;
    open_registry(*state, &registry);
    add_ended(&registry, DAY_MS, 0);
    for (int i = 0; i < 200; i++)
        add_ended(&registry, 0, 0);
    assert_true(is_kept(&registry, 1));
    add_ended(&registry, 0, 0);
    assert_false(is_kept(&registry, 1));
    assert_true(is_kept(&registry, 2));
}

static void an_old_run_goes_unless_it_lives(void **state)
{
    AUTO(registry_close) struct registry registry = REGISTRY_CLOSED;
    open_registry(*state, &registry);
    int alive_fd = add(&registry, RUN_RUNNING, 31 * DAY_MS, 0);
    add_ended(&registry, 31 * DAY_MS, 0);
    add_ended(&registry, 29 * DAY_MS, 0);
    add_ended(&registry, 0, 0);
    assert_true(is_kept(&registry, 1));
    assert_false(is_kept(&registry, 2));
    assert_true(is_kept(&registry, 3));
    close(alive_fd);
    add_ended(&registry, 0, 0);
    assert_false(is_kept(&registry, 1));
}

static void outputs_are_kept_up_to_a_gibibyte(void **state)
{
    AUTO(registry_close) struct registry registry = REGISTRY_CLOSED;
    open_registry(*state, &registry);
    add_ended(&registry, 3 * DAY_MS, 1);
    add_ended(&registry, 2 * DAY_MS, 512 * MEBIBYTE);
    add_ended(&registry, DAY_MS, 512 * MEBIBYTE);
    add_ended(&registry, 0, 0);
    assert_false(is_kept(&registry, 1));
    assert_true(is_kept(&registry, 2));
}

static void a_run_lives_while_it_holds_the_lock_that_every_release_takes(void **state)
{
    AUTO(registry_close) struct registry registry = REGISTRY_CLOSED;
    open_registry(*state, &registry);
    close(add(&registry, RUN_RUNNING, 0, 0));
    for (int holds = 0; holds <= 1; holds++) {
        AUTO_CLOSE int fd = os_open(registry.store.fd, "alive", O_RDWR | O_CREAT, 0600);
        if (holds)
            assert_int_equal(os_try_lock_byte(fd, 1), 0);
        struct visit visit = {.registry = &registry};
        struct subtx_error err;
        assert_ok(database_read(registry.store.database, read_runs, &visit, &err));
        assert_int_equal(((const struct run *)visit.runs.items[0])->died, !holds);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(the_latest_two_hundred_stay),
        fixture_test(an_old_run_goes_unless_it_lives),
        fixture_test(outputs_are_kept_up_to_a_gibibyte),
        fixture_test(a_run_lives_while_it_holds_the_lock_that_every_release_takes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
