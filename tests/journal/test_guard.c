/* Which files count as secret or as running later, and who may have them all the same. */
#include "journal/base/sensitive.h"
#include "journal/interface/secrets.h"
#include "journal/scope/consent.h"
#include "journal/transaction/guard.h"
#include "tests/support/git.h"
#include "tests/support/project.h"
#include "tests/support/user.h"

#include <sys/stat.h>

#define AUTO_SCOPE AUTO(subtx_scope_free_pointer) struct subtx_scope *
#define TOKEN "_authToken=dummy-0123456789\n"

static void names_and_contents_tell_a_secret(void **state)
{
    (void)state;
    static const char *const examples[] = {".env.example", ".dev.vars.example", "sample.tfvars"};
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        assert_int_equal(sensitive_secrecy(examples[i]), SECRET_NEVER);
    assert_int_equal(sensitive_secrecy("live.tfvars"), SECRET_ALWAYS);
    assert_int_equal(sensitive_secrecy("example.com.key"), SECRET_ALWAYS);

    assert_true(sensitive_is_settings("pip.conf"));
    assert_true(sensitive_is_settings(".cargo/config.toml"));
    assert_false(sensitive_is_settings(".mcp.json"));
    assert_false(sensitive_is_settings("config.mcp.json"));

    assert_true(sensitive_holds_secret(SECRET_WITH_CREDENTIAL, "a=https://me:dummy@host.invalid/"));
    assert_false(sensitive_holds_secret(SECRET_WITH_CREDENTIAL, "a=https://host.invalid/@scope"));
    assert_false(sensitive_holds_secret(SECRET_WITH_CREDENTIAL, "a=ssh://git@host.invalid/"));
    assert_false(sensitive_holds_secret(SECRET_WITH_CREDENTIAL, "a=https://host.invalid/"));
}

