/* Random work on real files, taken in random parts: the parts in turn are the whole. */
#include "journal/interface/parts.h"
#include "journal/interface/waiting.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <sys/stat.h>

enum {
    START_CALLS = 14,
    MOST_CALLS = 24,
    TRIES = 6,
    MOST_PICKS = 64,
};

struct round {
    struct random *random;
    struct subtx_journal *journal;
    struct buffer story; /* for a failure's message */
    struct snapshot before;
    struct snapshot whole;
    size_t taken;
};

static void round_release(struct round *round)
{
    buffer_release(&round->story);
    snapshot_release(&round->before);
    snapshot_release(&round->whole);
}

static void draw_path(struct random *random, char *path)
{
    static const size_t depths[] = {1, 1, 1, 2, 2, 3};
    for (size_t depth = random_pick(random, depths); depth-- > 0;) {
        *path++ = "abcd"[random_below(random, 4)];
        *path++ = depth > 0 ? '/' : '\0';
    }
}

/* A call that is refused changes nothing. */
static void make_call(struct round *round, struct random *random,
                      struct subtx_transaction *transaction, bool only_makes)
{
    static const enum subtx_change_kind kinds[] = {
        SUBTX_KIND_WRITE, SUBTX_KIND_WRITE, SUBTX_KIND_WRITE, SUBTX_KIND_MKDIR, SUBTX_KIND_SYMLINK,
        SUBTX_KIND_MOVE,  SUBTX_KIND_MOVE,  SUBTX_KIND_MOVE,  SUBTX_KIND_MOVE,  SUBTX_KIND_DELETE};
    static const uint32_t modes[] = {0700, 0750, 0755};
    char path[8];
    char text[8];
    struct exact_change exact = {.content_fd = -1, .mode = random_pick(random, modes)};
    struct subtx_change *change = &exact.change;
    change->kind = kinds[random_below(random, only_makes ? 5 : COUNT_OF(kinds))];
    change->path = path;
    draw_path(random, path);
    snprintf(text, sizeof text, "%zu", random_below(random, 4));
    if (change->kind == SUBTX_KIND_MOVE) {
        draw_path(random, text);
        change->destination = text;
    } else if (change->kind == SUBTX_KIND_DELETE) {
        change->flags = SUBTX_CHANGE_RECURSIVE;
    } else if (change->kind != SUBTX_KIND_MKDIR) {
        change->content = text;
        change->content_size = strlen(text);
    }
    exact.has_mode = (change->kind == SUBTX_KIND_WRITE || change->kind == SUBTX_KIND_MKDIR) &&
                     random_one_in(random, 3);
    struct subtx_error err;
    if (transaction_queue_exact(transaction, &exact, &err) == SUBTX_OK &&
        transaction_end_batch(transaction, &err) == SUBTX_OK)
        buffer_printf(&round->story, "%d %s %s %o; ", change->kind, path, text,
                      exact.has_mode ? exact.mode : 0);
}

/* The same project and the same waiting draft, "work", for the same `random`. */
static void set_up(struct round *round, struct random random)
{
    struct subtx_error err;
    project_make_store();
    round->journal = project_open();
    buffer_resize(&round->story, 0);
    for (int is_work = 0; is_work < 2; is_work++) {
        struct subtx_transaction_options options = {.id = is_work ? "work" : "start",
                                                    .mode = SUBTX_MODE_DRAFT,
                                                    .on_conflict = SUBTX_ON_CONFLICT_MERGE};
        AUTO_TRANSACTION transaction = NULL;
        assert_ok(project_try_begin(round->journal, ".", &options, &transaction, &err));
        for (size_t i = is_work ? 4 + random_below(&random, MOST_CALLS) : START_CALLS; i > 0; i--)
            make_call(round, &random, transaction, !is_work);
        assert_ok((is_work ? transaction_wait : subtx_transaction_commit)(transaction, &err));
        buffer_append_text(&round->story, "\n");
    }
}

static void expect_ok(const struct round *round, enum subtx_status status,
                      const struct subtx_error *err)
{
    if (status != SUBTX_OK)
        fail_test("%s\n%s", buffer_text(&round->story), err->message);
}

