/*
 * A path on the first line, and the rest as a .gitignore and as git's index: the last rule that
 * matches decides, and a path is tracked exactly if it, something under it or a sparse folder
 * above it is listed. As a reftable, it gives nothing, an object's id or a symbolic reference.
 */
#include "fuzz/support/fuzz.h"

#include "journal/base/path.h"
#include "journal/git/git.h"
#include "journal/git/ignore_rules.h"
#include "journal/git/reftable.h"

static enum ignore_verdict judge(struct bytes text, const char *path, enum ignore_kind kind,
                                 enum ignore_case letters)
{
    AUTO(arena_release) struct arena arena = {0};
    struct ignore_rules rules = {0};
    ignore_rules_parse(&rules, &arena, text);
    return ignore_rules_judge(&rules, path, kind, letters);
}

static void check_rules(struct bytes text, const char *path, enum ignore_case letters)
{
    enum ignore_verdict last = IGNORE_UNDECIDED;
    AUTO(buffer_release) struct buffer line = {0};
    for (struct bytes rest = text; rest.size > 0;) {
        /* Only the first line can start with a byte-order mark. */
        buffer_append_text(&line, rest.size < text.size ? "\n" : "");
        struct bytes rule = input_until(&rest, '\n');
        buffer_append(&line, rule.data, rule.size);
        enum ignore_verdict verdict = judge(buffer_bytes(&line), path, IGNORE_FOLDER, letters);
        if (verdict != IGNORE_UNDECIDED)
            last = verdict;
        else
            assert_int_equal(judge(buffer_bytes(&line), path, IGNORE_FILE, letters), verdict);
        buffer_resize(&line, 0);
    }
    assert_int_equal(judge(text, path, IGNORE_FOLDER, letters), last);
}

static void check_index(struct bytes index, const char *path)
{
    struct fixture *fixture = fixture_new();
    write_bytes("index", index);
    AUTO(arena_release) struct arena arena = {0};
    struct git_names names = git_names_read(&arena, fixture->root);
    fixture_free(fixture);

    bool listed = names.unknown;
    bool sorted = true;
    for (size_t i = 0; i < names.paths.count; i++) {
        const char *name = names.paths.items[i];
        bool is_sparse_folder = name[strlen(name) - 1] == '/';
        listed |= path_within(name, path) ||
                  (is_sparse_folder && bytes_start_with(bytes_of(path), bytes_of(name)));
        sorted &= i == 0 || strcmp(names.paths.items[i - 1], names.paths.items[i]) <= 0;
    }
    if (sorted)
        assert_int_equal(git_names_include(&names, path), listed);
}

static void check_reftable(struct bytes table, const char *name)
{
    struct fixture *fixture = fixture_new();
    make_folder("reftable");
    write_bytes("reftable/one.ref", table);
    write_file("reftable/tables.list", "one.ref\n");
    AUTO(arena_release) struct arena arena = {0};
    const char *value = reftable_find(&arena, fixture->root, name);
    fixture_free(fixture);
    if (value && strncmp(value, "ref: ", 5) != 0)
        assert_true(strlen(value) == 40 || strlen(value) == 64);
}

void fuzz_one(struct bytes input)
{
    AUTO(arena_release) struct arena arena = {0};
    struct subtx_error err;
    AUTO_FREE char *path = NULL;
    if (path_clean(NULL, input_line(&input, &arena), &path, &err) != SUBTX_OK || path[0] == '\0')
        return;
    if (bytes_start_with(input, bytes_of("DIR")))
        check_index(input, path);
    else if (bytes_start_with(input, bytes_of("REFT")))
        check_reftable(input, path);
    else
        check_rules(input, path, input.size % 2 ? IGNORE_CASE_FOLDED : IGNORE_CASE_EXACT);
}
