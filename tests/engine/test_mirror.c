/* The mirror by itself. */
#include "engine/workspace/mirror/pool.h"
#include "tests/engine/mirror_bench.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#define assert_paths(list, expected) \
    assert_list(((struct subtx_list){(const char *const *)(list).items, (list).count}), expected)

static void lands_what_a_command_did(void **state)
{
    const struct fixture *fixture = *state;
    run_shell("mkdir -p d/e .git sub/.git && echo a >a && echo b >b && echo c >d/e/c && mkfifo f");
    struct bench bench = begin();
    run(&bench, "test ! -e .git -a ! -e sub/.git && echo new >>a && rm b && mv d moved");
    assert_string_equal(path_name(bench.view.mirror), path_name(fixture->root));
    assert_int_equal(run_shell("test $(stat -c %%a '%s/../..') = 700", bench.view.mirror), 0);
    assert_paths(bench.report.written, "a");
    assert_paths(bench.report.deleted, "b");
    assert_paths(bench.report.moved, "d moved");
    assert_file("a", "a\n");
    run(&bench, "grep -q new a && test -f moved/e/c -a ! -e b -a ! -e d");
    assert_false(bench.report.has_changes);
    commit(&bench);
    assert_file("a", "a\nnew\n");
    assert_file("moved/e/c", "c\n");
    assert_true(file_exists("f") && file_exists("sub/.git"));
}

static void copies_only_what_has_changed(void **state)
{
    const struct fixture *fixture = *state;
    run_shell("echo a >a && echo b >b && chmod 750 a && touch -d @1000.5 a");
    AUTO_FREE char *note = text_format("stat -c '%%i %%z' a >>%s/seen", fixture->base);
    run_alone(note);
    write_file("b", "other\n");
    run_alone("grep -q other b && test \"$(stat -c '%a %.1Y' a)\" = '750 1000.5'");
    run_alone(note);
    assert_int_equal(run_shell("test $(uniq %s/seen | wc -l) = 1", fixture->base), 0);
}

static void sees_an_edit_that_keeps_size_and_time(void **state)
{
    (void)state;
    run_shell("echo 1 >a && touch -d @1000 a");
    run_alone("echo 2 >a && touch -d @1000 a");
    assert_file("a", "2\n");
    run_alone("true");
    run_shell("echo 3 >a && touch -d @1000 a");
    run_alone("grep -q 3 a");
}

static void puts_right_what_was_done_to_an_idle_mirror(void **state)
{
    (void)state;
    run_shell("mkdir d && echo a >a && echo b >d/b");
    struct bench bench = begin();
    run(&bench, "true");
    AUTO_FREE char *mirror = text_format("%s", bench.view.mirror);
    commit(&bench);
    const char *const harms[] = {"echo x >a; rm d/b; touch d/new", "echo junk >../../manifest",
                                 "truncate -s 40 ../../manifest; : >a",
                                 "m=$PWD; cd ..; rm -r $m; ln -s /nowhere $m"};
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    for (size_t i = 0; i < COUNT_OF(harms); i++) {
        assert_int_equal(run_shell("cd '%s' && { %s; }", mirror, harms[i]), 0);
        run_alone("grep -q a a && test \"$(ls d)\" = b");
        assert_tree(".", &before);
    }
}

static void follows_nothing_that_a_command_left(void **state)
{
    const struct fixture *fixture = *state;
    run_shell("mkdir d e ../far && echo a >d/a && echo b >e/b && echo c >c && echo far >../far/a");
    AUTO(snapshot_release) struct snapshot far = snapshot_take("../far");
    AUTO_FREE char *line =
        text_format("rm -r d c && ln -s %s/far d && ln %s/far/a c && rm e/b && mkfifo e/b && "
                    "mkdir -p x/y && chmod 0 x/y x e .",
                    fixture->base, fixture->base);
    AUTO_BENCH bench = begin();
    start(&bench, WORKSPACE_TRIAL, line);
    run(&bench, "test \"$(cat d/a e/b c | xargs)\" = 'a b c' -a ! -L d -a ! -e x");
    assert_false(bench.report.has_changes);
    assert_tree("../far", &far);

    struct subtx_error err;
    start(&bench, WORKSPACE_WORK, "m=$PWD && cd .. && mv $m old && mkdir $m");
    assert_status(finish(&bench, &err), SUBTX_IO);
    run(&bench, "test -f d/a");
}

