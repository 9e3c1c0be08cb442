/*
 * Random steps, savepoints and outside edits, against a model that is a plain table of paths.
 *
 * Without outside edits the tree must follow the model exactly, through rollback, a crash, undo
 * and redo. With them, nothing that the outsider wrote may be lost.
 */
#include "journal/base/path.h"
#include "recover/recovery.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <signal.h>
#include <sys/wait.h>

enum {
    WIDTH = 3, /* names a, b and c... */
    DEPTH = 3, /* ...to this depth, though moves go deeper */
    ENTRY_LIMIT = 256,
    NEST_LIMIT = 4,
    STEPS = 14,
};

struct entry {
    char path[96];
    char kind; /* 'f', 'l' or 'd' */
    char text[24];
};

struct model {
    struct entry entries[ENTRY_LIMIT];
    size_t count;
};

struct round {
    struct random random;
    struct model model;
    struct model saved[NEST_LIMIT];
    size_t depth;
    unsigned serial;
    struct buffer log; /* printed on failure */
};

static struct entry *find(struct model *model, struct bytes path)
{
    for (size_t i = 0; i < model->count; i++)
        if (bytes_equal(bytes_of(model->entries[i].path), path))
            return &model->entries[i];
    return NULL;
}

static struct entry *add(struct model *model, struct bytes path, char kind)
{
    assert_true(model->count < ENTRY_LIMIT && path.size < sizeof model->entries[0].path);
    struct entry *entry = &model->entries[model->count++];
    *entry = (struct entry){.kind = kind};
    memcpy(entry->path, path.data, path.size);
    return entry;
}

static bool parents_allow(struct model *model, const char *path)
{
    for (struct bytes above = bytes_of(path); (above = path_parent(above)).size > 0;) {
        const struct entry *entry = find(model, above);
        if (entry && entry->kind != 'd')
            return false;
    }
    return true;
}

static void add_parents(struct model *model, const char *path)
{
    for (struct bytes above = bytes_of(path); (above = path_parent(above)).size > 0;)
        if (!find(model, above))
            add(model, above, 'd');
}

/* Links lead out of the project, so a write or a mkdir through one is refused. */
static bool model_put(struct model *model, const char *path, char kind, const char *text)
{
    struct entry *entry = find(model, bytes_of(path));
    if (!parents_allow(model, path) ||
        (entry && (kind == 'l' ? entry->kind == 'd' : entry->kind != kind)))
        return false;
    add_parents(model, path);
    if (!entry)
        entry = add(model, bytes_of(path), kind);
    entry->kind = kind;
    snprintf(entry->text, sizeof entry->text, "%s", text);
    return true;
}

static bool model_delete(struct model *model, const char *path)
{
    size_t before = model->count;
    for (size_t i = model->count; i-- > 0;)
        if (path_within(model->entries[i].path, path))
            model->entries[i] = model->entries[--model->count];
    return model->count < before;
}

static bool model_move(struct model *model, const char *source, const char *destination)
{
    if (!find(model, bytes_of(source)) || find(model, bytes_of(destination)) ||
        path_within(destination, source) || !parents_allow(model, destination))
        return false;
    for (size_t i = 0; i < model->count; i++) {
        struct entry old = model->entries[i];
        if (path_within(old.path, source))
            snprintf(model->entries[i].path, sizeof old.path, "%s%s", destination,
                     old.path + strlen(source));
    }
    add_parents(model, destination);
    return true;
}

static void read_tree(struct model *model, const char *folder)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO_CLOSE int fd = os_open_path(folder[0] ? folder : ".");
    struct list entries = {0};
    assert_int_equal(os_list(fd, &arena, &entries), 0);
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *found = entries.items[i];
        const char *path =
            arena_format(&arena, "%s%s%s", folder, folder[0] ? "/" : "", found->name);
        char kind = (char)(S_ISDIR(found->type) ? 'd' : S_ISLNK(found->type) ? 'l' : 'f');
        struct entry *entry = add(model, bytes_of(path), kind);
        if (kind == 'd') {
            read_tree(model, path);
        } else if (kind == 'l') {
            assert_system(readlink(path, entry->text, sizeof entry->text - 1) > 0);
        } else {
            AUTO(buffer_release) struct buffer content = read_file(path);
            snprintf(entry->text, sizeof entry->text, "%s", buffer_text(&content));
        }
    }
}

