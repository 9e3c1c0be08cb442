/* Swaps that were cut short or raced, also on disks without rename flags, links or handles. */
#include "journal/base/limits.h"
#include "journal/publish/race.h"
#include "journal/publish/swap.h"
#include "tests/journal/meddler.h"
#include "tests/support/test.h"
#include "tests/support/user.h"

#include <errno.h>
#include <sys/stat.h>

#define AUTO_TREE AUTO(tree_close) struct tree
#define OWN ".subtx-tmp-nonce-0"

static const struct step move = {.path = "a", .destination = "b"};

static struct tree open_tree(void)
{
    struct subtx_error err;
    struct tree tree = TREE_CLOSED;
    assert_ok(tree_open(&tree, ".", &err));
    return tree;
}

static struct swap move_in(const struct tree *tree)
{
    return (struct swap){tree, tree->fd, "a", {OWN}, tree->fd, .destination = "b"};
}

static void refuse(const char *call, int error)
{
    meddle((struct meddling){call, .times = MEDDLE_ALWAYS, .error = error});
}

static void assert_mends(struct swap swap, int rc, const char *expected)
{
    struct temporary stranded;
    assert_int_equal(swap_mend(&swap, &move, &stranded), rc);
    meddle_end();
    assert_string_equal(stranded.name, expected);
}

static void a_move_whose_source_was_taken_goes_on_or_is_stranded(void **state)
{
    (void)state;
    AUTO_TREE tree = open_tree();
    struct swap swap = move_in(&tree);
    write_file(OWN, "ours");
    write_file("a", "theirs");
    write_file("b", "theirs too");
    assert_mends(swap, 0, OWN);
    assert_file("b", "theirs too");

    remove_tree("b");
    swap.destination_fd = -ENOENT;
    assert_mends(swap, 0, OWN);

    assert_mends(move_in(&tree), 0, "");
    assert_file("a", "theirs");
    assert_file("b", "ours");
    assert_absent(OWN);
}

static void without_flags_or_links_no_name_is_given_up_or_filled(void **state)
{
    (void)state;
    static const int refusals[] = {EPERM, EMLINK, ENOSYS};
    AUTO_TREE tree = open_tree();
    struct swap swap = move_in(&tree);
    write_file("a", "ours");
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        refuse("renameat2", EINVAL);
        refuse("linkat", refusals[i]);
        assert_int_equal(swap_move(&swap), -EOPNOTSUPP);
        meddle_end();
        assert_file("a", "ours");
    }
    assert_system(rename("a", OWN) == 0);
    refuse("renameat2", EINVAL);
    refuse("linkat", EPERM);
    assert_mends(swap, 0, OWN);
    assert_file(OWN, "ours");
}

static void without_handles_an_equal_file_is_not_taken_for_a_second_name(void **state)
{
    (void)state;
    static const int link_errors[] = {0, EPERM, EIO};
    AUTO_TREE tree = open_tree();
    write_file("a", "same");
    for (size_t i = 0; i < COUNT_OF(link_errors); i++) {
        bool fails = link_errors[i] == EIO;
        remove_tree("b");
        write_file(OWN, "same");
        refuse("name_to_handle_at", EOPNOTSUPP);
        refuse("linkat", link_errors[i]);
        assert_mends(move_in(&tree), fails ? -EIO : 0, "");
        assert_file(fails ? OWN : "b", "same");
    }
    assert_system(rename("a", "b") == 0);
    refuse("name_to_handle_at", EOPNOTSUPP);
    refuse("linkat", EIO);
    assert_mends(move_in(&tree), -EIO, "");
    assert_file(OWN, "same");
}

static int open_as_a_writer(const char *path)
{
    AUTO_CLOSE int writer = open(path, O_WRONLY);
    AUTO_CLOSE int reader = open(path, O_RDONLY);
    if (!os_has_writer(reader)) {
        print_message("leases tell nothing here\n");
        skip();
    }
    return take_fd(&writer);
}

static void without_flags_a_file_in_use_stays_in_its_folder(void **state)
{
    (void)state;
    write_file("a", "ours");
    make_folder("folder");
    AUTO_TREE tree = open_tree();
    int writer = open_as_a_writer("a");
    AUTO_CLOSE int folder_fd = os_open_path("folder");
    struct swap swap = move_in(&tree);
    swap.destination_fd = folder_fd;
    refuse("renameat2", EINVAL);
    assert_int_equal(swap_move(&swap), -ETXTBSY);
    close(writer);
    meddle_end();
    assert_file("a", "ours");
}

/* Races. The earlier edit is in the temporary, and the later one in `a`. */

static void assert_race(struct bytes base, bool merges, const char *rescued)
{
    AUTO_TREE tree = open_tree();
    struct race race = {&tree, tree.fd, "a", {OWN}, .rescue_name = "rescued"};
    struct race_base published = {&(struct state){.kind = KIND_FILE}, .content = base};
    bool merged = false;
    assert_int_equal(race_merge(&race, published, &merged), 0);
    meddle_end();
    assert_int_equal(merged, merges);
    assert_string_equal(race.rescued, rescued);
    assert_int_equal(file_exists("rescued"), *rescued != '\0');
    assert_absent(OWN);
}

