/* publish() with a log of the test's own, and no transaction. */
#include "journal/publish/publish.h"
#include "journal/publish/settle.h"
#include "journal/store/journal.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

struct rig {
    struct subtx_journal *journal;
    struct arena arena;
    struct new_blobs contents;
    struct list planned;
    struct list logged;
    struct buffer calls;  /* each with what the file `a` held at that moment */
    const char *intruder; /* written to `a` once the new side is recorded */
    bool forgetful;       /* it keeps no outcome, as after a crash */
    struct publisher publisher;
};

static void trace(struct rig *rig, const char *call)
{
    AUTO(buffer_release) struct buffer content = read_file("a");
    buffer_printf(&rig->calls, "%s:%s ", call, buffer_text(&content));
}

static enum subtx_status store_contents(struct records *records, void *context,
                                        struct subtx_error *err)
{
    struct rig *rig = context;
    for (size_t i = 0; i < rig->logged.count; i++) {
        const struct step *step = rig->logged.items[i];
        TRY(blob_use(records, &rig->contents, &step->after.state.content, err));
    }
    return SUBTX_OK;
}

static enum subtx_status add(void *context, const struct list *steps, struct new_blobs *replaced,
                             struct subtx_error *err)
{
    (void)replaced;
    struct rig *rig = context;
    trace(rig, "add");
    for (size_t i = 0; i < steps->count; i++) {
        ((struct step *)steps->items[i])->index = rig->logged.count;
        assert_true(list_add(&rig->logged, &rig->arena, steps->items[i]));
    }
    return database_write(rig->journal->store.database, store_contents, rig, err);
}

static enum subtx_status update(void *context, const struct list *steps,
                                struct new_blobs *attributes, struct subtx_error *err)
{
    (void)attributes;
    (void)err;
    struct rig *rig = context;
    trace(rig, "update");
    for (size_t i = 0; i < steps->count; i++)
        assert_true(((const struct step *)steps->items[i])->after.identity.inode != 0);
    if (rig->intruder)
        write_file("a", rig->intruder);
    return SUBTX_OK;
}

static void mark(void *context, struct step *step, enum step_status outcome, bool in_doubt)
{
    struct rig *rig = context;
    trace(rig, "mark");
    assert_false(in_doubt);
    if (!rig->forgetful)
        step->status = outcome;
}

static void note(void *context, const char *text)
{
    (void)context;
    fail_test("nothing needs a note, but: %s", text);
}

static enum subtx_status proceed(void *context, size_t done, size_t total, struct subtx_error *err)
{
    (void)context;
    (void)err;
    assert_true(done <= total);
    return SUBTX_OK;
}

static void rig_release(struct rig *rig)
{
    new_blobs_clear(&rig->contents);
    buffer_release(&rig->calls);
    arena_release(&rig->arena);
    subtx_journal_close(rig->journal);
}

/* Plans to replace the file `a`, which holds "old", with "new". */
static void rig_open(struct rig *rig)
{
    struct subtx_error err;
    write_file("a", "old");
    rig->journal = project_open();
    rig->contents.store = &rig->journal->store;
    rig->contents.number = 1;
    rig->publisher =
        (struct publisher){&rig->journal->tree, &rig->contents, .nonce = "0", .arena = &rig->arena,
                           .log = {add, update, mark, NULL, note, proceed, rig}};

    struct observation seen;
    struct step *step = arena_alloc(&rig->arena, sizeof *step);
    assert_true(list_add(&rig->planned, &rig->arena, step));
    assert_ok(observe_path(&rig->journal->tree, "a", NULL, &seen, &err));
    *step = (struct step){.path = "a", .before = seen.version, .after.state = seen.version.state};
    assert_ok(new_blobs_add(&rig->contents, bytes_of("new"), &step->after.state.content, &err));
}

static enum step_status outcome(const struct rig *rig)
{
    assert_int_equal(rig->logged.count, 1);
    return ((const struct step *)rig->logged.items[0])->status;
}

static void both_records_come_before_the_tree_changes(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO(rig_release) struct rig rig = {0};
    rig_open(&rig);
    assert_ok(publish(&rig.publisher, &rig.planned, PUBLISH_WORK, &err));
    assert_string_equal(buffer_text(&rig.calls), "add:old update:old mark:new ");
    assert_int_equal(outcome(&rig), STEP_RESOLVED);
    assert_absent(temporary_of("0", 0).name);
}

static void a_step_that_no_longer_fits_is_never_logged(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO(rig_release) struct rig rig = {0};
    rig_open(&rig);
    write_file("a", "theirs");
    assert_int_equal(publish(&rig.publisher, &rig.planned, PUBLISH_WORK, &err), SUBTX_CONFLICT);
    assert_int_equal(rig.logged.count, 0);
    assert_file("a", "theirs");
}

static void a_writer_who_gets_in_before_the_swap_keeps_the_file(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO(rig_release) struct rig rig = {.intruder = "theirs"};
    rig_open(&rig);
    assert_int_equal(publish(&rig.publisher, &rig.planned, PUBLISH_WORK, &err), SUBTX_CONFLICT);
    assert_int_equal(outcome(&rig), STEP_ABANDONED);
    assert_file("a", "theirs");
    assert_absent(temporary_of("0", 0).name);
}

static void a_pending_step_is_settled_by_looking(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO(rig_release) struct rig rig = {.forgetful = true};
    rig_open(&rig);
    assert_ok(publish(&rig.publisher, &rig.planned, PUBLISH_WORK, &err));
    assert_int_equal(outcome(&rig), STEP_PENDING);
    rig.forgetful = false;
    assert_ok(settle_pending(&rig.publisher, &rig.logged, &err));
    assert_int_equal(outcome(&rig), STEP_RESOLVED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(both_records_come_before_the_tree_changes),
        fixture_test(a_step_that_no_longer_fits_is_never_logged),
        fixture_test(a_writer_who_gets_in_before_the_swap_keeps_the_file),
        fixture_test(a_pending_step_is_settled_by_looking),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
