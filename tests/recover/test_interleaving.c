/*
 * Several transactions take random turns in one project, and commit, roll back or die. With nobody
 * else there, no path may be held, and the files must be those of the committed ones run one after
 * another in a second project. Empty folders do not count, since new folders are shared.
 */
#include "journal/transaction/transaction.h"
#include "recover/recovery.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

enum {
    SIBLINGS = 3,
    TURNS = 60,
};

struct sibling {
    struct subtx_transaction *transaction;
    struct buffer changes; /* those that worked, one to a line */
};

struct round {
    struct random *random;
    struct subtx_journal *journal;
    struct subtx_journal *serial;
    struct sibling siblings[SIBLINGS];
    struct buffer log; /* printed on failure */
};

/* Files and folders have names of their own, so that a leftover folder is in no file's way. */
static void add_path(struct random *random, bool folder, struct buffer *words)
{
    static const char *const parents[] = {"", "", "a/", "a/", "b/", "a/a/", "a/b/"};
    buffer_printf(words, " %s%c", random_pick(random, parents),
                  (folder ? "ab" : "xy")[random_below(random, 2)]);
}

static void change(struct round *round, struct sibling *sibling)
{
    static const char *const verbs[] = {"write", "write", "delete", "move"};
    const char *verb = random_pick(round->random, verbs);
    bool folder = verb[0] != 'w' && random_one_in(round->random, 3);
    AUTO(buffer_release) struct buffer words = {0};
    buffer_append_text(&words, verb);
    add_path(round->random, folder, &words);
    if (verb[0] == 'm')
        add_path(round->random, folder, &words);
    if (verb[0] == 'w')
        buffer_printf(&words, " %zu", round->log.size);

    struct subtx_error err;
    if (!sibling->transaction)
        sibling->transaction = project_begin(round->journal, ".");
    if (project_try(sibling->transaction, words.data, &err) != SUBTX_OK)
        return;
    buffer_printf(&sibling->changes, "%s\n", words.data);
    buffer_printf(&round->log, "%td: %s\n", sibling - round->siblings, words.data);
}

/* A change fails here only if it was of a folder that a sibling had left empty. */
static void repeat_serially(struct round *round, struct buffer *changes)
{
    struct subtx_error err;
    AUTO_TRANSACTION transaction = project_begin(round->serial, ".");
    for (char *rest = changes->data; rest && *rest;)
        project_try(transaction, strsep(&rest, "\n"), &err);
    assert_ok(subtx_transaction_commit(transaction, &err));
}

static void end(struct round *round, struct sibling *sibling)
{
    static const char *const endings[] = {"commit", "roll back", "die"};
    AUTO_TRANSACTION transaction = take_pointer(&sibling->transaction);
    if (!transaction)
        return;
    struct subtx_error err;
    enum subtx_status status = SUBTX_OK;
    const char *ending = random_pick(round->random, endings);
    buffer_printf(&round->log, "%td: %s\n", sibling - round->siblings, ending);
    if (ending[0] == 'c') {
        status = subtx_transaction_commit(transaction, &err);
        repeat_serially(round, &sibling->changes);
    } else if (ending[0] == 'r') {
        status = subtx_transaction_rollback(transaction, "failed", &err);
    } else {
        transaction->state = TRANSACTION_ADOPTED; /* so that closing only drops its lock */
    }
    buffer_release(&sibling->changes);
    if (status != SUBTX_OK)
        fail_test("%s, after\n%s", err.message, buffer_text(&round->log));
}

static void recover(struct round *round)
{
    struct subtx_error err;
    AUTO(subtx_recovery_free_pointer) struct subtx_recovery *recovery = NULL;
    buffer_append_text(&round->log, "recover\n");
    assert_ok(subtx_recover(round->journal, NULL, &recovery, &err));
    if (recovery->retained.count > 0)
        fail_test("%s is held, after\n%s", recovery->unrecovered.items[0], round->log.data);
}

static void play(struct round *round)
{
    for (int turn = 0; turn < TURNS; turn++) {
        struct sibling *sibling = &random_pick(round->random, round->siblings);
        if (random_one_in(round->random, 6))
            end(round, sibling);
        else if (random_one_in(round->random, 10))
            recover(round);
        else
            change(round, sibling);
    }
    for (size_t i = 0; i < SIBLINGS; i++)
        end(round, &round->siblings[i]);
    recover(round);
    if (run_shell("[ \"$(grep -r . | sort)\" = \"$(cd ../serial && grep -r . | sort)\" ]") != 0)
        fail_test("the files are not those of a serial run, after\n%s", round->log.data);
}

static void siblings_end_as_if_they_had_run_one_after_another(void **state)
{
    (void)state;
    struct random random = random_start();
    for (size_t rounds = test_rounds(8, 1000); rounds > 0; rounds--) {
        struct subtx_error err;
        struct fixture *fixture = fixture_new();
        struct round round = {.random = &random, .journal = project_open()};
        struct subtx_journal_options options = {.size = sizeof options, .root = "../serial"};
        make_folder(options.root);
        assert_ok(subtx_journal_open(&options, &round.serial, &err));
        play(&round);
        buffer_release(&round.log);
        subtx_journal_close(round.serial);
        subtx_journal_close(round.journal);
        fixture_free(fixture);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(siblings_end_as_if_they_had_run_one_after_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
