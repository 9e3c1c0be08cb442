/* Which files count as secret or as running later, and who may have them all the same. */
#include "journal/base/sensitive.h"
#include "journal/interface/secrets.h"
#include "journal/scope/consent.h"
#include "tests/support/git.h"
#include "tests/support/project.h"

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

    assert_true(sensitive_holds_secret(SECRET_WITH_CREDENTIAL, "a=https://me:dummy@host.invalid/"));
    assert_false(sensitive_holds_secret(SECRET_WITH_CREDENTIAL, "a=https://host.invalid/@scope"));
    assert_false(sensitive_holds_secret(SECRET_WITH_CREDENTIAL, "a=ssh://git@host.invalid/"));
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

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_contents_tell_a_secret),
        cmocka_unit_test(a_scope_consents_only_by_spelling_a_name_out),
        fixture_test(a_secret_stays_one_wherever_the_draft_takes_it),
        fixture_test(links_with_secret_names_hide_only_what_is_secret),
        fixture_test(the_way_to_gits_hooks_is_protected_unless_they_are_named),
    };
    fixture_prefer_memory();
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