static void expect(const struct round *round, bool condition, const char *what, const char *detail)
{
    if (!condition)
        fail_test("%s (%s) after:\n%s", what, detail, buffer_text(&round->log));
}

static void expect_tree(const struct round *round, struct model *model)
{
    struct model real = {0};
    read_tree(&real, "");
    for (size_t i = 0; i < real.count; i++) {
        const struct entry *found = &real.entries[i];
        const struct entry *wanted = find(model, bytes_of(found->path));
        expect(round, wanted && wanted->kind == found->kind && !strcmp(wanted->text, found->text),
               "the tree differs from the model", found->path);
    }
    expect(round, real.count == model->count, "the tree lacks something", "");
}

static void pick_path(struct round *round, char *path)
{
    const struct model *model = &round->model;
    const char *known = model->count > 0 && random_one_in(&round->random, 2)
                            ? model->entries[random_below(&round->random, model->count)].path
                            : NULL;
    if (known && strlen(known) < 12) {
        stpcpy(path, known);
        return;
    }
    for (size_t depth = 1 + random_below(&round->random, DEPTH); depth > 0; depth--) {
        *path++ = (char)('a' + random_below(&round->random, WIDTH));
        *path++ = depth > 1 ? '/' : '\0';
    }
}

/* Says a random change in `words`, makes it in the model, and tells whether it is allowed. */
static bool draw_change(struct round *round, char *words, size_t size)
{
    char path[32];
    char other[32];
    pick_path(round, path);
    pick_path(round, other);
    size_t choice = random_below(&round->random, 12);
    if (choice < 5) {
        bool link = choice == 0;
        /* Few texts, so that different files often look alike. */
        snprintf(other, sizeof other, "%s%zu", link ? "/nowhere/" : "own",
                 random_below(&round->random, 3));
        snprintf(words, size, "%s %s %s", link ? "link" : "write", path, other);
        return model_put(&round->model, path, link ? 'l' : 'f', other);
    }
    if (choice < 9) {
        snprintf(words, size, "move %s %s", path, other);
        return model_move(&round->model, path, other);
    }
    snprintf(words, size, "%s %s", choice == 9 ? "mkdir" : "delete", path);
    return choice == 9 ? model_put(&round->model, path, 'd', "")
                       : model_delete(&round->model, path);
}

static void populate(struct round *round)
{
    char words[96];
    for (int i = 0; i < 10; i++)
        draw_change(round, words, sizeof words);
    for (size_t i = 0; i < round->model.count; i++) {
        const struct entry *entry = &round->model.entries[i];
        buffer_printf(&round->log, "have %c %s %s\n", entry->kind, entry->path, entry->text);
        if (entry->kind == 'd')
            make_folder(entry->path);
        else if (entry->kind == 'l')
            make_link(entry->path, entry->text);
        else
            write_file(entry->path, entry->text);
        if (entry->kind != 'l' && random_one_in(&round->random, 3))
            assert_system(chmod(entry->path, 0750) == 0);
    }
}

/* One to three changes as a batch, which a refused one takes back whole. */
static void step_batch(struct round *round, struct subtx_transaction *transaction, bool exact)
{
    struct subtx_error err = {0};
    struct model before = round->model;
    for (size_t left = 1 + random_below(&round->random, 3); left > 0; left--) {
        char words[96];
        bool allowed = draw_change(round, words, sizeof words);
        bool done = project_try_queue(transaction, words, &err) == SUBTX_OK;
        buffer_printf(&round->log, "%s%s\n", words, done ? "" : " (refused)");
        expect(round, !exact || done == allowed, "the model disagrees", err.message);
        if (!done) {
            round->model = before;
            return;
        }
    }
    buffer_append_text(&round->log, "flush\n");
    expect(round, subtx_transaction_flush(transaction, &err) == SUBTX_OK || !exact, "no flush",
           err.message);
}