static void keeps_scratch_to_its_transaction(void **state)
{
    const struct fixture *fixture = *state;
    run_shell("mkdir out && echo old >out/old && echo gone >out/gone && echo a >a");
    struct bench bench = begin();
    run(&bench, "echo built >out/new && rm out/gone");
    assert_paths(bench.report.scratch, "out");
    write_file("out/old", "theirs\n");
    start(&bench, WORKSPACE_TRIAL, "test ! -e out/new -a -e out/gone && touch tried");
    start(&bench, WORKSPACE_TRIAL_GOING_ON, "test -e tried");
    start(&bench, WORKSPACE_TRIAL, "test ! -e tried");
    run(&bench, "test -e out/new -a ! -e out/gone -a ! -e tried && grep -q theirs out/old");

    struct subtx_error err;
    start(&bench, WORKSPACE_WORK, "touch out/newer && echo x >out/old && mkfifo refused");
    assert_error(finish(&bench, &err), SUBTX_INVALID, "special_file");
    run(&bench, "test -e out/new -a ! -e out/newer -a ! -e refused && grep -q theirs out/old");
    assert_true(store_holds(fixture, "built"));
    commit(&bench);
    assert_false(store_holds(fixture, "built"));
    run_alone("test ! -e out/new -a -e out/gone");
}

static void gives_each_transaction_a_mirror_of_its_own(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "a\n");
    struct bench first = begin();
    struct bench second = begin();
    run(&first, "echo 1 >a");
    run(&second, "grep -q a a");
    assert_string_not_equal(first.view.mirror, second.view.mirror);
    AUTO_FREE char *idle = text_format("%s", second.view.mirror);
    commit(&second);
    struct pool_tally tally = {0};
    assert_ok(pool_prune(first.journal, &tally, &err));
    assert_true(tally.removed == 1 && tally.freed_bytes > 0);
    assert_absent(idle);
    run(&first, "grep -q 1 a");
    commit(&first);
}

static void holds_no_secret_longer_than_it_is_shown(void **state)
{
    const struct fixture *fixture = *state;
    write_file(".env", "KEY=dummy-secret\n");
    struct bench bench = begin();
    run(&bench, "test -f .env");
    assert_true(store_holds(fixture, "dummy-secret"));
    commit(&bench);
    assert_false(store_holds(fixture, "dummy-secret"));

    struct subtx_error err;
    bench = begin();
    run(&bench, "test -f .env");
    assert_ok(transaction_raise_guard(bench.transaction, SUBTX_GUARD_SECRETS, &err));
    run(&bench, "test ! -e .env");
    assert_false(store_holds(fixture, "dummy-secret"));
    commit(&bench);
    assert_true(file_exists(".env"));
}

static void keep_first_line(void *context, const char *settings, struct buffer *cleaned)
{
    (void)context;
    buffer_append(cleaned, settings, strcspn(settings, "\n"));
}

static void shows_secret_settings_only_cleaned(void **state)
{
    const struct fixture *fixture = *state;
    struct subtx_error err;
    write_file(".npmrc", "fund=false\n_authToken=dummy-secret\n");
    struct bench bench = begin();
    bench.hooks.clean = keep_first_line;
    run(&bench, "grep -q dummy-secret .npmrc");
    assert_ok(transaction_raise_guard(bench.transaction, SUBTX_GUARD_SECRETS, &err));
    run(&bench, "test $(cat .npmrc) = fund=false");
    assert_false(bench.report.has_changes || store_holds(fixture, "dummy-secret"));
    start(&bench, WORKSPACE_WORK, "chmod u+w .npmrc && echo a=1 >>.npmrc");
    assert_error(finish(&bench, &err), SUBTX_DENIED, "hidden");
    commit(&bench);
    run_alone("grep -q dummy-secret .npmrc");
}

static void takes_ignored_files_along_with_a_folder_that_is_made_again(void **state)
{
    (void)state;
    run_shell("echo own >.gitignore && mkdir d e && echo a >d/a && echo 1 >d/own && echo 2 >e/own");
    run_alone("mv d moved && mkdir d && rm -r e && mkdir e");
    assert_file("moved/own", "1\n");
    assert_absent("d/own");
    assert_absent("e/own");
}

static void links_lead_where_they_should(void **state)
{
    (void)state;
    run_shell(
        "mkdir d && echo a >a && echo far >../far && ln -s $PWD/a in && ln -s ../../far d/up");
    struct bench bench = begin();
    run(&bench, "echo more >>in && grep -q far d/up && touch -h in d/up");
    assert_paths(bench.report.written, "a");
    run(&bench, "mv in in2 && mv d e && ln -s $PWD/e made");
    assert_paths(bench.report.moved, "d e in in2");
    commit(&bench);
    assert_file("a", "a\nmore\n");
    assert_int_equal(run_shell("test $(readlink in2) = $PWD/a -a $(readlink made) = $PWD/e -a "
                               "$(readlink e/up) = ../../far"),
                     0);
}