static void expect_tree(const struct round *round, const struct snapshot *expected)
{
    AUTO(snapshot_release) struct snapshot tree = snapshot_take(".");
    AUTO_FREE char *difference = snapshot_difference(expected, &tree);
    if (difference)
        fail_test("%s\n%s", buffer_text(&round->story), difference);
}

static uint64_t number_of_work(const struct round *round)
{
    struct subtx_error err;
    uint64_t number = 0;
    assert_ok(history_number(round->journal, "work", &number, &err));
    return number;
}

/* False if it no longer waits. */
static bool accept_rest(struct round *round)
{
    struct subtx_error err;
    AUTO_TRANSACTION taken = NULL;
    if (waiting_take(round->journal, number_of_work(round), NULL, &taken, &err) != SUBTX_OK) {
        assert_string_equal(err.code, "not_waiting");
        return false;
    }
    expect_ok(round, subtx_transaction_commit(taken, &err), &err);
    return true;
}

static bool is_on_one_line(const char *a, const char *b)
{
    return a && b && (path_within(a, b) || path_within(b, a));
}

/* Whether `changed` is at, above or under a name of an item that `chosen` names, or is in. */
static bool may_change(const struct parts *parts, const char *chosen, const char *changed)
{
    for (size_t i = 0; i < parts_count(parts); i++) {
        const struct item *item = parts_item(parts, i);
        const char *names[] = {item->before.path, item->after.path};
        bool is_chosen = is_on_one_line(names[0], chosen) || is_on_one_line(names[1], chosen);
        if (is_chosen && (is_on_one_line(names[0], changed) || is_on_one_line(names[1], changed)))
            return true;
    }
    return false;
}

/* Either name of a moved folder chooses all that is in it, which may then go anywhere. */
static bool meets_moved_folder(const struct parts *parts, const char *chosen)
{
    for (size_t i = 0; i < parts_count(parts); i++) {
        const struct item *item = parts_item(parts, i);
        if (item->moved && S_ISDIR(item->after.mode) &&
            (strcmp(item->before.path, chosen) == 0 || strcmp(item->after.path, chosen) == 0))
            return true;
    }
    return false;
}

static void expect_only(const struct round *round, const struct parts *parts, const char *chosen,
                        const struct snapshot *earlier)
{
    AUTO(snapshot_release) struct snapshot now = snapshot_take(".");
    const struct snapshot *sides[] = {earlier, &now};
    for (size_t side = 0; side < 2 && !meets_moved_folder(parts, chosen); side++)
        for (size_t i = 0; i < sides[side]->lines.count; i++) {
            const char *line = sides[side]->lines.items[i];
            char path[64] = "";
            if (!list_has(&sides[!side]->lines, line) && sscanf(line, "\"./%63[^\"]", path) == 1 &&
                !may_change(parts, chosen, path))
                fail_test("%s\n%s was not chosen", buffer_text(&round->story), line);
        }
}

static const char *draw_name(struct random *random, const struct parts *parts)
{
    const struct item *item = parts_item(parts, random_below(random, parts_count(parts)));
    return item->before.path && (!item->after.path || random_one_in(random, 2)) ? item->before.path
                                                                                : item->after.path;
}

/* A folder that is removed and made again may be an item of the rest, and none of the whole. */
static bool is_file_or_link(const struct item *item)
{
    return !S_ISDIR(item->before.mode) && !S_ISDIR(item->after.mode);
}

static size_t count_files(const struct parts *parts)
{
    size_t count = 0;
    for (size_t i = 0; i < parts_count(parts); i++)
        count += is_file_or_link(parts_item(parts, i));
    return count;
}

