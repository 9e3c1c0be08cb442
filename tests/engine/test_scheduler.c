/* Schedules on a clock that the test sets, with real workers and a scripted model. */
#include "tests/support/test.h"

#include "engine/api/server.h"

#include <libgen.h>
#include <poll.h>
#include <time.h>

#define NEW_YORK "EST5EDT,M3.2.0,M11.1.0"
#define MINUTE_MS INT64_C(60000)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define NEW_YEAR_MS INT64_C(1798761600000) /* 2027, in UTC */

struct world {
    struct fixture *fixture;
    struct request defaults;
    struct arena arena;
    int64_t now_ms;
    size_t runs;
    struct scheduler *scheduler;
};

static int64_t read_clock(void *world)
{
    return ((const struct world *)world)->now_ms;
}

static void count_run(void *world, const struct occurrence_report *report)
{
    (void)report;
    ((struct world *)world)->runs++;
}

static void fail_on_trouble(void *world, const char *message)
{
    (void)world;
    fail_test("%s", message);
}

static struct scheduler *open_scheduler(struct world *world)
{
    struct scheduler_options options = {.role = SCHEDULER_SERVER,
                                        .defaults = &world->defaults,
                                        .clock = read_clock,
                                        .ended = count_run,
                                        .trouble = fail_on_trouble,
                                        .context = world};
    struct scheduler *scheduler = NULL;
    struct subtx_error err;
    assert_ok(scheduler_open(&options, &scheduler, &err));
    return scheduler;
}

static void set_script(const struct world *world, const char *turns)
{
    write_file(world->defaults.model + strlen("script/"), turns);
}

static int set_up(void **state)
{
    struct world *world = calloc(1, sizeof *world);
    assert_non_null(world);
    assert_system(setenv("TZ", "UTC0", 1) == 0);
    world->fixture = fixture_new();
    world->now_ms = NEW_YEAR_MS;
    world->defaults.root = world->fixture->root;
    world->defaults.model = arena_format(&world->arena, "script/%s/turns", world->fixture->base);
    set_script(world, "[\"Done.\"]");
    world->scheduler = open_scheduler(world);
    *state = world;
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;
    scheduler_close(world->scheduler);
    arena_release(&world->arena);
    fixture_free(world->fixture);
    free(world);
    return 0;
}

static const char *add(struct world *world, const char *schedule)
{
    const char *text = arena_format(
        &world->arena, "{\"name\":\"n\",\"prompt\":\"p\",\"schedule\":\"%s\"}", schedule);
    AUTO_JSON cJSON *fields = NULL;
    struct scheduled task;
    struct subtx_error err;
    assert_ok(json_parse(bytes_of(text), &fields, &err));
    assert_ok(scheduler_add(world->scheduler, fields, &world->arena, &task, &err));
    return task.id;
}

static void change(struct world *world, const char *id, const char *text)
{
    AUTO_JSON cJSON *fields = NULL;
    struct subtx_error err;
    assert_ok(json_parse(bytes_of(text), &fields, &err));
    assert_ok(scheduler_change(world->scheduler, id, fields, &err));
}

static struct scheduled get(struct world *world, const char *id)
{
    struct scheduled task;
    struct subtx_error err;
    assert_ok(schedules_get(scheduler_schedules(world->scheduler), id, &world->arena, &task, &err));
    return task;
}

/* Sets the clock, lets all that is due end, and says how many runs that was. */
static size_t runs_at(struct world *world, int64_t now_ms)
{
    world->runs = 0;
    world->now_ms = now_ms;
    scheduler_finish(world->scheduler);
    return world->runs;
}

static void a_task_fires_at_its_time_and_only_once(void **state)
{
    struct world *world = *state;
    const char *id = add(world, "0 9 * * *");
    int64_t nine_ms = NEW_YEAR_MS + 9 * HOUR_MS;
    assert_int_equal(runs_at(world, nine_ms - 1), 0);
    assert_int_equal(runs_at(world, nine_ms), 1);
    assert_int_equal(runs_at(world, nine_ms + 1), 0);
    struct scheduled task = get(world, id);
    assert_int_equal(task.last.status, LAST_COMMITTED);
    assert_int_equal(task.last.started_ms, nine_ms);
    assert_int_equal(scheduled_next_ms(&task), nine_ms + DAY_MS);
}

