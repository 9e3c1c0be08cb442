/* A database beside a process that is stopped while it reads or writes. */
#include "tests/support/test.h"

#include "journal/os/os.h"
#include "journal/records/folder.h"

#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define AUTO_DATABASE AUTO(database_close_pointer) struct database *

enum {
    RECORD_COUNT = 64,
};

static void describe_tag(struct records *records, uint64_t tag, struct buffer *text)
{
    (void)records;
    buffer_printf(text, "job %" PRIu64, tag);
}

static struct database *open_here(void)
{
    struct subtx_error err;
    struct database *database = NULL;
    AUTO_CLOSE int fd = os_open_path(".");
    struct database_options options = {"here", 1, true, .describe_tag = describe_tag};
    return database_open(fd, &options, &database, &err) == SUBTX_OK ? database : NULL;
}

static enum subtx_status put_all(struct records *records, void *letter, struct subtx_error *err)
{
    char value[3000];
    memset(value, *(const char *)letter, sizeof value);
    for (uint64_t i = 0; i < RECORD_COUNT; i++) {
        struct key key = key_numbered('X', i);
        TRY(records_put(records, &key, (struct bytes){value, sizeof value}, err));
    }
    return SUBTX_OK;
}

static enum subtx_status expect_all(struct records *records, void *letter, struct subtx_error *err)
{
    for (uint64_t i = 0; i < RECORD_COUNT; i++) {
        struct key key = key_numbered('X', i);
        struct bytes value;
        TRY(records_get(records, &key, &value, err));
        if (!value.data || value.data[0] != *(const char *)letter)
            return error_set(err, SUBTX_CONFLICT, "other", "a record has another value");
    }
    return SUBTX_OK;
}

static struct database *open_filled(void)
{
    struct subtx_error err;
    struct database *database = open_here();
    assert_non_null(database);
    assert_ok(database_write(database, put_all, "a", &err));
    return database;
}

struct errand {
    int signal; /* which it sends itself in the middle of its read or write */
    bool writes;
    database_work *work;
    void *context;
};

static enum subtx_status stop_then_work(struct records *records, void *context,
                                        struct subtx_error *err)
{
    const struct errand *errand = context;
    raise(errand->signal);
    return errand->work(records, errand->context, err);
}

/* Returns once the process has stopped. */
static pid_t start(struct errand errand)
{
    pid_t pid = fork();
    assert_system(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setpgid(0, 0); /* the terminal's signals do nothing to a group without a parent */
        signal(errand.signal, SIG_DFL);
        struct subtx_error err;
        struct database *database = open_here();
        struct waiter waiter = {.tag = 7};
        _exit(!database ||
              (errand.writes ? database_write_as(database, &waiter, stop_then_work, &errand, &err)
                             : database_read(database, stop_then_work, &errand, &err)) != SUBTX_OK);
    }
    int status = 0;
    assert_system(waitpid(pid, &status, WUNTRACED) == pid);
    assert_true(WIFSTOPPED(status));
    return pid;
}

static void finish(pid_t pid)
{
    int status = 0;
    assert_system(kill(pid, SIGCONT) == 0 && waitpid(pid, &status, 0) == pid);
    assert_int_equal(status, 0);
}

static void the_terminal_stops_a_writer_only_after_its_write(void **state)
{
    (void)state;
    static const int signals[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    struct subtx_error err;
    AUTO_DATABASE database = open_filled();
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        pid_t pid = start((struct errand){signals[i], true, put_all, "b"});
        assert_ok(database_read(database, expect_all, "b", &err));
        assert_ok(database_write(database, put_all, "a", &err));
        finish(pid);
    }
}

static bool always(void *context)
{
    (void)context;
    return true;
}

static void beside_a_stopped_writer_reads_go_on_and_writes_name_it(void **state)
{
    (void)state;
    struct subtx_error err;
    database_close(open_filled());
    pid_t pid = start((struct errand){SIGSTOP, true, put_all, "b"});
    AUTO_DATABASE database = open_here();
    assert_non_null(database);
    assert_ok(database_read(database, expect_all, "a", &err));
    assert_ok(database_check(database, &err));

    AUTO_FREE char *name = text_format("process %d (job 7), which is stopped", pid);
    assert_error(database_write(database, put_all, "c", &err), SUBTX_TIMEOUT, "store_busy");
    assert_contains(err.message, name);
    struct waiter waiter = {.cancelled = always, .until_cancelled = true};
    assert_error(database_write_as(database, &waiter, put_all, "c", &err), SUBTX_CANCELLED,
                 "store_busy");
    assert_contains(err.message, name);

    finish(pid);
    assert_ok(database_read(database, expect_all, "b", &err));
}

static void a_stopped_reader_holds_up_nobody_and_keeps_its_pages(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_DATABASE database = open_filled();
    pid_t pid = start((struct errand){SIGSTOP, false, expect_all, "a"});
    for (int round = 0; round < 3; round++) {
        assert_ok(database_write(database, put_all, "b", &err));
        assert_ok(database_shrink(database, &err));
    }
    finish(pid);
}

/* Nobody holds a lock on the file. */
static enum subtx_status expect_owner(struct records *records, void *expected,
                                      struct subtx_error *err)
{
    AUTO_CLOSE int fd = os_open(AT_FDCWD, "owners", O_RDWR | O_CREAT, 0600);
    struct key key = key_numbered('X', 0);
    bool lives = false;
    TRY(store_is_owned(&(struct store){.owners_fd = fd}, records, key, 1, &lives, err));
    return lives == *(const bool *)expected ? SUBTX_OK
                                            : error_set(err, SUBTX_CONFLICT, "other", "misjudged");
}

static enum subtx_status put_another(struct records *records, void *context,
                                     struct subtx_error *err)
{
    (void)context;
    struct key key = key_of('Y');
    return records_put(records, &key, bytes_of("y"), err);
}

static void an_owner_that_finishes_during_a_read_is_not_taken_for_dead(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_DATABASE database = open_filled();
    pid_t pid = start((struct errand){SIGSTOP, false, expect_owner, &(bool){false}});
    assert_ok(database_write(database, put_another, NULL, &err));
    finish(pid);
    pid = start((struct errand){SIGSTOP, false, expect_owner, &(bool){true}});
    assert_ok(database_write(database, put_all, "b", &err));
    finish(pid);
}

/* LMDB marks each reader by a lock at its process id, which another namespace may have taken. */
static void a_process_without_a_place_among_the_readers_can_still_read(void **state)
{
    (void)state;
    struct subtx_error err;
    database_close(open_filled());
    AUTO_CLOSE int fd = os_open(AT_FDCWD, "lock.mdb", O_RDWR, 0);
    assert_int_equal(os_try_lock_byte(fd, (uint64_t)getpid()), 0);
    AUTO_DATABASE database = open_here();
    assert_non_null(database);
    assert_ok(database_read(database, expect_all, "a", &err));
    assert_ok(database_shrink(database, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(the_terminal_stops_a_writer_only_after_its_write),
        fixture_test(beside_a_stopped_writer_reads_go_on_and_writes_name_it),
        fixture_test(a_stopped_reader_holds_up_nobody_and_keeps_its_pages),
        fixture_test(an_owner_that_finishes_during_a_read_is_not_taken_for_dead),
        fixture_test(a_process_without_a_place_among_the_readers_can_still_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