static void step_level(struct round *round, struct subtx_transaction *transaction, bool exact)
{
    struct subtx_error err = {0};
    enum subtx_status status = SUBTX_OK;
    if (round->depth == 0 || (round->depth < NEST_LIMIT && random_one_in(&round->random, 3))) {
        buffer_append_text(&round->log, "nest\n");
        status = subtx_transaction_nest(transaction, NULL, &err);
        if (status == SUBTX_OK)
            round->saved[round->depth++] = round->model;
    } else if (random_one_in(&round->random, 3)) {
        buffer_append_text(&round->log, "absorb\n");
        status = subtx_transaction_absorb(transaction, &err);
        round->depth--;
    } else {
        buffer_append_text(&round->log, "retract\n");
        status = subtx_transaction_retract(transaction, &err);
        round->model = round->saved[--round->depth];
    }
    expect(round, status == SUBTX_OK || !exact, "a level failed", err.message);
}

static void step(struct round *round, struct subtx_transaction *transaction, bool exact)
{
    if (random_one_in(&round->random, 4))
        step_level(round, transaction, exact);
    else
        step_batch(round, transaction, exact);
}

static struct subtx_transaction *work(struct round *round, struct subtx_journal *journal)
{
    struct subtx_error err;
    struct subtx_transaction *transaction = NULL;
    struct subtx_transaction_options options = {.id = "work"};
    assert_ok(project_try_begin(journal, ".", &options, &transaction, &err));
    for (int i = 0; i < STEPS; i++) {
        step(round, transaction, true);
        expect_tree(round, &round->model);
    }
    for (; round->depth > 0; round->depth--)
        assert_ok(subtx_transaction_absorb(transaction, &err));
    return transaction;
}

static struct subtx_recovery *recover(struct subtx_journal *journal, enum subtx_choice choice)
{
    struct subtx_error err;
    struct subtx_recovery *recovery = NULL;
    struct subtx_recover_options options = {.size = sizeof options, .choice = choice};
    assert_ok(subtx_recover(journal, &options, &recovery, &err));
    return recovery;
}

static void expect_snapshot(const struct round *round, const struct snapshot *expected,
                            const char *when)
{
    AUTO(snapshot_release) struct snapshot now = snapshot_take(".");
    AUTO_FREE char *difference = snapshot_difference(expected, &now);
    expect(round, !difference, when, difference);
}