static void runs_missed_while_down_are_made_up_once(void **state)
{
    struct world *world = *state;
    const char *id = add(world, "@hourly");
    scheduler_close(take_pointer(&world->scheduler));
    world->scheduler = open_scheduler(world);
    assert_int_equal(runs_at(world, NEW_YEAR_MS + 3 * DAY_MS + MINUTE_MS), 1);
    struct scheduled task = get(world, id);
    assert_int_equal(scheduled_next_ms(&task), NEW_YEAR_MS + 3 * DAY_MS + HOUR_MS);
}

static void time_spent_disabled_or_on_another_schedule_is_not_made_up(void **state)
{
    struct world *world = *state;
    const char *id = add(world, "@hourly");
    change(world, id, "{\"enabled\":false}");
    assert_int_equal(runs_at(world, NEW_YEAR_MS + DAY_MS), 0);
    change(world, id, "{\"enabled\":true,\"schedule\":\"@yearly\"}");
    assert_int_equal(runs_at(world, NEW_YEAR_MS + 2 * DAY_MS), 0);
    change(world, id, "{\"schedule\":\"@hourly\"}");
    assert_int_equal(runs_at(world, world->now_ms), 0);
    world->now_ms += HOUR_MS;
    change(world, id, "{\"name\":\"renamed\",\"enabled\":true}");
    assert_int_equal(runs_at(world, world->now_ms), 1);
}

static void a_daily_task_runs_once_on_the_days_when_the_clocks_change(void **state)
{
    struct world *world = *state;
    assert_system(setenv("TZ", NEW_YORK, 1) == 0);
    tzset();
    static const struct {
        int64_t day;
        const char *schedule;
    } changes[] = {{72, "30 2 * * *"}, {310, "30 1 * * *"}};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        int64_t start_ms = NEW_YEAR_MS + changes[i].day * DAY_MS;
        world->now_ms = start_ms;
        const char *id = add(world, changes[i].schedule);
        struct tm before;
        struct tm after;
        assert_non_null(localtime_r(&(time_t){start_ms / 1000}, &before));
        assert_non_null(localtime_r(&(time_t){(start_ms + DAY_MS) / 1000}, &after));
        assert_int_not_equal(before.tm_gmtoff, after.tm_gmtoff);
        size_t runs = 0;
        for (int64_t at_ms = start_ms; at_ms < start_ms + DAY_MS; at_ms += MINUTE_MS)
            runs += runs_at(world, at_ms);
        assert_int_equal(runs, 1);
        change(world, id, "{\"enabled\":false}");
    }
}

static void a_clock_set_back_repeats_nothing_unless_it_was_far_off(void **state)
{
    struct world *world = *state;
    add(world, "@hourly");
    assert_int_equal(runs_at(world, NEW_YEAR_MS + HOUR_MS), 1);
    assert_int_equal(runs_at(world, NEW_YEAR_MS + MINUTE_MS), 0);
    assert_int_equal(runs_at(world, NEW_YEAR_MS + HOUR_MS), 0);

    assert_int_equal(runs_at(world, NEW_YEAR_MS + 900 * DAY_MS), 1);
    assert_int_equal(runs_at(world, NEW_YEAR_MS + HOUR_MS), 0);
    assert_int_equal(runs_at(world, NEW_YEAR_MS + 2 * HOUR_MS), 1);
}

static void a_task_never_overlaps_itself(void **state)
{
    struct world *world = *state;
    set_script(world, "[{\"hang\":true}]");
    const char *id = add(world, "* * * * *");
    AUTO(scheduler_close_pointer) struct scheduler *other = open_scheduler(world);
    world->now_ms += MINUTE_MS;
    scheduler_step(world->scheduler);
    world->now_ms += MINUTE_MS;
    scheduler_step(world->scheduler);
    scheduler_step(other);
    assert_false(scheduler_is_busy(other));
    assert_int_equal(get(world, id).last.started_ms, NEW_YEAR_MS + MINUTE_MS);
    struct subtx_error err;
    assert_error(scheduler_run(other, id, count_run, world, &err), SUBTX_CLAIMED, "running");
}

