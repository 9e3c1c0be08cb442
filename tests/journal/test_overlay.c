/* Moving folders on overlayfs, as in a container, where those of the image cannot be renamed. */
#include "tests/support/namespace.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>

static bool may_mount;

/* What the project holds so far becomes the lower layer. */
static void mount_overlay(const struct fixture *fixture)
{
    assert_system(chdir(fixture->base) == 0 && rename("project", "lower") == 0);
    make_folder("project");
    make_folder("upper");
    make_folder("work");
    if (!may_mount || mount("overlay", "project", "overlay", 0,
                            "lowerdir=lower,upperdir=upper,workdir=work,userxattr") != 0) {
        print_message("overlayfs cannot be mounted here\n");
        skip();
    }
    assert_system(chdir("project") == 0);
}

static int unmount(void **state)
{
    const struct fixture *fixture = *state;
    (void)umount2(fixture->root, MNT_DETACH);
    return fixture_teardown(state);
}

static void make_folder_of_the_image(void)
{
    write_file("d/a", "a");
    write_file("d/deep/b", "b");
    make_link("d/link", "a");
    make_folder("d/empty");
    assert_system(chmod("d/deep", 0750) == 0);
    (void)setxattr("d/deep", "user.note", "kept", 4, 0);
}

static void a_folder_of_the_image_moves_whole_and_back(void **state)
{
    make_folder_of_the_image();
    mount_overlay(*state);
    AUTO(snapshot_release) struct snapshot folder = snapshot_take("d");
    AUTO(snapshot_release) struct snapshot project = snapshot_take(".");
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    {
        AUTO_TRANSACTION abandoned = project_begin(journal, ".");
        project_do(abandoned, "move d e");
        assert_tree("e", &folder);
    }
    assert_tree(".", &project);

    project_commit(journal, "job", "move d new/e; move new/e f");
    assert_absent("d");
    assert_tree("f", &folder);
    assert_ok(project_undo(journal, "job", &err));
    assert_tree(".", &project);
}

static void a_folder_that_cannot_move_piece_by_piece_stays_whole(void **state)
{
    make_folder_of_the_image();
    assert_system(mkfifo("d/deep/pipe", 0600) == 0);
    mount_overlay(*state);
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    assert_error(project_try(transaction, "move d e", &err), SUBTX_INVALID, "special_file");
    assert_ok(subtx_transaction_commit(transaction, &err));
    assert_tree(".", &before);
}

#define overlay_test(test) cmocka_unit_test_setup_teardown(test, fixture_setup, unmount)

int main(void)
{
    const struct CMUnitTest tests[] = {
        overlay_test(a_folder_of_the_image_moves_whole_and_back),
        overlay_test(a_folder_that_cannot_move_piece_by_piece_stays_whole),
    };
    may_mount = namespace_enter();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
