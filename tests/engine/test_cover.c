/* What other transactions do between the planning of a cover and its making. */
#include "engine/workspace/cover.h"
#include "journal/interface/project.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

struct scene {
    struct fixture *fixture;
    struct subtx_journal *journal;
    struct subtx_transaction *own;
    struct subtx_transaction *sibling;
    struct cover_memory memory;
    struct cover cover;
    int layer_fd;
};

/* The cover is planned while a sibling has changed `a`. */
static int set_up(void **state)
{
    struct subtx_error err;
    struct scene *scene = calloc(1, sizeof *scene);
    assert_non_null(scene);
    *state = scene;
    scene->fixture = fixture_new();
    replace_file("a", "old");
    scene->journal = project_open();
    scene->own = project_begin(scene->journal, ".");
    scene->sibling = project_begin(scene->journal, ".");
    scene->layer_fd = transaction_open_work(scene->own);
    project_do(scene->sibling, "write a new");
    assert_ok(cover_plan(&scene->cover, scene->own, &scene->memory, &err));
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    cleanup_close(&scene->layer_fd);
    cover_release(&scene->cover);
    arena_release(&scene->memory.arena);
    subtx_transaction_close(scene->sibling);
    subtx_transaction_close(scene->own);
    subtx_journal_close(scene->journal);
    fixture_free(scene->fixture);
    free(scene);
    return 0;
}

static void a_snapshot_that_was_pruned_is_no_damage(void **state)
{
    struct subtx_error err;
    struct scene *scene = *state;
    assert_ok(subtx_transaction_commit(scene->sibling, &err));
    assert_ok(history_prune(scene->journal, &(struct pruning){.everything = true}, &err));
    assert_ok(cover_build(&scene->cover, scene->own, scene->layer_fd, &err));
    assert_true(scene->cover.outdated);
}

static void a_copy_of_unfinished_work_outdates_the_cover(void **state)
{
    struct subtx_error err;
    struct scene *scene = *state;
    assert_ok(subtx_transaction_commit(scene->sibling, &err));
    cover_release(&scene->cover);
    scene->cover = (struct cover){0};
    assert_ok(cover_plan(&scene->cover, scene->own, &scene->memory, &err));

    AUTO_TRANSACTION latecomer = project_begin(scene->journal, ".");
    project_do(latecomer, "write a unfinished");
    assert_ok(cover_build(&scene->cover, scene->own, scene->layer_fd, &err));
    AUTO_CLOSE int fd = os_open(scene->layer_fd, "a", O_RDONLY, 0);
    AUTO(buffer_release) struct buffer shown = {0};
    assert_int_equal(os_read_all(fd, 100, &shown), 0);
    assert_string_equal(buffer_text(&shown), "unfinished");
    assert_true(scene->cover.outdated);
}

static void more_work_under_a_snapshot_does_not(void **state)
{
    struct subtx_error err;
    struct scene *scene = *state;
    project_do(scene->sibling, "write a newer");
    assert_ok(cover_build(&scene->cover, scene->own, scene->layer_fd, &err));
    assert_false(scene->cover.outdated);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_snapshot_that_was_pruned_is_no_damage, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_copy_of_unfinished_work_outdates_the_cover, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(more_work_under_a_snapshot_does_not, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
