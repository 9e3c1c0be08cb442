/*
 * Any sequence of calls gives the same answers and the same final tree in a draft, live, and on a
 * plain folder, where they are made with system calls alone. The plain folder goes back to a
 * savepoint by being built anew from the calls that still count.
 */
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <sys/xattr.h>

enum {
    START_CALLS = 14,
    MOST_CALLS = 40,
    MOST_LINKS = 40,
    ROOM = 512,
};

/* clang-format off */
enum verb {
    WRITE, EDIT, MAKE_EXECUTABLE, WRITE_WITH_MODE, LINK, MKDIR, MKDIR_WITH_MODE, MOVE, DELETE,
    DELETE_TREE, READ, LIST, STAT, NEST, ABSORB, RETRACT, FLUSH, VERBS
};
static const char *const verb_names[VERBS] = {
    "write", "edit", "make executable", "write with mode", "link", "mkdir", "mkdir with mode",
    "move", "delete", "delete tree", "read", "list", "stat", "nest", "absorb", "retract", "flush"
};
/* clang-format on */

struct call {
    enum verb verb;
    char path[8];
    char text[8]; /* contents, a link's text or a destination */
    mode_t mode;
    bool queued;
};

static void draw_path(struct random *random, char *path)
{
    static const size_t depths[] = {1, 1, 1, 2, 2, 3};
    for (size_t depth = random_pick(random, depths); depth-- > 0;) {
        *path++ = "abc"[random_below(random, 3)];
        *path++ = depth > 0 ? '/' : '\0';
    }
}

static struct call draw_call(struct random *random, enum verb limit)
{
    static const char *const links[] = {"a", "b", "c/a", "../a", "../b/c", "."};
    static const mode_t modes[] = {0700, 0750, 0755, 0777};
    struct call call = {(enum verb)random_below(random, limit), .mode = random_pick(random, modes),
                        .queued = random_one_in(random, 3)};
    if (limit > MOVE && random_one_in(random, 5))
        call.verb = MOVE;
    draw_path(random, call.path);
    /* So few contents that a file often comes back to what it was, or equals another. */
    snprintf(call.text, sizeof call.text, "%zu\n", random_below(random, 4));
    if (call.verb == LINK)
        snprintf(call.text, sizeof call.text, "%s", random_pick(random, links));
    if (call.verb == MOVE)
        draw_path(random, call.text);
    return call;
}

/* On a plain folder, which is the current one */

static mode_t type_at(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0 ? info.st_mode & S_IFMT : 0;
}

/* Walks on from `real`, which starts as ".". False if links loop or lead out. */
static bool walk(char *real, const char *path, enum follow follow, int *links)
{
    while (*path) {
        size_t size = strcspn(path, "/");
        size_t end = strlen(real);
        if (size == 2 && end == 1)
            return false;
        if (size == 2)
            *strrchr(real, '/') = '\0';
        else if (*path != '.')
            snprintf(real + end, ROOM - end, "/%c", *path);
        path += size + (path[size] == '/');
        char text[8] = "";
        if ((!*path && follow != FOLLOW_ALL) || readlink(real, text, sizeof text - 1) < 0)
            continue;
        real[end] = '\0';
        if (++*links > MOST_LINKS || !walk(real, text, FOLLOW_ALL, links))
            return false;
    }
    return true;
}

static bool resolve(const char *path, enum follow follow, char *real)
{
    snprintf(real, ROOM, ".");
    return walk(real, path, follow, &(int){0});
}

static enum follow follow_of(enum verb verb)
{
    return verb == LINK || verb == MOVE || verb == DELETE || verb == DELETE_TREE || verb == STAT
               ? FOLLOW_PARENTS
               : FOLLOW_ALL;
}

static bool make_parents(char *real)
{
    bool made = true;
    for (char *slash = real; made && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        made = type_at(real) == S_IFDIR || mkdir(real, 0777) == 0;
        *slash = '/';
    }
    return made;
}

static bool plain_write(const struct call *call, char *real)
{
    struct stat info = {0};
    int flags = call->verb == EDIT ? O_APPEND : O_CREAT | O_TRUNC;
    AUTO_CLOSE int fd =
        call->verb == EDIT || make_parents(real) ? open(real, O_WRONLY | flags, 0666) : -1;
    if (fd < 0)
        return false;
    assert_system(dprintf(fd, "%s", call->text) > 0 && fstat(fd, &info) == 0);
    if (call->verb == MAKE_EXECUTABLE)
        assert_system(fchmod(fd, info.st_mode | (info.st_mode & 0444) >> 2) == 0);
    return call->verb != WRITE_WITH_MODE || fchmod(fd, call->mode) == 0;
}