static void a_scope_consents_only_by_spelling_a_name_out(void **state)
{
    (void)state;
    struct subtx_error err;
    static const struct {
        const char *pattern, *path;
        bool consents;
    } cases[] = {
        {"*.key", "site.key", true},    {".env*", ".env.local", true},
        {"s*", "site.key", false},      {"*.json", "credentials.json", false},
        {"**/*.key", ".claude", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_SCOPE scope = NULL;
        assert_ok(subtx_scope_new(&scope, &err));
        assert_ok(subtx_scope_add(scope, SUBTX_RULE_ALL, cases[i].pattern, &err));
        assert_int_equal(consent_is_given(scope, cases[i].path, cases[i].path), cases[i].consents);
    }
    AUTO_SCOPE moves = NULL;
    assert_ok(subtx_scope_new(&moves, &err));
    assert_ok(subtx_scope_add_move(moves, ".env", "conf/.env.old", &err));
    assert_true(consent_is_given(moves, ".env", ".env"));
    assert_true(consent_is_given(moves, "conf/.env.old", "conf/.env.old"));
    assert_false(consent_is_given(moves, "conf/.env", "conf/.env"));
}

static struct subtx_transaction *begin_guarded(struct subtx_journal *journal, const char *pattern)
{
    struct subtx_error err;
    struct subtx_transaction *transaction = NULL;
    struct subtx_transaction_options options = {.mode = SUBTX_MODE_DRAFT,
                                                .guard = SUBTX_GUARD_MODEL};
    assert_ok(project_try_begin(journal, pattern, &options, &transaction, &err));
    return transaction;
}

static bool is_hidden(struct subtx_transaction *transaction, const char *path)
{
    struct subtx_error err;
    AUTO_FREE char *text = NULL;
    enum subtx_status status = subtx_transaction_read(transaction, path, &text, &(size_t){0}, &err);
    if (status != SUBTX_OK)
        assert_error(status, SUBTX_DENIED, "hidden");
    return status != SUBTX_OK;
}

static void a_secret_stays_one_wherever_the_draft_takes_it(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("d/.env", TOKEN);
    write_file(".npmrc", "fund=false\n");
    write_file("plain", "public\n");
    write_file("linked/target", TOKEN);
    make_link(".env.local", "linked/target");
    write_file("agent/.env", TOKEN);
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_guarded(journal, ".");
    project_do(draft, "move d e; move .npmrc notes; move plain .env; write own.key 1; "
                      "write own.key 2");
    assert_true(is_hidden(draft, "e/.env"));
    assert_false(is_hidden(draft, ".env"));
    assert_false(is_hidden(draft, "own.key"));
    assert_false(is_hidden(draft, "notes"));
    write_file(".npmrc", TOKEN);
    assert_true(is_hidden(draft, "notes"));

    assert_status(project_try(draft, "move linked elsewhere", &err), SUBTX_DENIED);
    assert_status(project_try(draft, "move agent .claude", &err), SUBTX_DENIED);
    assert_status(project_try(draft, "move e node_modules", &err), SUBTX_DENIED);
}

static void links_with_secret_names_hide_only_what_is_secret(void **state)
{
    (void)state;
    write_file(".env.example", "KEY=\n");
    write_file("real.key", TOKEN);
    write_file("target", TOKEN);
    make_link("a.env", ".env.example");
    make_link("b.env", "real.key");
    make_link("c.env", "../outside");
    make_link("d.env", "target");
    make_link("e.pem", "target"); /* a weaker name, which would let it through */
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_guarded(journal, ".");
    assert_false(is_hidden(draft, "a.env"));
    assert_true(is_hidden(draft, "b.env"));
    assert_true(is_hidden(draft, "e.pem"));
    assert_true(is_hidden(draft, "target"));
}

static void the_way_to_gits_hooks_is_protected_unless_they_are_named(void **state)
{
    (void)state;
    struct subtx_error err;
    assert_git("init -q --template= && git config core.hooksPath tools/hooks");
    make_link(".claude", "."); /* which must not put the whole project out of reach */
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_guarded(journal, ".");
    assert_error(project_try(draft, "link tools elsewhere", &err), SUBTX_DENIED, "protected");
    assert_status(project_try(draft, "write .git/config x", &err), SUBTX_DENIED);
    project_do(draft, "write other x");
    make_folder("tools");
    project_do(draft, "write tools/other x");
    assert_error(project_try(draft, "write tools/hooks/x x", &err), SUBTX_DENIED, "protected");

    AUTO_TRANSACTION named = begin_guarded(journal, "tools/hooks");
    project_do(named, "write tools/hooks/pre-commit x");
}

static void what_leads_to_the_hooks_may_go_and_may_be_made_if_they_are_named(void **state)
{
    (void)state;
    struct subtx_error err;
    assert_git("init -q --template= && git config core.hooksPath tools/hooks");
    write_file("tools", "a file so far");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_guarded(journal, ".");
    assert_error(transaction_check(draft, ACCESS_WRITE, "tools", &err), SUBTX_DENIED, "protected");
    assert_ok(transaction_check(draft, ACCESS_DELETE, "tools", &err));
    assert_true(is_hidden(draft, ".git/config"));
    assert_error(guard_check(transaction_guard(draft), ACCESS_WRITE, ".git/config", &err),
                 SUBTX_DENIED, "protected");
    AUTO_TRANSACTION named = begin_guarded(journal, "{tools,tools/hooks}");
    assert_ok(transaction_check(named, ACCESS_WRITE, "tools", &err));
}

static void a_secret_goes_along_only_to_where_it_is_as_well_hidden(void **state)
{
    (void)state;
    static const struct {
        const char *source, *destination;
        bool may;
    } cases[] = {
        {"d/.env", "e/.env", true},        {"d/.env", "shown/.env", false},
        {"d/.env", "hooks/.env", false},   {"hooks/.env", "e/.env", false},
        {".vscode/.env", "e/.env", false}, {"target", "elsewhere", false},
    };
    struct subtx_error err;
    assert_git("init -q --template= && git config core.hooksPath hooks");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        write_file(cases[i].source, TOKEN);
    make_link(".env", "target");
    AUTO_JOURNAL journal = project_open();
    AUTO(guard_close_pointer) struct guard *guard = NULL;
    struct subtx_list exposed = {(const char *[]){"shown"}, 1};
    assert_ok(guard_open(journal, SUBTX_GUARD_MODEL, exposed, &guard, &err));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool may = !cases[i].may;
        assert_ok(guard_may_carry(guard, cases[i].source, cases[i].destination, &may, &err));
        assert_int_equal(may, cases[i].may);
    }
    bool hides = false;
    assert_ok(guard_hides_stored(guard, "target", &hides, &err));
    assert_true(hides);
}