static void crash_in_work(struct round *round)
{
    pid_t child = fork();
    assert_system(child >= 0);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        work(round, project_open());
        raise(SIGKILL);
    }
    int status = 0;
    assert_system(waitpid(child, &status, 0) == child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void play_alone(struct round *round)
{
    struct subtx_error err = {0};
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    size_t ending = random_below(&round->random, 3);
    if (ending == 0)
        crash_in_work(round);
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = ending == 0 ? NULL : work(round, journal);
    AUTO(snapshot_release) struct snapshot after = snapshot_take(".");

    if (ending == 0)
        subtx_recovery_free(recover(journal, SUBTX_CHOICE_DEFER));
    else if (ending == 1)
        expect(round, !subtx_transaction_rollback(transaction, "failed", &err), "held",
               err.message);
    else
        expect(round,
               !subtx_transaction_commit(transaction, &err) && !project_undo(journal, "work", &err),
               "no commit and undo", err.message);
    expect_snapshot(round, &before, "taking back missed");

    expect(round, !project_redo(journal, "work", &err), "no redo", err.message);
    expect_snapshot(round, &after, "redo missed");
    expect(round, !project_undo(journal, "last", &err), "no undo of the redo", err.message);
    expect_snapshot(round, &before, "undo of the redo missed");
}

static bool holds_text(const struct model *model, const char *text)
{
    for (size_t i = 0; i < model->count; i++)
        if (strcmp(model->entries[i].text, text) == 0)
            return true;
    return false;
}

static void resync(struct round *round)
{
    round->model.count = 0;
    read_tree(&round->model, "");
}

/* `theirs` holds the outsider's texts that the outsider has not itself destroyed. */
static void edit_from_outside(struct round *round, struct model *theirs)
{
    char path[32];
    char text[24];
    pick_path(round, path);
    const struct entry *old = find(&round->model, bytes_of(path));
    if (!parents_allow(&round->model, path) || (old && old->kind != 'f'))
        return;
    if (old)
        model_delete(theirs, old->text[0] ? old->text : "-");
    size_t way = random_below(&round->random, 5);
    snprintf(text, sizeof text, "theirs%u", round->serial++);
    buffer_printf(&round->log, "outside %zu %s %s\n", way, path, text);
    if (old && way == 0) {
        assert_system(unlink(path) == 0);
        return;
    }
    (way % 2 ? write_file : replace_file)(path, text);
    add(theirs, bytes_of(text), 'f');
}

static void expect_kept(struct round *round, const struct model *theirs, const struct model *had)
{
    resync(round);
    for (size_t i = 0; i < theirs->count; i++) {
        const char *text = theirs->entries[i].path;
        expect(round, (had && !holds_text(had, text)) || holds_text(&round->model, text),
               "an outside edit was lost", text);
    }
}

static void play_with_outsider(struct round *round)
{
    struct subtx_error err = {0};
    struct model theirs = {0};
    AUTO_JOURNAL journal = project_open();
    struct subtx_transaction *transaction = project_begin(journal, ".");
    for (int i = 0; i < STEPS && !transaction_failure(transaction); i++) {
        if (random_one_in(&round->random, 4))
            edit_from_outside(round, &theirs);
        else
            step(round, transaction, false);
        resync(round);
    }
    struct model had = round->model;
    enum subtx_status status = subtx_transaction_rollback(transaction, "failed", &err);
    subtx_transaction_close(transaction);
    expect(round, status == SUBTX_OK || status == SUBTX_CONFLICT, "no rollback", err.message);
    /* What the transaction itself replaced comes back too, unless its path is held. */
    expect_kept(round, &theirs, status == SUBTX_OK ? NULL : &had);
    if (status == SUBTX_OK)
        return;

    had = round->model;
    bool restore = random_one_in(&round->random, 2);
    buffer_append_text(&round->log, restore ? "restore\n" : "keep\n");
    AUTO(subtx_recovery_free_pointer)
    struct subtx_recovery *recovery =
        recover(journal, restore ? SUBTX_CHOICE_RESTORE : SUBTX_CHOICE_KEEP);
    expect(round, restore || recovery->retained.count == 0, "keeping did not end it", "");
    AUTO_REPORT last = NULL;
    assert_ok(subtx_history_find(journal, "last", &last, &err));
    if (last->outcome == SUBTX_OUTCOME_COMMITTED && recovery->retained.count == 0)
        expect(round, !project_undo(journal, "last", &err), "no undo of restore", err.message);
    if (recovery->retained.count == 0)
        expect_kept(round, &theirs, &had);
}

static void play_rounds(void (*play)(struct round *))
{
    struct random seeds = random_start();
    for (size_t left = test_rounds(150, 5000); left > 0; left--) {
        AUTO_FREE struct round *round = calloc(1, sizeof *round);
        assert_non_null(round);
        struct fixture *fixture = fixture_new();
        round->random.state = random_next(&seeds);
        populate(round);
        play(round);
        buffer_release(&round->log);
        fixture_free(fixture);
    }
}

static void rollback_recovery_undo_and_redo_give_the_exact_tree(void **state)
{
    (void)state;
    play_rounds(play_alone);
}

static void no_outside_edit_is_lost(void **state)
{
    (void)state;
    play_rounds(play_with_outsider);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rollback_recovery_undo_and_redo_give_the_exact_tree),
        cmocka_unit_test(no_outside_edit_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