static bool plain_move(const struct call *call, const char *real)
{
    char to[ROOM];
    return resolve(call->text, FOLLOW_PARENTS, to) && type_at(real) && !type_at(to) &&
           !path_within(to, real) && make_parents(to) && rename(real, to) == 0;
}

static void tell_entries(struct buffer *answer, const struct list *entries)
{
    for (size_t i = 0; i < entries->count; i++) {
        const struct os_entry *entry = entries->items[i];
        buffer_printf(answer, "%s %o, ", entry->name, entry->type);
    }
}

static void tell_info(struct buffer *answer, const struct os_info *info)
{
    buffer_printf(answer, "mode %o, owner %u:%u, size %zu", info->mode, info->owner, info->group,
                  S_ISDIR(info->mode) ? 0 : (size_t)info->size);
}

static bool plain_look(enum verb verb, const char *real, struct buffer *answer)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    struct os_info info;
    if (os_stat(AT_FDCWD, real, &info) < 0)
        return false;
    if (verb == STAT) {
        tell_info(answer, &info);
        return true;
    }
    AUTO_CLOSE int fd = open(real, O_RDONLY);
    if (verb == READ)
        return os_read_all(fd, ROOM, answer) == 0;
    bool listed = S_ISDIR(info.mode) && os_list(fd, &arena, &entries) == 0;
    tell_entries(answer, &entries);
    return listed;
}

/* Whether it succeeded. If not, nothing has changed. */
static bool plain_call(const struct call *call, struct buffer *answer)
{
    char real[ROOM];
    if (!resolve(call->path, follow_of(call->verb), real))
        return false;
    mode_t type = type_at(real);
    switch (call->verb) {
    case LINK:
        return type != S_IFDIR && make_parents(real) && (!type || unlink(real) == 0) &&
               symlink(call->text, real) == 0;
    case MKDIR:
    case MKDIR_WITH_MODE:
        return strcmp(real, ".") != 0 && make_parents(real) &&
               (type == S_IFDIR || mkdir(real, 0777) == 0) &&
               (call->verb == MKDIR || chmod(real, call->mode) == 0);
    case MOVE:
        return plain_move(call, real);
    case DELETE:
        return remove(real) == 0;
    case DELETE_TREE:
        if (type)
            remove_tree(real);
        return type != 0;
    default:
        return call->verb < READ ? plain_write(call, real) : plain_look(call->verb, real, answer);
    }
}

/* In a transaction */

static enum subtx_status look(struct subtx_transaction *transaction, const struct call *call,
                              struct buffer *answer, struct subtx_error *err)
{
    AUTO_FREE char *text = NULL;
    AUTO(listing_release) struct listing listing = {0};
    struct os_info info;
    if (call->verb == LIST) {
        TRY(transaction_list(transaction, call->path, &listing, err));
        tell_entries(answer, &listing.entries);
    } else if (call->verb == STAT) {
        TRY(transaction_resolve(transaction, call->path, FOLLOW_PARENTS, &text, err));
        int rc = draft_view_stat(transaction_view(transaction), text, &info);
        if (rc < 0)
            return error_io(err, os_is_missing(rc) ? -ENOENT : rc, "look at", text);
        tell_info(answer, &info);
    } else {
        TRY(subtx_transaction_read(transaction, call->path, &text, &(size_t){0}, err));
        buffer_append_text(answer, text);
    }
    return SUBTX_OK;
}

