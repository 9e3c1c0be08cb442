#include "tests/support/baseline.h"

#include "tests/support/project.h"
#include "tests/support/test.h"

const struct baseline_limits usual_limits = {BASELINE_ENTRY_LIMIT, BASELINE_STORED_LIMIT_BYTES,
                                             BASELINE_FILE_LIMIT_BYTES,
                                             BASELINE_IGNORED_LIMIT_BYTES};

struct found found_by_update(struct baseline_limits limits, enum adoption adoption)
{
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO(recording_close_pointer) struct recording *recording = NULL;
    assert_ok(recording_open(journal, 10000, &recording, &err));
    AUTO(baseline_close_pointer) struct baseline *baseline = NULL;
    assert_ok(baseline_update_within(journal, recording, limits, &baseline, &err));
    struct found found = {.is_new = baseline_is_new(baseline)};
    const struct list *changes = baseline_changes(baseline);
    for (size_t i = 0; i < changes->count; i++) {
        const struct baseline_change *change = changes->items[i];
        struct found_change *copy = arena_alloc(&found.arena, sizeof *copy);
        assert_true(list_add(&found.changes, &found.arena, copy));
        assert_ok(baseline_import(baseline, change, &copy->imported, &copy->gap, &err));
        copy->change = *change;
        copy->change.path = copy->imported.path = arena_text(&found.arena, change->path);
        copy->gap = copy->gap ? arena_text(&found.arena, copy->gap) : NULL;
    }
    if (adoption == ADOPTED)
        assert_ok(recording_save(recording, &err));
    return found;
}

void found_release(struct found *found)
{
    arena_release(&found->arena);
}

void assert_found(const struct found *found, const char *expected)
{
    AUTO(buffer_release) struct buffer words = {0};
    for (size_t i = 0; i < found->changes.count; i++) {
        const struct found_change *one = found->changes.items[i];
        const char *sign = one->change.before == KIND_ABSENT  ? "+"
                           : one->change.after == KIND_ABSENT ? "-"
                                                              : "~";
        buffer_printf(&words, "%s%s%s%s", i ? " " : "", sign, one->change.path,
                      one->gap ? "?" : "");
    }
    assert_string_equal(buffer_text(&words), expected);
}

void assert_changes_within(struct baseline_limits limits, const char *expected)
{
    AUTO(found_release) struct found found = found_by_update(limits, ADOPTED);
    assert_found(&found, expected);
}

void assert_changes(const char *expected)
{
    assert_changes_within(usual_limits, expected);
}

const struct found_change *change_at(const struct found *found, const char *path)
{
    for (size_t i = 0; i < found->changes.count; i++) {
        const struct found_change *one = found->changes.items[i];
        if (strcmp(one->change.path, path) == 0)
            return one;
    }
    fail_test("%s did not change", path);
}

void assert_old(const struct found *found, const char *path, struct bytes content)
{
    const struct found_change *one = change_at(found, path);
    if (one->gap)
        fail_test("%s", one->gap);
    struct hash hash = hash_of(content);
    assert_true(hash_equal(&one->imported.before.state.content, &hash));
}

void assert_gap(struct baseline_limits limits, const char *path, const char *cause)
{
    AUTO(found_release) struct found found = found_by_update(limits, ADOPTED);
    assert_non_null(change_at(&found, path)->gap);
    assert_contains(change_at(&found, path)->gap, cause);
}
