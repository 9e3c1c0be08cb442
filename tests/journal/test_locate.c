/* Finding a project's store when its tag or its links are wrong, and auditing one that lost a file.
 */
#include "journal/store/blob.h"
#include "tests/support/agent.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

static char *store_with_a_job(void)
{
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "write a new");
    return text_format("%s", subtx_journal_store(journal));
}

static void assert_history_is_found(void)
{
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_REPORT report = NULL;
    assert_ok(subtx_history_find(journal, "job", &report, &err));
}

static void a_wrong_tag_is_made_again_from_the_records(void **state)
{
    (void)state;
    static const char *const harms[] = {
        "printf '1 2 3 ' >project", "printf '1 2 3 /cut' >project", "truncate -s 1M project",
        "ln -sf nowhere project",   "rm project; mkdir project",
    };
    AUTO_FREE char *store = store_with_a_job();
    for (size_t i = 0; i < COUNT_OF(harms); i++) {
        assert_int_equal(run_shell("cd '%s' && { %s; }", store, harms[i]), 0);
        assert_history_is_found();
    }
}

static void a_link_that_names_no_store_is_passed_over(void **state)
{
    (void)state;
    static const char *const harms[] = {
        "ln -sf nowhere $link",
        "ln -sf $(printf %080d 0)-0123456789abcdef $link",
        "rm $link; echo >$link",
    };
    AUTO_FREE char *store = store_with_a_job();
    for (size_t i = 0; i < COUNT_OF(harms); i++) {
        assert_int_equal(
            run_shell("cd '%s/..' && for link in $(find . -name '.folder-*'); do %s; done", store,
                      harms[i]),
            0);
        assert_history_is_found();
    }
}

static void an_audit_says_whose_copy_is_lost(void **state)
{
    (void)state;
    struct subtx_error err;
    struct audit audit;
    write_file("large", "");
    assert_system(truncate("large", BLOB_INLINE_BYTES + 1) == 0);
    AUTO_JOURNAL journal = project_open();
    const char *store = subtx_journal_store(journal);
    agent_before(journal, "large");
    assert_int_equal(run_shell("cd '%s' && mv blobs/* ..", store), 0);
    assert_error(store_audit(store, &audit, &err), SUBTX_DAMAGED, "damaged_store");
    assert_contains(err.message, "an agent's pending call has lost a copy of large");
    assert_status(store_audit_database("large", &err), SUBTX_NOT_FOUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_wrong_tag_is_made_again_from_the_records),
        fixture_test(a_link_that_names_no_store_is_passed_over),
        fixture_test(an_audit_says_whose_copy_is_lost),
    };
    fixture_prefer_memory();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