static void lends_only_an_untouched_environment_that_is_ignored(void **state)
{
    (void)state;
    run_shell("git init -q . && printf 'ignored\\ndrafted\\ncloned\\n' >.gitignore && "
              "for d in ignored itself tracked drafted cloned; do mkdir $d; touch $d/pyvenv.cfg; "
              "done && echo '*' >itself/.gitignore && mkdir cloned/.git");
    AUTO_BENCH bench = begin();
    project_do(bench.transaction, "write drafted/x 1");
    start(&bench, WORKSPACE_TRIAL, "test -f ignored/pyvenv.cfg");
    assert_paths(bench.view.lent, "ignored itself");
}

static void merges_with_a_save_or_conflicts_but_never_guesses(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "1\n2\n3\n4\n5\n");
    struct bench bench = begin();
    start(&bench, WORKSPACE_WORK, "sed -i s/1/ours/ a");
    workspace_watch(bench.workspace);
    replace_file("a", "1\n2\n3\n4\ntheirs\n");
    assert_ok(finish(&bench, &err));
    commit(&bench);
    assert_file("a", "ours\n2\n3\n4\ntheirs\n");

    const char *const races[][2] = {{"echo x >>d/a", "echo y >>d/a"},
                                    {"echo x >>d/a", "rm d/a"},
                                    {"rm -r d", "touch d/new"},
                                    {"echo x >>d/a", "mv d f && mv e d"},
                                    {"echo x >d/new", "echo y >d/new"}};
    for (size_t i = 0; i < COUNT_OF(races); i++) {
        run_shell("rm -rf d e f && mkdir d e && echo d >d/a && echo e >e/a");
        bench = begin();
        start(&bench, WORKSPACE_WORK, races[i][0]);
        assert_int_equal(run_shell("%s", races[i][1]), 0);
        workspace_watch(bench.workspace);
        assert_status(finish(&bench, &err), SUBTX_CONFLICT);
        bench_release(&bench);
    }
}

static void never_reuses_a_mirror_whose_command_may_live(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "a\n");
    AUTO_BENCH bench = begin();
    assert_ok(prepare(&bench, WORKSPACE_TRIAL, &err));
    AUTO_CLOSE int survivor_fd = os_open_path(bench.view.mirror);
    run(&bench, "test -f a");
    AUTO_CLOSE int fd = os_open(survivor_fd, "a", O_WRONLY | O_CREAT, 0600);
    assert_int_equal(fd, -ENOENT);
}

static enum subtx_status stop_at(void *context, struct copy_progress done, struct subtx_error *err)
{
    (void)done;
    int *left = context;
    return (*left)-- > 0 ? SUBTX_OK : error_set(err, SUBTX_CANCELLED, "cancelled", "stopped");
}

static enum subtx_status die_at(void *context, struct copy_progress done, struct subtx_error *err)
{
    if (stop_at(context, done, err) != SUBTX_OK)
        raise(SIGKILL);
    return SUBTX_OK;
}

