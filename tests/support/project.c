#include "tests/support/project.h"

#include "tests/support/test.h"

#include <signal.h>
#include <sys/wait.h>

enum {
    RESERVE_BYTES = 16 << 20,
};

struct subtx_journal *project_open(void)
{
    struct subtx_error err;
    struct subtx_journal *journal = NULL;
    struct subtx_journal_options options = {.size = sizeof options, .root = "."};
    assert_ok(subtx_journal_open(&options, &journal, &err));
    return journal;
}

void project_make_store(void)
{
    AUTO_JOURNAL journal = project_open();
    AUTO_CLOSE int fd = os_open(journal_store_fd(journal), "reserve", O_WRONLY | O_CREAT, 0600);
    assert_system(ftruncate(fd, RESERVE_BYTES) == 0);
}

enum subtx_status project_try_begin(struct subtx_journal *journal, const char *pattern,
                                    const struct subtx_transaction_options *options,
                                    struct subtx_transaction **transaction, struct subtx_error *err)
{
    AUTO(subtx_scope_free_pointer) struct subtx_scope *scope = NULL;
    TRY(subtx_scope_new(&scope, err));
    TRY(subtx_scope_add(scope, SUBTX_RULE_ALL, pattern, err));
    struct subtx_transaction_options own = {0};
    if (options)
        own = *options;
    own.size = sizeof own;
    own.scope = scope;
    return subtx_transaction_begin(journal, &own, transaction, err);
}

static struct subtx_transaction *begin_as(struct subtx_journal *journal, const char *id,
                                          const char *pattern)
{
    struct subtx_error err;
    struct subtx_transaction *transaction = NULL;
    struct subtx_transaction_options options = {.id = id};
    assert_ok(project_try_begin(journal, pattern, &options, &transaction, &err));
    return transaction;
}

struct subtx_transaction *project_begin(struct subtx_journal *journal, const char *pattern)
{
    return begin_as(journal, NULL, pattern);
}

static struct subtx_change parse(char *words)
{
    static const char *const verbs[] = {[SUBTX_KIND_WRITE] = "write",
                                        [SUBTX_KIND_SYMLINK] = "link",
                                        [SUBTX_KIND_DELETE] = "delete",
                                        [SUBTX_KIND_MOVE] = "move",
                                        [SUBTX_KIND_MKDIR] = "mkdir"};
    const char *verb = strsep(&words, " ");
    const char *path = strsep(&words, " ");
    for (size_t kind = 0; kind < COUNT_OF(verbs); kind++)
        if (strcmp(verb, verbs[kind]) == 0)
            return (struct subtx_change){.size = sizeof(struct subtx_change),
                                         .kind = (enum subtx_change_kind)kind,
                                         .path = path,
                                         .destination = words,
                                         .content = words,
                                         .content_size = words ? strlen(words) : 0,
                                         .flags = SUBTX_CHANGE_RECURSIVE};
    fail_test("unknown change: %s", verb);
}

enum subtx_status project_try(struct subtx_transaction *transaction, const char *words,
                              struct subtx_error *err)
{
    AUTO_FREE char *copy = text_format("%s", words);
    assert_non_null(copy);
    struct subtx_change change = parse(copy);
    return subtx_transaction_change(transaction, &change, err);
}

enum subtx_status project_try_queue(struct subtx_transaction *transaction, const char *words,
                                    struct subtx_error *err)
{
    AUTO_FREE char *copy = text_format("%s", words);
    assert_non_null(copy);
    struct subtx_change change = parse(copy);
    return subtx_transaction_queue(transaction, &change, err);
}

void project_do(struct subtx_transaction *transaction, const char *script)
{
    AUTO_FREE char *copy = text_format("%s", script);
    for (char *rest = copy; rest;) {
        struct subtx_error err;
        const char *words = strsep(&rest, ";");
        if (project_try(transaction, words + strspn(words, " "), &err) != SUBTX_OK)
            fail_test("%s: %s", words, err.message);
    }
}

void project_commit(struct subtx_journal *journal, const char *id, const char *script)
{
    struct subtx_error err;
    AUTO_TRANSACTION transaction = begin_as(journal, id, ".");
    project_do(transaction, script);
    assert_ok(subtx_transaction_commit(transaction, &err));
}

void project_crash(const char *id, const char *script)
{
    pid_t child = fork();
    assert_system(child >= 0);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        project_do(begin_as(project_open(), id, "."), script);
        raise(SIGKILL);
    }
    int status = 0;
    assert_system(waitpid(child, &status, 0) == child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void commit_and_close(struct subtx_transaction *begun)
{
    struct subtx_error err;
    AUTO_TRANSACTION transaction = begun;
    assert_ok(subtx_transaction_commit(transaction, &err));
}

enum subtx_status project_undo(struct subtx_journal *journal, const char *id,
                               struct subtx_error *err)
{
    struct subtx_transaction *transaction = NULL;
    TRY(subtx_history_undo(journal, id, NULL, &transaction, err));
    commit_and_close(transaction);
    return SUBTX_OK;
}

enum subtx_status project_redo(struct subtx_journal *journal, const char *id,
                               struct subtx_error *err)
{
    struct subtx_transaction *transaction = NULL;
    TRY(subtx_history_redo(journal, id, NULL, &transaction, err));
    commit_and_close(transaction);
    return SUBTX_OK;
}

struct subtx_report *project_report(const struct subtx_transaction *transaction)
{
    struct subtx_error err;
    struct subtx_report *report = NULL;
    assert_ok(subtx_transaction_report(transaction, &report, &err));
    return report;
}

void replace_file(const char *path, const char *text)
{
    AUTO_FREE char *draft = text_format("%s~", path);
    assert_non_null(draft);
    write_file(draft, text);
    assert_system(rename(draft, path) == 0);
}

void project_check_list(struct subtx_list list, const char *expected, const char *file, int line)
{
    AUTO(buffer_release) struct buffer joined = {0};
    for (size_t i = 0; i < list.count; i++)
        buffer_printf(&joined, "%s%s", i > 0 ? " " : "", list.items[i]);
    test_check_bytes(buffer_bytes(&joined), bytes_of(expected), file, line);
}