static void both_edits_are_joined_or_both_kept(void **state)
{
    (void)state;
    const struct {
        struct bytes base, earlier, later;
        const char *joined;
    } cases[] = {
        {LITERAL("1\n"), LITERAL("2\n"), LITERAL("2\n3\n"), "2\n3\n"}, /* saved twice */
        {LITERAL("1\n2\n"), LITERAL("1\n"), LITERAL("1\n2\n3\n"), "1\n3\n"},
        {LITERAL(""), LITERAL("x\n"), LITERAL("y\n"), NULL},
        {LITERAL("\0"), LITERAL("\0x"), LITERAL("\0y"), NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *joined = cases[i].joined;
        remove_tree("rescued");
        write_bytes(OWN, cases[i].earlier);
        write_bytes("a", cases[i].later);
        assert_race(cases[i].base, joined != NULL, joined ? "" : "rescued");
        assert_file_bytes("a", joined ? bytes_of(joined) : cases[i].later);
        if (!joined)
            assert_file_bytes("rescued", cases[i].earlier);
    }
}

static void append_on_both_sides(void)
{
    remove_tree("rescued");
    remove_tree("a");
    write_file(OWN, "1\nearlier\n");
    write_file("a", "1\nlater\n");
}

static void what_is_no_small_file_at_rest_is_not_merged(void **state)
{
    (void)state;
    append_on_both_sides();
    assert_shell("ln -sf elsewhere a");
    assert_race(LITERAL("1\n"), false, "rescued");

    append_on_both_sides();
    assert_system(truncate(OWN, JOURNAL_TEXT_LIMIT_BYTES + 1) == 0);
    assert_race(LITERAL("1\n"), false, "rescued");

    append_on_both_sides();
    int writer = open_as_a_writer("a");
    assert_race(LITERAL("1\n"), false, "rescued");
    close(writer);
    assert_file("a", "1\nlater\n");
    assert_file("rescued", "1\nearlier\n");
}

static void a_third_writer_during_the_merge_loses_nothing(void **state)
{
    (void)state;
    append_on_both_sides();
    meddle((struct meddling){"renameat2", "a", .command = "rm a"});
    assert_race(LITERAL("1\n"), false, "rescued");
    assert_file("rescued", "1\nearlier\n");

    append_on_both_sides();
    meddle((struct meddling){"renameat2", "a", .command = "echo third >>rescued"});
    assert_race(LITERAL("1\n"), true, "rescued");
    assert_file("a", "1\nearlier\nlater\n");
    assert_file("rescued", "1\nearlier\nthird\n");

    append_on_both_sides();
    meddle((struct meddling){"renameat2", "a", .error = EINVAL});
    refuse("linkat", EPERM);
    meddle((struct meddling){"renameat2", OWN ".aside", .error = EINVAL});
    assert_race(LITERAL("1\n"), false, "rescued");
    assert_file("a", "1\nlater\n");
}

static void a_rescue_replaces_nothing_when_its_names_run_out(void **state)
{
    (void)state;
    assert_shell("touch rescued $(seq -f rescued.%g 2 100)");
    write_file(OWN, "ours");
    AUTO_TREE tree = open_tree();
    struct race race = {&tree, tree.fd, "a", {OWN}, .rescue_name = "rescued"};
    assert_int_equal(race_rescue(&race), -EEXIST);
    assert_string_equal(race.rescued, "");
    assert_file(OWN, "ours");
}

static void the_search_for_temporaries_passes_over_what_is_out_of_reach(void **state)
{
    write_file("moved/" OWN, "");
    write_file("moved/.subtx-tmp-other-1", "");
    write_file(".git/.subtx-tmp-nonce-2", "");
    write_file("closed/.subtx-tmp-nonce-3", "");
    make_too_deep("deep");
    user_become(*state);
    assert_system(chmod("closed", 0) == 0);
    struct subtx_error err;
    AUTO_TREE tree = open_tree();
    AUTO(arena_release) struct arena arena = {0};
    struct map paths = {0};
    assert_ok(temporaries_search(&tree, "nonce", &arena, &paths, &err));
    assert_string_equal(map_get(&paths, LITERAL(OWN)), "moved/" OWN);
    assert_int_equal(paths.count, 1);

    meddle((struct meddling){"openat64", ".", .error = EPERM});
    assert_ok(temporaries_search(&tree, "nonce", &arena, &paths, &err));
    meddle((struct meddling){"openat64", ".", .error = EIO});
    assert_status(temporaries_search(&tree, "nonce", &arena, &paths, &err), SUBTX_IO);
    meddle_end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_move_whose_source_was_taken_goes_on_or_is_stranded),
        fixture_test(without_flags_or_links_no_name_is_given_up_or_filled),
        fixture_test(without_handles_an_equal_file_is_not_taken_for_a_second_name),
        fixture_test(without_flags_a_file_in_use_stays_in_its_folder),
        fixture_test(both_edits_are_joined_or_both_kept),
        fixture_test(what_is_no_small_file_at_rest_is_not_merged),
        fixture_test(a_third_writer_during_the_merge_loses_nothing),
        fixture_test(a_rescue_replaces_nothing_when_its_names_run_out),
        ordinary_user_test(the_search_for_temporaries_passes_over_what_is_out_of_reach),
    };
    fixture_ignore_tmpdir();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