static void two_servers_share_four_slots_and_fire_each_task_once(void **state)
{
    struct world *world = *state;
    AUTO(scheduler_close_pointer) struct scheduler *other = open_scheduler(world);
    const char *ids[SCHEDULES_SLOTS + 3];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = add(world, "@daily");
    world->now_ms += DAY_MS;
    scheduler_step(world->scheduler);
    scheduler_step(other);
    for (size_t i = 0; i < COUNT_OF(ids) && world->runs == 0; i++)
        assert_int_equal(get(world, ids[i]).last.status,
                         i < SCHEDULES_SLOTS ? LAST_RUNNING : LAST_NEVER);

    while (scheduler_is_busy(world->scheduler) || scheduler_is_busy(other)) {
        scheduler_wait(world->scheduler, -1, 5);
        scheduler_step(other);
        scheduler_step(world->scheduler);
    }
    assert_int_equal(world->runs, COUNT_OF(ids));
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_int_equal(get(world, ids[i]).last.status, LAST_COMMITTED);
}

static void a_task_that_was_fired_since_it_was_seen_due_is_dropped(void **state)
{
    struct world *world = *state;
    struct scheduled seen = get(world, add(world, "@daily"));
    assert_int_equal(runs_at(world, NEW_YEAR_MS + DAY_MS), 1);
    struct occurrence_context context = {
        scheduler_schedules(world->scheduler), &world->defaults, {0}};
    AUTO(occurrence_close_pointer) struct occurrence *occurrence = NULL;
    struct subtx_error err;
    assert_ok(occurrence_open(&context, &seen, OCCURRENCE_DUE, &occurrence, &err));
    const struct occurrence_report *report = occurrence_advance(occurrence, world->now_ms);
    assert_true(report && report->was_dropped);
    assert_int_equal(get(world, seen.id).last.status, LAST_COMMITTED);
}

static void a_manual_run_waits_for_a_slot_and_leaves_the_schedule(void **state)
{
    struct world *world = *state;
    const char *id = add(world, "@daily");
    int slots[SCHEDULES_SLOTS];
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        slots[i] = schedules_lock_slot(scheduler_schedules(world->scheduler));
    struct world caller = {0};
    struct subtx_error err;
    world->now_ms += HOUR_MS;
    assert_ok(scheduler_run(world->scheduler, id, count_run, &caller, &err));
    scheduler_step(world->scheduler);
    assert_int_equal(get(world, id).last.status, LAST_NEVER);
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        assert_system(close(slots[i]) == 0);
    scheduler_finish(world->scheduler);
    assert_int_equal(caller.runs, 1);
    assert_int_equal(get(world, id).since_ms, NEW_YEAR_MS);
}

static void a_client_that_trickles_is_cut_off(void **state)
{
    struct world *world = *state;
    struct server_options options = {.scheduler = world->scheduler, .patience_ms = 100};
    AUTO(server_close_pointer) struct server *server = NULL;
    struct address address;
    struct subtx_error err;
    assert_ok(address_parse("127.0.0.1:0", &address, &err));
    assert_ok(server_open(&options, &address, &server, &err));
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(fd >= 0);
    assert_system(connect(fd, &address.socket.any, address.size) == 0);

    /* Never silent for long, and too little in all to pass the limit on a request's head. */
    size_t sent = 0;
    while (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 10) == 0) {
        assert_true(++sent < 1000 && send(fd, "G", 1, MSG_NOSIGNAL) == 1);
        server_turn(server);
    }
    char byte = 0;
    assert_true(sent > 0 && read(fd, &byte, 1) <= 0);
}

#define world_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv)
{
    /* A worker is started as the running program, so stand in for the one that is built above. */
    if (argc > 1) {
        AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
        AUTO_FREE char *program = self ? text_format("%s/../subtx", dirname(self)) : NULL;
        return program ? execv(program, argv) : EXIT_FAILURE;
    }
    const struct CMUnitTest tests[] = {
        world_test(a_task_fires_at_its_time_and_only_once),
        world_test(runs_missed_while_down_are_made_up_once),
        world_test(time_spent_disabled_or_on_another_schedule_is_not_made_up),
        world_test(a_daily_task_runs_once_on_the_days_when_the_clocks_change),
        world_test(a_clock_set_back_repeats_nothing_unless_it_was_far_off),
        world_test(a_task_never_overlaps_itself),
        world_test(two_servers_share_four_slots_and_fire_each_task_once),
        world_test(a_task_that_was_fired_since_it_was_seen_due_is_dropped),
        world_test(a_manual_run_waits_for_a_slot_and_leaves_the_schedule),
        world_test(a_client_that_trickles_is_cut_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