static void what_the_user_has_closed_is_hidden_since_a_command_could_open_it(void **state)
{
    struct subtx_error err;
    write_file("blind/.env", TOKEN);
    write_file("closed/.env", TOKEN);
    write_file("listable/.env", TOKEN);
    write_file("private/file", TOKEN);
    write_file("private/closed/file", TOKEN);
    write_file(".npmrc", TOKEN);
    assert_system(link("private/file", "twin") == 0);
    make_too_deep("private/deep");
    user_become(*state);
    assert_system(chmod("blind", 0100) == 0 && chmod("closed", 0) == 0);
    assert_system(chmod("private/closed", 0) == 0 && chmod(".npmrc", 0) == 0);
    assert_system(chmod("listable", 0400) == 0);
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_guarded(journal, ".");
    AUTO(arena_release) struct arena arena = {0};
    struct list paths = {0};
    assert_ok(guard_find_secrets(transaction_guard(draft), &arena, &paths, &err));
    assert_list(((struct subtx_list){(const char *const *)paths.items, paths.count}),
                ".npmrc blind closed listable private/closed");

    assert_true(list_add(&paths, &arena, "private"));
    assert_ok(transaction_add_hard_links(draft, &arena, &paths, &err));
    assert_true(list_has(&paths, "twin"));

    assert_system(chmod(".", 0300) == 0);
    assert_status(guard_find_secrets(transaction_guard(draft), &arena, &paths, &err), SUBTX_IO);
}

static void a_guard_that_is_raised_keeps_what_it_has_let_through(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("shown/.env", TOKEN);
    write_file("shown/empty.env", "");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION live = NULL;
    struct subtx_transaction_options options = {.guard = SUBTX_GUARD_SECRETS,
                                                .exposed = {(const char *[]){"shown"}, 1}};
    assert_ok(project_try_begin(journal, ".", &options, &live, &err));
    project_do(live, "write .vscode/a 1; write own.key 1; write own.key 2");
    assert_ok(subtx_transaction_nest(live, NULL, &err));
    project_do(live, "write taken-back 1");
    assert_ok(subtx_transaction_retract(live, &err));
    assert_ok(transaction_raise_guard(live, SUBTX_GUARD_MODEL, &err));
    assert_error(project_try(live, "write .vscode/b 1", &err), SUBTX_DENIED, "protected");
    assert_false(is_hidden(live, "own.key") || is_hidden(live, "shown/empty.env"));
    assert_int_equal(guard_exposed_contents(transaction_guard(live)).count, 1);
}

static void another_users_folder_is_hidden_if_it_can_be_entered_but_not_listed(void **state)
{
    struct subtx_error err;
    if (geteuid() != 0) {
        print_message("this needs root\n");
        skip();
    }
    user_become(*state);
    uid_t user = geteuid();
    assert_system(seteuid(0) == 0);
    write_file("blind/.env", TOKEN);
    write_file("closed/.env", TOKEN);
    write_file("listable/.env", TOKEN);
    write_file(".npmrc", TOKEN);
    assert_system(chmod("blind", 0711) == 0 && chmod("closed", 0700) == 0);
    assert_system(chmod("listable", 0744) == 0 && chmod(".npmrc", 0600) == 0);
    assert_system(seteuid(user) == 0);
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_guarded(journal, ".");
    AUTO(arena_release) struct arena arena = {0};
    struct list paths = {0};
    assert_ok(guard_find_secrets(transaction_guard(draft), &arena, &paths, &err));
    assert_int_equal(paths.count, 1);
    assert_string_equal(paths.items[0], "blind");
}

static void a_new_line_adds_a_secret_if_it_looks_generated_or_is_no_text(void **state)
{
    (void)state;
    struct bytes committed = LITERAL("A=1\r\n\n");
    assert_false(
        sensitive_adds_secret(committed, LITERAL("A=1\nB = documentation DOCUMENTATION\n")));
    assert_true(sensitive_adds_secret(committed, LITERAL("B=dummydummy12\n")));
    assert_true(sensitive_adds_secret(committed, LITERAL("B=dummyDUMMYdummy\n")));
    assert_true(sensitive_adds_secret(committed, LITERAL("B\0=\0")));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_contents_tell_a_secret),
        cmocka_unit_test(a_scope_consents_only_by_spelling_a_name_out),
        fixture_test(a_secret_stays_one_wherever_the_draft_takes_it),
        fixture_test(links_with_secret_names_hide_only_what_is_secret),
        fixture_test(the_way_to_gits_hooks_is_protected_unless_they_are_named),
        fixture_test(what_leads_to_the_hooks_may_go_and_may_be_made_if_they_are_named),
        fixture_test(a_secret_goes_along_only_to_where_it_is_as_well_hidden),
        ordinary_user_test(what_the_user_has_closed_is_hidden_since_a_command_could_open_it),
        fixture_test(a_guard_that_is_raised_keeps_what_it_has_let_through),
        ordinary_user_test(another_users_folder_is_hidden_if_it_can_be_entered_but_not_listed),
        cmocka_unit_test(a_new_line_adds_a_secret_if_it_looks_generated_or_is_no_text),
    };
    fixture_prefer_memory();
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
