/* Reading through a draft where it has nothing, something else, or what has since gone. */
#include "journal/git/git.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <errno.h>
#include <sys/stat.h>

static struct subtx_transaction *draft_of(struct subtx_journal *journal, const char *script)
{
    struct subtx_error err;
    struct subtx_transaction *draft = NULL;
    struct subtx_transaction_options options = {.mode = SUBTX_MODE_DRAFT};
    assert_ok(project_try_begin(journal, ".", &options, &draft, &err));
    project_do(draft, script);
    return draft;
}

static void assert_lists(struct subtx_transaction *draft, const char *folder, const char *expected)
{
    struct subtx_error err;
    AUTO(listing_release) struct listing listing = {0};
    AUTO(buffer_release) struct buffer names = {0};
    assert_ok(transaction_list(draft, folder, &listing, &err));
    for (size_t i = 0; i < listing.entries.count; i++)
        buffer_printf(&names, "%s%s", i > 0 ? " " : "",
                      ((const struct os_entry *)listing.entries.items[i])->name);
    assert_string_equal(buffer_text(&names), expected);
}

static void assert_resolves(struct subtx_transaction *draft, const char *path, const char *expected)
{
    struct subtx_error err;
    AUTO_FREE char *resolved = NULL;
    assert_ok(transaction_resolve(draft, path, FOLLOW_ALL, &resolved, &err));
    assert_string_equal(resolved, expected);
}

static void nothing_of_the_tree_shows_through_what_the_draft_replaced(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("file/x", "old");
    write_file("folder", "old");
    write_file("link", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = draft_of(journal, "delete file; write file new; delete folder; "
                                               "mkdir folder; delete link; link link file");
    const struct draft_view *view = transaction_view(draft);
    AUTO(arena_release) struct arena arena = {0};
    struct view_entry entry;
    assert_int_equal(draft_view_entry(view, "file/x", &arena, &entry), -ENOTDIR);
    assert_int_equal(draft_view_list(view, "file/x", &arena, &(struct list){0}), -ENOTDIR);
    assert_true(os_is_missing(draft_view_list(view, "folder/x", &arena, &(struct list){0})));
    static const char *const no_files[] = {"file/x", "folder/x", "link"};
    for (size_t i = 0; i < COUNT_OF(no_files); i++) {
        assert_status(draft_view_open(view, no_files[i], &(int){-1}, &err), SUBTX_IO);
        assert_true(os_is_missing(-err.system_error));
    }
}

static void a_folder_that_the_draft_made_and_moved_is_empty(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft =
        draft_of(journal, "mkdir made; move made moved; mkdir gone; delete gone");
    const struct draft_view *view = transaction_view(draft);
    AUTO(arena_release) struct arena arena = {0};
    assert_int_equal(draft_view_list(view, "moved/x", &arena, &(struct list){0}), -ENOENT);
    assert_status(draft_view_open(view, "moved/x", &(int){-1}, &err), SUBTX_IO);
    assert_resolves(draft, "moved/caf\u00e9", "moved/caf\u00e9");
    assert_resolves(draft, "gone/caf\u00e9", "gone/caf\u00e9");
}

static void a_move_outlives_its_new_folder_but_not_its_file(void **state)
{
    (void)state;
    write_file("a", "a");
    write_file("b", "b");
    make_folder("d");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = draft_of(journal, "move a d/a; move b d/b");
    remove_tree("d");
    assert_lists(draft, "d", "a b");
    remove_tree("b");
    assert_lists(draft, "d", "a");
}

static void a_link_may_lead_through_a_missing_folder_and_out_again(void **state)
{
    (void)state;
    make_link("first", "missing/./../second");
    make_link("second", "target");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = draft_of(journal, "write a a");
    assert_resolves(draft, "first", "target");
}

static void a_path_that_is_too_long_where_it_really_is_is_refused(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_FREE char *name = text_format("%0250d", 0);
    AUTO_FREE char *move = text_format("move %s d", name);
    make_folder(name);
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = draft_of(journal, move);
    AUTO(buffer_release) struct buffer path = {0};
    buffer_append_text(&path, "d");
    while (path.size + 251 < SUBTX_PATH_MAX)
        buffer_printf(&path, "/%s", name);
    assert_int_equal(draft_view_stat(transaction_view(draft), path.data, &(struct os_info){0}),
                     -ENAMETOOLONG);
    assert_ok(subtx_transaction_commit(draft, &err));
}

static void what_was_listed_as_a_file_may_be_none_by_now(void **state)
{
    (void)state;
    struct subtx_error err;
    assert_system(mkfifo("fifo", 0600) == 0);
    write_file(".gitignore/x", "*\n");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = draft_of(journal, "write a a");
    struct opened_file file = OPENED_FILE_NONE;
    assert_error(transaction_open_listed(draft, "fifo", &file, &err), SUBTX_INVALID,
                 "special_file");

    AUTO(ignore_close_pointer) struct ignore *ignore = NULL;
    bool ignored = true;
    assert_ok(transaction_open_ignore(draft, &ignore, &err));
    assert_ok(ignore_check(ignore, "a", IGNORE_FILE, &ignored, &err));
    assert_false(ignored);
}

static void a_hidden_file_stays_so_behind_a_link_or_a_move(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("real/a1", "hidden");
    make_link("odd*", "real");
    make_folder("open");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = draft_of(journal, "move open moved");
    write_file("open/late", "hidden");
    AUTO(subtx_scope_free_pointer) struct subtx_scope *scope = NULL;
    assert_ok(subtx_scope_new(&scope, &err));
    assert_ok(subtx_scope_add(scope, SUBTX_RULE_ALL, ".", &err));
    assert_ok(subtx_scope_add(scope, SUBTX_RULE_HIDE, "{odd\\*/a?,open/late}", &err));
    assert_ok(subtx_transaction_nest(draft, scope, &err));
    struct opened_file file = OPENED_FILE_NONE;
    assert_status(transaction_open_listed(draft, "real/a1", &file, &err), SUBTX_DENIED);
    assert_status(transaction_check_move(draft, "moved/late", "shown", &err), SUBTX_DENIED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(nothing_of_the_tree_shows_through_what_the_draft_replaced),
        fixture_test(a_folder_that_the_draft_made_and_moved_is_empty),
        fixture_test(a_move_outlives_its_new_folder_but_not_its_file),
        fixture_test(a_link_may_lead_through_a_missing_folder_and_out_again),
        fixture_test(a_path_that_is_too_long_where_it_really_is_is_refused),
        fixture_test(what_was_listed_as_a_file_may_be_none_by_now),
        fixture_test(a_hidden_file_stays_so_behind_a_link_or_a_move),
    };
    fixture_prefer_memory();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