/* Returns how many files are picked whole, or SIZE_MAX if some are picked in part. */
static size_t draw_picks(struct round *round, const struct parts *parts, struct pick *picks,
                         size_t *count)
{
    bool whole = random_one_in(round->random, 2);
    size_t files = 0;
    size_t first = random_below(round->random, parts_count(parts));
    for (size_t i = first; i < parts_count(parts) && *count < MOST_PICKS; i++) {
        const struct item *item = parts_item(parts, i);
        if (i > first && random_one_in(round->random, 2))
            continue;
        struct pick pick = {.item = i, .content = LITERAL("between")};
        if (!whole) {
            pick.has_content = item->edited && S_ISREG(item->before.mode) &&
                               S_ISREG(item->after.mode) && random_one_in(round->random, 2);
            pick.without_edit = random_one_in(round->random, 4);
            pick.without_mode = random_one_in(round->random, 3);
            pick.without_move = random_one_in(round->random, 3);
        }
        buffer_printf(&round->story, "pick %s>%s %d%d%d%d, ",
                      item->before.path ? item->before.path : "",
                      item->after.path ? item->after.path : "", pick.has_content, pick.without_edit,
                      pick.without_mode, pick.without_move);
        picks[(*count)++] = pick;
        files += is_file_or_link(item);
    }
    return whole ? files : SIZE_MAX;
}

/* Adds the id of the part, unless it was refused. False if nothing is left. */
static bool accept_some(struct round *round, struct arena *arena, struct list *ids)
{
    struct subtx_error err;
    AUTO(parts_close_pointer) struct parts *parts = NULL;
    assert_ok(parts_open(round->journal, "work", &parts, &err));
    if (parts_count(parts) == 0)
        return false;
    struct pick picks[MOST_PICKS];
    const char *path = draw_name(round->random, parts);
    struct selection selection = {.picks = picks, .digest = parts_digest(parts)};
    size_t picked = SIZE_MAX;
    if (random_one_in(round->random, 2))
        picked = draw_picks(round, parts, picks, &selection.pick_count);
    else
        selection.paths = (struct subtx_list){&path, 1};
    buffer_printf(&round->story, "accept %s\n", selection.paths.count ? path : "those");

    AUTO(snapshot_release) struct snapshot earlier = snapshot_take(".");
    AUTO_TRANSACTION part = NULL;
    bool whole = false;
    if (parts_check(parts, &selection, &whole, &err) != SUBTX_OK) {
        assert_contains(err.message, "cannot be had without");
        return true;
    }
    struct subtx_transaction_options options = {.size = sizeof options};
    assert_ok(
        parts_accept(round->journal, number_of_work(round), &selection, &options, &part, &err));
    expect_ok(round, subtx_transaction_commit(part, &err), &err);
    list_add(ids, arena, arena_text(arena, subtx_transaction_id(part)));
    round->taken += !whole;
    if (selection.paths.count > 0)
        expect_only(round, parts, path, &earlier);
    AUTO(parts_close_pointer) struct parts *rest = NULL;
    assert_ok(parts_open(round->journal, "work", &rest, &err));
    if (!whole && picked != SIZE_MAX && count_files(rest) > count_files(parts) - picked)
        fail_test("%s\na picked item is still in the rest", buffer_text(&round->story));
    return !whole;
}

static void accept_in_parts(struct round *round)
{
    struct subtx_error err;
    AUTO(arena_release) struct arena arena = {0};
    struct list ids = {0};
    for (size_t i = 0; i < TRIES && accept_some(round, &arena, &ids); i++)
        continue;
    if (accept_rest(round))
        list_add(&ids, &arena, "work");
    expect_tree(round, &round->whole);
    for (size_t i = ids.count; i-- > 0;)
        expect_ok(round, project_undo(round->journal, ids.items[i], &err), &err);
    expect_tree(round, &round->before);
}

static void reverse_in_parts(struct round *round, bool undo)
{
    struct subtx_error err;
    AUTO(parts_close_pointer) struct parts *parts = NULL;
    assert_ok(parts_open(round->journal, "work", &parts, &err));
    for (size_t i = 0; parts_count(parts) > 0 && i <= TRIES / 2; i++) {
        const char *path = i < TRIES / 2 ? draw_name(round->random, parts) : "";
        struct subtx_list paths = {&path, 1};
        struct subtx_transaction_options options = {.size = sizeof options,
                                                    .mode = SUBTX_MODE_DRAFT};
        buffer_printf(&round->story, "%s %s\n", undo ? "undo" : "redo", path);
        AUTO(snapshot_release) struct snapshot earlier = snapshot_take(".");
        AUTO_TRANSACTION part = NULL;
        enum subtx_status status =
            (undo ? parts_undo : parts_redo)(round->journal, "work", paths, &options, &part, &err);
        if (status == SUBTX_INVALID)
            continue;
        expect_ok(round, status, &err);
        expect_ok(round, subtx_transaction_commit(part, &err), &err);
        round->taken++;
        if (i == 0)
            expect_only(round, parts, path, &earlier);
    }
    expect_tree(round, undo ? &round->before : &round->whole);
}