/* Sets `tried` once a failure would take the batch back. */
static enum subtx_status change(struct subtx_transaction *transaction, const struct call *call,
                                bool *tried, struct subtx_error *err)
{
    static const struct subtx_change changes[READ] = {
        [MAKE_EXECUTABLE].flags = SUBTX_CHANGE_EXECUTABLE,
        [LINK].kind = SUBTX_KIND_SYMLINK,
        [MKDIR].kind = SUBTX_KIND_MKDIR,
        [MKDIR_WITH_MODE].kind = SUBTX_KIND_MKDIR,
        [MOVE].kind = SUBTX_KIND_MOVE,
        [DELETE].kind = SUBTX_KIND_DELETE,
        [DELETE_TREE] = {.kind = SUBTX_KIND_DELETE, .flags = SUBTX_CHANGE_RECURSIVE},
    };
    AUTO(buffer_release) struct buffer content = {0};
    AUTO_FREE char *real = NULL;
    if (call->verb == EDIT)
        TRY(look(transaction, call, &content, err));
    if (call->verb == WRITE_WITH_MODE || call->verb == MKDIR_WITH_MODE)
        TRY(transaction_resolve(transaction, call->path, FOLLOW_ALL, &real, err));
    struct hash hash = hash_of(buffer_bytes(&content));
    struct hash_text seen = hash_format(&hash);
    buffer_append_text(&content, call->text);

    struct subtx_change wanted = changes[call->verb];
    wanted.size = sizeof wanted;
    wanted.path = real ? real : call->path;
    wanted.destination = call->text;
    wanted.content = content.data;
    wanted.content_size = content.size;
    wanted.if_hash = call->verb == EDIT ? seen.text : NULL;
    struct exact_change exact = {wanted, .content_fd = -1, .has_mode = true, .mode = call->mode};
    *tried = true;
    TRY(real ? transaction_queue_exact(transaction, &exact, err)
             : subtx_transaction_queue(transaction, &wanted, err));
    return call->queued ? SUBTX_OK : transaction_end_batch(transaction, err);
}

/* The three side by side */

static const char *const folders[] = {
    [SUBTX_MODE_LIVE] = "../live", [SUBTX_MODE_DRAFT] = "../draft"};

struct round {
    struct subtx_journal *journals[COUNT_OF(folders)];
    struct subtx_transaction *transactions[COUNT_OF(folders)];
    struct call calls[START_CALLS + MOST_CALLS]; /* those that count, the start's first */
    size_t count;
    size_t batch; /* savepoints, as such counts */
    size_t levels[MOST_CALLS];
    size_t depth;
};

static struct buffer story; /* of the round, for a failure to show */

static void build(const struct round *round, const char *folder)
{
    assert_system(chdir("../user") == 0);
    remove_tree(folder);
    make_folder(folder);
    assert_system(chdir(folder) == 0);
    for (size_t i = 0; i < round->count; i++) {
        plain_call(&round->calls[i], NULL);
        if (i + 1 != START_CALLS)
            continue;
        /* Metadata that has to be carried along, where there is such a file and it may be set. */
        (void)lsetxattr("a", "user.tag", "kept", 4, 0);
        (void)!(type_at("b") == S_IFREG && chown("b", 1, 1));
    }
}

static void go_back(struct round *round, size_t savepoint)
{
    bool differs = round->count != savepoint;
    round->count = round->batch = savepoint;
    if (differs)
        build(round, "../plain");
}

static void mark(struct round *round, enum verb verb)
{
    static enum subtx_status (*const functions[VERBS])(
        struct subtx_transaction *, struct subtx_error *) = {[ABSORB] = subtx_transaction_absorb,
                                                             [RETRACT] = subtx_transaction_retract,
                                                             [FLUSH] = subtx_transaction_flush};
    struct subtx_error err;
    bool fits = verb == NEST || verb == FLUSH || round->depth > 0;
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        assert_status(verb == NEST ? subtx_transaction_nest(round->transactions[i], NULL, &err)
                                   : functions[verb](round->transactions[i], &err),
                      fits ? SUBTX_OK : SUBTX_INVALID);
    if (!fits)
        return;
    round->batch = round->count;
    if (verb == NEST)
        round->levels[round->depth++] = round->count;
    round->depth -= verb == ABSORB || verb == RETRACT;
    if (verb == RETRACT)
        go_back(round, round->levels[round->depth]);
}

static void tell_call(const struct call *call)
{
    buffer_printf(&story, "%s %s %.*s %o%s\n", verb_names[call->verb], call->path,
                  (int)strcspn(call->text, "\n"), call->text, call->mode,
                  call->queued ? " queued" : "");
}

static bool call_everywhere(struct round *round, const struct call *call)
{
    AUTO(buffer_release) struct buffer expected = {0};
    bool succeeds = plain_call(call, &expected);
    bool tried = false;
    struct subtx_error errors[COUNT_OF(folders)];
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO(buffer_release) struct buffer answer = {0};
        enum subtx_status status = call->verb < READ
                                       ? change(round->transactions[i], call, &tried, &errors[i])
                                       : look(round->transactions[i], call, &answer, &errors[i]);
        if ((status == SUBTX_OK) != succeeds)
            fail_test("%s: %s", folders[i], succeeds ? errors[i].message : "it did not fail");
        assert_bytes(buffer_bytes(&answer), buffer_bytes(&expected));
    }
    if (!succeeds)
        assert_string_equal(errors[0].message, errors[1].message);
    if (tried && succeeds)
        round->calls[round->count++] = *call;
    if (tried && !(succeeds && call->queued))
        go_back(round, succeeds ? round->count : round->batch);
    return succeeds;
}