static void await_kill(pid_t child)
{
    int status = 0;
    assert_system(waitpid(child, &status, 0) == child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void survives_a_refresh_that_is_cut_short(void **state)
{
    const struct fixture *fixture = *state;
    struct subtx_error err;
    for (int round = 0; round < 8; round++) {
        run_shell("mkdir -p d && for f in a d/b d/c; do echo round%d >$f; touch -d @1000 $f; done",
                  round);
        int left = 3 - round / 2;
        pid_t child = round % 2 ? fork() : 0;
        if (child == 0) {
            AUTO_BENCH bench = begin();
            bench.hooks = (struct copy_hooks){round % 2 ? die_at : stop_at, .context = &left};
            assert_status(prepare(&bench, WORKSPACE_WORK, &err), SUBTX_CANCELLED);
        } else {
            await_kill(child);
        }
        assert_true(round > 0 || !store_holds(fixture, "round0"));
        AUTO_FREE char *line = text_format("diff -r . '%s'", fixture->root);
        run_alone(line);
    }
}

static void salvages_the_changes_of_a_killed_command(void **state)
{
    (void)state;
    struct subtx_error err;
    run_shell("echo a >a && echo b >b");
    pid_t child = fork();
    if (child == 0) {
        struct bench bench = begin();
        start(&bench, WORKSPACE_WORK, "echo half >a && rm b");
        raise(SIGKILL);
    }
    await_kill(child);
    AUTO_JOURNAL journal = project_open();
    struct pool_tally tally = {0};
    assert_ok(pool_prune(journal, &tally, &err));
    assert_int_equal(tally.removed, 0);

    AUTO_TRANSACTION transaction = NULL;
    assert_ok(transaction_resume(journal, 1, NULL, &transaction, &err));
    assert_ok(workspace_salvage(transaction, &err));
    AUTO_FREE char *id = text_format("%s", subtx_transaction_id(transaction));
    subtx_transaction_close(take_pointer(&transaction));
    assert_file("a", "a\n");
    assert_ok(project_redo(journal, id, &err));
    assert_file("a", "half\n");
    assert_absent("b");
    assert_ok(pool_prune(journal, &tally, &err));
    assert_int_equal(tally.removed, 0);
}

static void add_random_step(struct random *random, struct buffer *script)
{
    static const char *const paths[] = {"a", "b", "d", "e", "d/a", "d/e", "d/e/a", "e/b", "e/d"};
    const char *one = random_pick(random, paths);
    const char *other = random_pick(random, paths);
    size_t digit = random_below(random, 3);
    buffer_printf(script, "p=%s q=%s n=%zu; ", one, other, digit);
    static const char *const steps[] = {
        "test -L $p || echo $n >$p",
        "test -L $p || { echo $n >$p && touch -d @1000 $p; }",
        "mkdir -p $p",
        "rm -r $p",
        "rm -r $p; mkdir $p",
        "mv -T $p $q",
        "mv -T $p t; mv -T $q $p; mv -T t $q",
        "test -e $q -o ${q#$p/} != $q || cp -a $p $q", /* half a copy into itself is random */
        "ln -sT nowhere $p",
        "test -L $p || chmod 7$n$n $p",
        "touch -ch $p",
    };
    buffer_printf(script, "{ %s; } 2>/dev/null; ", random_pick(random, steps));
}

static char *random_script(struct random *random)
{
    struct buffer script = {0};
    for (size_t left = 1 + random_below(random, 6); left > 0; left--)
        add_random_step(random, &script);
    buffer_append_text(&script, "true");
    return buffer_take(&script);
}

static void gives_what_a_plain_folder_would(void **state)
{
    (void)state;
    struct random random = random_start();
    make_folder("../plain");
    for (size_t round = test_rounds(25, 1000); round > 0; round--) {
        AUTO_FREE char *by_hand = random_script(&random);
        run_shell("%s; cd ../plain; %s", by_hand, by_hand);
        bool lands = !random_one_in(&random, 4);
        run_shell("rm -rf ../draft && cp -a ../plain ../draft");
        AUTO_BENCH bench = begin();
        for (size_t left = 1 + random_below(&random, 3); left > 0; left--) {
            AUTO_FREE char *script = random_script(&random);
            bool is_trial = random_one_in(&random, 4);
            AUTO(snapshot_release) struct snapshot expected = snapshot_take("../draft");
            start(&bench, WORKSPACE_TRIAL, is_trial ? script : "true");
            if (is_trial)
                continue;
            assert_tree(bench.view.mirror, &expected);
            run(&bench, script);
            run_shell("cd ../draft; %s", script);
        }
        if (lands) {
            commit(&bench);
            run_shell("rm -r ../plain && mv ../draft ../plain");
        }
        AUTO(snapshot_release) struct snapshot expected = snapshot_take("../plain");
        assert_tree(".", &expected);
    }
}

int main(void)
{
    fixture_prefer_memory();
    const struct CMUnitTest tests[] = {
        fixture_test(lands_what_a_command_did),
        fixture_test(copies_only_what_has_changed),
        fixture_test(sees_an_edit_that_keeps_size_and_time),
        fixture_test(puts_right_what_was_done_to_an_idle_mirror),
        fixture_test(follows_nothing_that_a_command_left),
        fixture_test(keeps_scratch_to_its_transaction),
        fixture_test(gives_each_transaction_a_mirror_of_its_own),
        fixture_test(holds_no_secret_longer_than_it_is_shown),
        fixture_test(shows_secret_settings_only_cleaned),
        fixture_test(takes_ignored_files_along_with_a_folder_that_is_made_again),
        fixture_test(links_lead_where_they_should),
        fixture_test(lends_only_an_untouched_environment_that_is_ignored),
        fixture_test(merges_with_a_save_or_conflicts_but_never_guesses),
        fixture_test(never_reuses_a_mirror_whose_command_may_live),
        fixture_test(survives_a_refresh_that_is_cut_short),
        fixture_test(salvages_the_changes_of_a_killed_command),
        fixture_test(gives_what_a_plain_folder_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