static void the_parts_in_turn_are_the_whole(void **state)
{
    (void)state;
    struct random random = random_start();
    size_t taken = 0;
    fixture_prefer_memory();
    for (size_t left = test_rounds(60, 3000); left > 0; left--) {
        AUTO(round_release) struct round round = {.random = &random};
        struct random work = {random_next(&random)};
        for (int in_parts = 0; in_parts < 2; in_parts++) {
            struct fixture *fixture = fixture_new();
            set_up(&round, work);
            if (in_parts) {
                accept_in_parts(&round);
            } else {
                round.before = snapshot_take(".");
                assert_true(accept_rest(&round));
                round.whole = snapshot_take(".");
                reverse_in_parts(&round, true);
                reverse_in_parts(&round, false);
            }
            subtx_journal_close(round.journal);
            fixture_free(fixture);
        }
        taken += round.taken;
    }
    print_message("%zu parts were taken\n", taken);
    assert_true(taken > 60);
}

static void draw_lines(struct random *random, struct buffer *text)
{
    static const char *const lines[] = {"a\n", "a\n", "b\n", "c\r\n", "\n", "\xe9\n", "d"};
    for (size_t i = random_below(random, 12); i > 0; i--)
        buffer_append_text(text, random_pick(random, lines));
}

static void the_hunks_turn_one_side_into_the_other(void **state)
{
    (void)state;
    struct subtx_error err;
    struct random random = random_start();
    for (size_t left = test_rounds(2000, 100000); left > 0; left--) {
        AUTO(arena_release) struct arena arena = {0};
        AUTO(buffer_release) struct buffer before = {0};
        AUTO(buffer_release) struct buffer after = {0};
        AUTO(buffer_release) struct buffer made = {0};
        struct comparison found;
        draw_lines(&random, &before);
        draw_lines(&random, &after);
        assert_ok(parts_compare(buffer_bytes(&before), buffer_bytes(&after), &arena, &found, &err));
        size_t at = 0;
        for (size_t i = 0; i < found.hunks.count; i++) {
            const struct hunk *hunk = found.hunks.items[i];
            buffer_append(&made, buffer_text(&before) + at, hunk->before.offset - at);
            assert_int_equal(made.size, hunk->after.offset);
            buffer_append(&made, buffer_text(&after) + hunk->after.offset, hunk->after.size);
            at = hunk->before.offset + hunk->before.size;
        }
        buffer_append(&made, buffer_text(&before) + at, before.size - at);
        assert_bytes(buffer_bytes(&made), buffer_bytes(&after));
    }
}

static void picks_land_exactly_and_only_from_a_current_look(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    write_file("d/x", "old");
    AUTO_JOURNAL journal = project_open();
    struct round round = {.journal = journal};
    struct subtx_transaction_options options = {.id = "work", .mode = SUBTX_MODE_DRAFT};
    struct subtx_transaction *draft = NULL;
    assert_ok(project_try_begin(journal, ".", &options, &draft, &err));
    project_do(draft, "move a b; write b new; move d e; write e/x new");
    assert_ok(transaction_wait(draft, &err));
    subtx_transaction_close(draft);

    AUTO(parts_close_pointer) struct parts *parts = NULL;
    assert_ok(parts_open(journal, "work", &parts, &err));
    assert_int_equal(parts_count(parts), 3);
    struct pick picks[] = {
        {.item = 0, .has_content = true, .content = LITERAL("half"), .without_move = true},
        {.item = 2}};
    struct selection selection = {.picks = picks, .pick_count = 2, .digest = parts_digest(parts)};
    options = (struct subtx_transaction_options){.size = sizeof options};
    struct subtx_transaction *part = NULL;
    assert_ok(parts_accept(journal, number_of_work(&round), &selection, &options, &part, &err));
    assert_ok(subtx_transaction_commit(part, &err));
    subtx_transaction_close(part);
    assert_file("a", "half");
    assert_file("d/x", "new");

    assert_error(parts_accept(journal, number_of_work(&round), &selection, &options, &part, &err),
                 SUBTX_INVALID, "work_changed");
    assert_true(accept_rest(&round));
    assert_file("b", "new");
    assert_file("e/x", "new");
}

