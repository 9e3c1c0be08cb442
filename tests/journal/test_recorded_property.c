/* Random recorded work, alone and between a person's edits, is undone and redone. */
#include "tests/support/agent.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <sys/stat.h>

enum {
    FILES = 2,
    SLOTS = 6,
};

static const char *const paths[] = {"a", "b", "c", "a/a", "a/b", "b/a", "a/a/a", "a/a/b"};

/* Most of these fail on a tree that does not suit them, which changes nothing. */
static void change_something(struct random *random)
{
    const char *path = random_pick(random, paths);
    struct stat info;
    bool exists = lstat(path, &info) == 0;
    int rc = 0;
    switch (random_below(random, 8)) {
    case 0:
        if (exists)
            remove_tree(path);
        break;
    case 1:
    case 2:
        rc = mkdir(path, 0755);
        break;
    case 3:
        rc = rename(path, random_pick(random, paths));
        break;
    case 4:
        rc = exists ? chmod(path, random_one_in(random, 2) ? 0700 : 0755)
                    : symlink("no/where", path);
        break;
    default: {
        FILE *file = fopen(path, "we");
        if (file) {
            fprintf(file, "%zu\n", random_below(random, 5));
            rc = fclose(file);
        }
    }
    }
    (void)rc;
}

static void any_changes_are_undone_and_redone_exactly(void **state)
{
    (void)state;
    struct subtx_error err;
    struct random random = random_start();
    for (size_t round = 0; round < test_rounds(60, 3000); round++) {
        struct fixture *fixture = fixture_new();
        project_make_store();
        for (size_t i = 0; i < 20; i++)
            change_something(&random);
        AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
        struct subtx_journal *journal = project_open();
        for (size_t call = 0; call < 10; call++) {
            agent_before(journal, "a b c");
            for (size_t i = random_below(&random, 5); i-- > 0;)
                change_something(&random);
            agent_after(journal, "turn",
                        random_one_in(&random, 4) ? EVIDENCE_INFERRED : EVIDENCE_EXACT);
        }
        AUTO(snapshot_release) struct snapshot after = snapshot_take(".");
        agent_audit(journal);
        if (!snapshot_equal(&before, &after)) {
            assert_ok(agent_undo(journal, NULL, NULL, SUBTX_INFERRED_TAKE, &err));
            assert_tree(".", &before);
            assert_ok(project_redo(journal, NULL, &err));
            assert_tree(".", &after);
        }
        assert_ok(history_prune(journal, &(struct pruning){.everything = true}, &err));
        assert_int_equal(agent_audit(journal), 0);
        subtx_journal_close(journal);
        fixture_free(fixture);
    }
}

/* Each slot is a line, apart from the others, that belongs to one of these. */
enum author {
    BY_TOOL,
    BY_COMMAND,
    BY_PERSON,
    AUTHORS,
};

struct texts {
    size_t values[FILES][SLOTS];
};

static struct buffer render(const struct texts *texts, size_t file)
{
    static const char *const authors[] = {"tool", "command", "person"};
    struct buffer text = {0};
    for (size_t slot = 0; slot < SLOTS; slot++)
        buffer_printf(&text, "%s %zu: %zu\nbelow %zu\n", authors[slot % AUTHORS], slot,
                      texts->values[file][slot], slot);
    return text;
}

static void save(const struct texts *texts, size_t file)
{
    AUTO(buffer_release) struct buffer text = render(texts, file);
    write_file(paths[file], buffer_text(&text));
}

/* Without the edits of the authors before `kept`. */
static void expect_texts(struct texts texts, enum author kept)
{
    for (size_t file = 0; file < FILES; file++) {
        for (size_t slot = 0; slot < SLOTS; slot++)
            texts.values[file][slot] *= slot % AUTHORS >= kept;
        AUTO(buffer_release) struct buffer text = render(&texts, file);
        assert_file(paths[file], buffer_text(&text));
    }
}

static void edit(struct subtx_journal *journal, struct texts *texts, enum author author,
                 struct random *random)
{
    size_t file = random_below(random, FILES);
    texts->values[file][author + AUTHORS * random_below(random, SLOTS / AUTHORS)]++;
    if (author != BY_PERSON)
        agent_before(journal, paths[file]);
    save(texts, file);
    agent_after(journal, "turn", author == BY_TOOL ? EVIDENCE_EXACT : EVIDENCE_INFERRED);
}

static void a_persons_lines_survive_and_stay_out_of_the_diff(void **state)
{
    (void)state;
    struct subtx_error err;
    struct random random = random_start();
    for (size_t round = 0; round < test_rounds(30, 1000); round++) {
        struct fixture *fixture = fixture_new();
        project_make_store();
        struct texts texts = {0};
        for (size_t file = 0; file < FILES; file++)
            save(&texts, file);
        struct subtx_journal *journal = project_open();
        edit(journal, &texts, BY_TOOL, &random);
        for (size_t i = 0; i < 12; i++)
            edit(journal, &texts, (enum author)random_below(&random, AUTHORS), &random);
        AUTO(buffer_release) struct buffer patch = agent_diff(journal, NULL);
        assert_contains(buffer_text(&patch), "\n+tool");
        assert_null(strstr(buffer_text(&patch), "\n+person"));
        assert_null(strstr(buffer_text(&patch), "\n-person"));

        bool takes = random_one_in(&random, 2);
        assert_ok(agent_undo(journal, NULL, NULL,
                             takes ? SUBTX_INFERRED_TAKE : SUBTX_INFERRED_LEAVE, &err));
        expect_texts(texts, takes ? BY_PERSON : BY_COMMAND);
        assert_ok(project_redo(journal, NULL, &err));
        expect_texts(texts, BY_TOOL);
        subtx_journal_close(journal);
        fixture_free(fixture);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_changes_are_undone_and_redone_exactly),
        cmocka_unit_test(a_persons_lines_survive_and_stay_out_of_the_diff),
    };
    fixture_prefer_memory();
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