/* Every inode and ctime in the folder, in one number. */
static uint64_t stamp(const char *folder)
{
    AUTO_FREE char *top = text_format("%s", folder);
    FTS *walk = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    assert_non_null(walk);
    uint64_t sum = 0;
    for (const FTSENT *entry = fts_read(walk); entry; entry = fts_read(walk))
        sum += hash_short(BYTES_OF_VALUE(entry->fts_statp->st_ctim), entry->fts_statp->st_ino);
    fts_close(walk);
    return sum;
}

static void reverse(struct subtx_journal *journal, bool undoes, struct random *random)
{
    struct subtx_error err;
    struct subtx_transaction_options options = {
        .size = sizeof options, .mode = (enum subtx_mode)random_below(random, COUNT_OF(folders))};
    AUTO_TRANSACTION transaction = NULL;
    buffer_printf(&story, "%s in mode %d\n", undoes ? "undo" : "redo", options.mode);
    assert_ok((undoes ? subtx_history_undo : subtx_history_redo)(journal, "work", &options,
                                                                 &transaction, &err));
    assert_ok(subtx_transaction_commit(transaction, &err));
}

static void finish(struct round *round, size_t mode, const struct snapshot *start,
                   struct random *random)
{
    struct subtx_error err;
    AUTO(snapshot_release) struct snapshot end = snapshot_take(".");
    AUTO_JOURNAL journal = round->journals[mode];
    AUTO_TRANSACTION transaction = round->transactions[mode];
    bool commits = random_one_in(random, 2);
    buffer_printf(&story, "%s %s\n", commits ? "commit" : "roll back", folders[mode]);
    if (commits) {
        assert_ok(subtx_transaction_commit(transaction, &err));
        assert_tree(folders[mode], &end);
        reverse(journal, true, random);
    } else {
        assert_ok(subtx_transaction_flush(transaction, &err));
        assert_ok(subtx_transaction_rollback(transaction, "cancelled", &err));
    }
    assert_tree(folders[mode], start);
    reverse(journal, false, random);
    assert_tree(folders[mode], &end);
}

/* Returns how many of its calls succeeded. */
static size_t play(struct random *random)
{
    struct subtx_error err;
    struct round round = {.count = START_CALLS, .batch = START_CALLS};
    for (size_t i = 0; i < START_CALLS; i++) {
        round.calls[i] = draw_call(random, MOVE);
        tell_call(&round.calls[i]);
    }
    buffer_append_text(&story, "begin\n");
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        build(&round, folders[i]);
        project_make_store();
        round.journals[i] = project_open();
        struct subtx_transaction_options options = {.id = "work", .mode = (enum subtx_mode)i};
        assert_ok(
            project_try_begin(round.journals[i], ".", &options, &round.transactions[i], &err));
    }
    uint64_t untouched = stamp(folders[SUBTX_MODE_DRAFT]);
    build(&round, "../plain");
    AUTO(snapshot_release) struct snapshot start = snapshot_take(".");

    size_t successes = 0;
    for (size_t left = 1 + random_below(random, MOST_CALLS); left > 0; left--) {
        struct call call = draw_call(random, VERBS);
        /* Most calls on random paths would fail. */
        for (int i = 0; i < 3 && call.verb >= MOVE && !type_at(call.path); i++)
            draw_path(random, call.path);
        tell_call(&call);
        if (call.verb >= NEST)
            mark(&round, call.verb);
        else
            successes += call_everywhere(&round, &call);
    }
    while (round.depth > 0)
        mark(&round, ABSORB);
    assert_true(stamp(folders[SUBTX_MODE_DRAFT]) == untouched);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        finish(&round, i, &start, random);
    return successes;
}

static void a_draft_and_live_work_behave_as_a_plain_folder(void **state)
{
    (void)state;
    struct random random = random_start();
    size_t rounds = test_rounds(60, 5000);
    size_t successes = 0;
    for (size_t i = 0; i < rounds; i++) {
        struct fixture *fixture = fixture_new();
        successes += play(&random);
        buffer_release(&story);
        fixture_free(fixture);
    }
    print_message("%zu sequences, in which %zu calls succeeded\n", rounds, successes);
    assert_true(successes > 4 * rounds);
}

static int tell_story(void **state)
{
    (void)state;
    fputs(buffer_text(&story), stderr);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_draft_and_live_work_behave_as_a_plain_folder, tell_story),
    };
    fixture_prefer_memory();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