static void a_rejection_takes_only_the_draft_that_was_looked_at(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    struct round round = {.journal = journal};
    struct subtx_transaction_options options = {.id = "work", .mode = SUBTX_MODE_DRAFT};
    AUTO_TRANSACTION draft = NULL;
    assert_ok(project_try_begin(journal, ".", &options, &draft, &err));
    project_do(draft, "write a new; write b new; write c new");
    assert_ok(transaction_wait(draft, &err));
    subtx_transaction_close(take_pointer(&draft));
    uint64_t number = number_of_work(&round);

    for (size_t waiting = 2; waiting-- > 0;) {
        AUTO(parts_close_pointer) struct parts *parts = NULL;
        assert_ok(parts_open(journal, "work", &parts, &err));
        struct selection first = {.picks = &(struct pick){.item = 0},
                                  .pick_count = 1,
                                  .digest = parts_digest(parts),
                                  .rejects_rest = waiting == 0};
        options = (struct subtx_transaction_options){.size = sizeof options};
        assert_ok(parts_accept(journal, number, &first, &options, &draft, &err));
        assert_ok(subtx_transaction_commit(draft, &err));
        subtx_transaction_close(take_pointer(&draft));

        /* With `rejects_rest` the commit itself has ended it, so nobody can come between. */
        struct subtx_report *report = NULL;
        assert_error(parts_reject(journal, number, &first.digest, &report, &err), SUBTX_INVALID,
                     waiting ? "work_changed" : "not_waiting");
    }
    AUTO_TRANSACTION redo = NULL;
    assert_absent("c");
    assert_ok(subtx_history_redo(journal, "work", NULL, &redo, &err));
    assert_ok(subtx_transaction_commit(redo, &err));
    assert_file("c", "new");
}

/* Live work may go on over somebody else's edit, which lies between two of its writes. */
static void an_undo_of_a_path_spares_an_edit_between_two_writes(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old\n1\n2\n3\n4\n");
    AUTO_JOURNAL journal = project_open();
    struct subtx_transaction_options options = {.on_conflict = SUBTX_ON_CONFLICT_ACCEPT};
    AUTO_TRANSACTION work = NULL;
    assert_ok(project_try_begin(journal, ".", &options, &work, &err));
    project_do(work, "write b new; write a one\n1\n2\n3\n4\n");
    write_file("a", "one\n1\n2\n3\ntheirs\n");
    struct hash seen = hash_of(LITERAL("one\n1\n2\n3\ntheirs\n"));
    struct hash_text if_hash = hash_format(&seen);
    struct bytes two = LITERAL("two\n1\n2\n3\ntheirs\n");
    struct subtx_change change = {.size = sizeof change,
                                  .path = "a",
                                  .content = two.data,
                                  .content_size = two.size,
                                  .if_hash = if_hash.text};
    assert_ok(subtx_transaction_queue(work, &change, &err));
    assert_ok(subtx_transaction_commit(work, &err));

    AUTO_TRANSACTION undo = NULL;
    const char *path = "a";
    assert_ok(parts_undo(journal, NULL, (struct subtx_list){&path, 1}, NULL, &undo, &err));
    assert_ok(subtx_transaction_commit(undo, &err));
    assert_file("a", "old\n1\n2\n3\ntheirs\n");
    assert_file("b", "new");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        fixture_test(picks_land_exactly_and_only_from_a_current_look),
        fixture_test(a_rejection_takes_only_the_draft_that_was_looked_at),
        fixture_test(an_undo_of_a_path_spares_an_edit_between_two_writes),
        cmocka_unit_test(the_hunks_turn_one_side_into_the_other),
        cmocka_unit_test(the_parts_in_turn_are_the_whole),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
