#include "tests/crash/rig/scenario.h"

#include "tests/crash/rig/script.h"
#include "tests/support/test.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define MIXED "write a new, delete b, write n/m new, link l d, move d/x y"
#define TANGLED "write d/x new; move d e; write e/z new; move a t; move b a; move t b"
#define HELD "write a new, write b new; append a theirs; die"

const struct scenario scenarios[] = {
    {.name = "commit", .acts = {MIXED "; commit"}},
    {.name = "rollback", .acts = {MIXED "; rollback"}},
    {.name = "moves", .acts = {TANGLED "; rollback"}},
    {.name = "rewrites", .acts = {"write a one; write a two; delete a; write a three; rollback"}},
    {.name = "kinds", .acts = {"delete d; write d new; delete a; write a/x new; rollback"}},
    {.name = "folder mode", .acts = {"chmod d 700; commit", "chmod d 711; rollback"}},
    {.name = "nesting",
     .acts = {"write a one; nest; write a two, delete b; retract; nest; move a c; absorb; commit"}},
    {.name = "nested rollback",
     .acts = {"write a one; nest; move a c; write c two; retract; write a three; rollback"}},
    {.name = "undo", .prelude = {MIXED "; commit"}, .acts = {"undo; commit"}},
    {.name = "redo", .prelude = {TANGLED "; rollback"}, .acts = {"redo; commit"}},
    {.name = "merging undo",
     .prelude = {"write a new; commit", "append a theirs"},
     .acts = {"undo; commit"}},
    {.name = "series", .acts = {"write a one; commit", "delete a; rollback", "undo; commit"}},
    {.name = "recovery", .prelude = {MIXED "; delete d; die"}, .acts = {"recover"}},
    {.name = "adoption", .prelude = {MIXED "; die"}, .acts = {"adopt p0"}},
    {.name = "answer keep", .prelude = {HELD}, .acts = {"recover keep"}},
    {.name = "answer restore", .prelude = {HELD}, .acts = {"recover restore"}},
    {.name = "answer merge", .prelude = {HELD}, .acts = {"recover merge"}},
    {.name = "new store", .acts = {"write a new; commit"}, .without_store = true},
    {.name = "large files", .acts = {"large a one; commit", "large a two; rollback"}, .slow = true},
    {.name = "pruning",
     .prelude = {"large c one; commit"},
     .acts = {"delete c; commit", "write a new; commit", "prune"},
     .prunes = true,
     .slow = true},
    {.name = "draft", .acts = {"draft; write b one; " MIXED "; commit"}},
    {.name = "draft of moves", .acts = {"draft; " TANGLED "; commit checked"}},
    {.name = "nested draft",
     .acts = {"draft; write a one; nest; write a two, delete d; retract; write d/x new; rollback"}},
    {.name = "drafted undo",
     .prelude = {"write a new, delete d; commit"},
     .acts = {"draft; undo; commit"}},
    {.name = "merging draft",
     .prelude = {"draft t0; write a new, delete d; append a theirs; die"},
     .acts = {"resume; commit"}},
    {.name = "partial accept",
     .prelude = {"draft; write a new, delete b, write n/m new, move d e, write e/x new; wait"},
     .acts = {"part p0; commit checked"},
     .divides = true},
    {.name = "large draft", .acts = {"draft; large c one; large c two; commit"}, .slow = true},
};

const size_t scenario_count = COUNT_OF(scenarios);

const struct scenario *scenario_named(const char *name)
{
    for (size_t i = 0; i < scenario_count; i++)
        if (strcmp(scenarios[i].name, name) == 0)
            return &scenarios[i];
    fail_test("there is no scenario \"%s\"", name);
}

static void make_file(const char *path, mode_t mode)
{
    AUTO(buffer_release) struct buffer content = {0};
    script_content(&content, path);
    write_bytes(path, buffer_bytes(&content));
    assert_system(chmod(path, mode) == 0);
}

void scenario_make_project(void)
{
    make_file("a", 0640);
    make_file("b", 0755);
    make_file("d/x", 0644);
    make_link("l", "a");
    assert_system(chmod("d", 0750) == 0);
    assert_system(setxattr("a", "user.tag", "kept", 4, 0) == 0 || errno == ENOTSUP);
    assert_system(chown("b", 1, 1) == 0 || errno == EPERM || errno == EINVAL);
}
