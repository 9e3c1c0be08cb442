#include "engine/request/futility.h"

#include <string.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

static bool may_write(const struct work *work, struct bytes word)
{
    const struct request *request = work->request;
    const char *folder = request->folder ? request->folder : request->root;
    AUTO_FREE char *given =
        text_format("%s/%.*s", word.data[0] == '/' ? "" : folder, (int)word.size, word.data);
    AUTO_FREE char *path = NULL;
    struct subtx_error err;
    return given && path_clean(request->root, given, &path, &err) == SUBTX_OK &&
           transaction_check(work->transaction, ACCESS_WRITE, path, &err) == SUBTX_OK;
}

/* Such as `./check.sh` or `cd . && sh check.sh`, but not the argument of `pytest tests/a.py`. */
static bool runs_own_script(const struct work *work, const char *command)
{
    bool is_program = true;
    bool follows_shell = false;
    for (const char *at = command; *at;) {
        struct bytes word = {at, strcspn(at, " \t\n;&|()'\"")};
        if (word.size == 0) {
            is_program |= strchr("\n;&|(", *at++) != NULL;
            continue;
        }
        at += word.size;
        if (word.data[0] == '-' || memchr(word.data, '=', word.size))
            continue;
        bool is_script = follows_shell || (is_program && memchr(word.data, '/', word.size));
        if (is_script && may_write(work, word))
            return true;
        follows_shell = is_program &&
                        (bytes_equal(word, bytes_of("sh")) || bytes_equal(word, bytes_of("bash")));
        is_program = false;
    }
    return false;
}

static const char *find_cause(const struct futility *futility, const struct shell *shell,
                              struct savepoint now)
{
    const struct work *work = shell->work;
    int exit_code = work->account.verify.exit_code;
    bool not_started = exit_code == EXIT_NOT_FOUND || exit_code == EXIT_CANNOT_RUN;
    if (not_started && !runs_own_script(work, work->request->verify.items[shell->verifying]))
        return exit_code == EXIT_NOT_FOUND
                   ? "a program was not found, which the child cannot mend; install it, or "
                     "correct --verify"
                   : "a program could not be run, which the child cannot mend; make it "
                     "executable, or correct --verify";
    if (futility->failed && now.drafted == futility->failed_at.drafted &&
        now.published == futility->failed_at.published)
        return "it failed twice, and the child changed nothing in between; check that it can pass "
               "within the scope";
    return NULL;
}

bool verify_is_futile(struct futility *futility, const struct shell *shell, struct subtx_error *err)
{
    struct savepoint now = transaction_savepoint(shell->work->transaction);
    const char *cause = find_cause(futility, shell, now);
    *futility = (struct futility){true, now};
    if (cause)
        error_fill(err, err->status, "verify_failed", NULL, "%s: %s", err->message, cause);
    return cause != NULL;
}
