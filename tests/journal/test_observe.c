/* Looking at files that change hands meanwhile, and at their extended attributes. */
#include "journal/base/codec.h"
#include "journal/tree/attributes.h"
#include "journal/tree/observe.h"
#include "journal/tree/spellings.h"
#include "tests/journal/meddler.h"
#include "tests/support/test.h"
#include "tests/support/user.h"

#include <errno.h>
#include <sys/xattr.h>

#define AUTO_TREE AUTO(tree_close) struct tree

static void a_name_that_changes_hands_is_looked_at_again(void **state)
{
    (void)state;
    static const struct {
        const char *before, *call, *meanwhile;
        enum kind kind;
    } cases[] = {
        {"echo >a", "openat64", "rm a; mkfifo a", KIND_OPAQUE},
        {"echo >a", "openat64", "ln -sf b a", KIND_LINK},
        {"ln -s b a", "readlinkat", "rm a; echo >a", KIND_FILE},
    };
    struct subtx_error err;
    struct observation seen;
    AUTO_TREE tree = TREE_CLOSED;
    assert_ok(tree_open(&tree, ".", &err));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        remove_tree("a");
        assert_shell(cases[i].before);
        meddle((struct meddling){cases[i].call, "a", .command = cases[i].meanwhile});
        assert_ok(observe_path(&tree, "a", NULL, &seen, &err));
        meddle_end();
        assert_int_equal(seen.version.state.kind, cases[i].kind);
        assert_status(observation_check_replaceable(&seen, "a", &err),
                      cases[i].kind == KIND_OPAQUE ? SUBTX_INVALID : SUBTX_OK);
    }

    /* As under a lease that is never given up. */
    meddle((struct meddling){"openat64", "a", .times = MEDDLE_ALWAYS, .error = EAGAIN});
    assert_status(observe_path(&tree, "a", NULL, &seen, &err), SUBTX_IO);
    meddle_end();
}

static void only_a_file_that_can_be_opened_is_known_to_have_no_writer(void **state)
{
    (void)state;
    bool busy = false;
    write_file("folder/a", "");
    assert_int_equal(observe_writer(AT_FDCWD, "folder", &busy), 0);
    assert_int_equal(observe_writer(AT_FDCWD, "absent", &busy), -ENOENT);
    meddle((struct meddling){"openat64", .error = EACCES});
    assert_int_equal(observe_writer(AT_FDCWD, "folder/a", &busy), -EACCES);
    meddle_end();
    assert_false(busy);
}

static void a_remembered_listing_ends_with_its_folder_or_a_change_to_it(void **state)
{
    (void)state;
    assert_shell("mkdir a b; touch a/caf\u00e9; touch -d 2020-01-01 a b");
    AUTO_CLOSE int a = os_open_path("a");
    AUTO_CLOSE int b = os_open_path("b");
    AUTO(spellings_release) struct spellings spellings = {0};
    const char *found = NULL;
    assert_int_equal(spellings_find(&spellings, b, "cafe\u0301", &found), -ENOENT);
    meddle((struct meddling){"openat64", .error = EIO});
    assert_int_equal(spellings_find(&spellings, a, "cafe\u0301", &found), -EIO);
    meddle_end();
    assert_int_equal(spellings_find(&spellings, a, "cafe\u0301", &found), 0);
    assert_string_equal(found, "caf\u00e9");
    remove_tree("a/caf\u00e9");
    assert_int_equal(spellings_find(&spellings, a, "cafe\u0301", &found), -ENOENT);
}

static int open_with(const char *attribute)
{
    write_file("a", "");
    if (setxattr("a", attribute, "old", 3, 0) != 0) {
        print_message("%s cannot be set here\n", attribute);
        skip();
    }
    return open("a", O_RDONLY);
}

static struct buffer attribute_of(const char *name, const char *value)
{
    struct buffer attributes = {0};
    encode_text(&attributes, name);
    encode_text(&attributes, value);
    return attributes;
}

static bool has_attribute(int fd, const char *name)
{
    AUTO(buffer_release) struct buffer attributes = {0};
    assert_int_equal(attributes_read(fd, &attributes), 0);
    return memmem(buffer_text(&attributes), attributes.size, name, strlen(name)) != NULL;
}

static void an_attribute_that_goes_as_it_is_read_is_left_out(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = open_with("user.note");
    assert_true(has_attribute(fd, "user.note"));
    meddle((struct meddling){"fgetxattr", .times = MEDDLE_ALWAYS, .error = ENODATA});
    assert_false(has_attribute(fd, "user.note"));
    meddle_end();
}

static void what_the_file_system_derives_is_no_attribute_of_the_file(void **state)
{
    (void)state;
    write_file("a", "");
    /* xfs reads it as an access list, so it must be one: three entries, for mode 0644. */
    static const char list[] = "\0\0\0\3"
                               "\0\0\0\1\xff\xff\xff\xff\0\6\0\0"
                               "\0\0\0\4\xff\xff\xff\xff\0\4\0\0"
                               "\0\0\0\x20\xff\xff\xff\xff\0\4\0\0";
    if (setxattr("a", "trusted.SGI_ACL_FILE", list, sizeof list - 1, 0) != 0)
        skip();
    AUTO_CLOSE int fd = open("a", O_RDONLY);
    assert_false(has_attribute(fd, "trusted.SGI_ACL_FILE"));
}

static void a_security_label_is_set_only_if_it_differs(void **state)
{
    AUTO_CLOSE int fd = open_with("security.note");
    AUTO(buffer_release) struct buffer label = attribute_of("security.note", "new");
    AUTO(buffer_release) struct buffer other = attribute_of("security.note", "other");
    assert_int_equal(attributes_apply(fd, buffer_bytes(&label)), 0);
    user_become(*state);
    assert_int_equal(attributes_apply(fd, buffer_bytes(&label)), 0);
    assert_int_equal(attributes_apply(fd, buffer_bytes(&other)), -EPERM);
}

static void a_user_may_apply_no_security_attribute_but_selinuxs(void **state)
{
    write_file("a", "");
    user_become(*state);
    AUTO_CLOSE int fd = open("a", O_RDONLY);
    AUTO(buffer_release) struct buffer label = attribute_of("security.selinux", "label");
    AUTO(buffer_release) struct buffer rights = attribute_of("security.capability", "all");
    assert_true(attributes_may_apply(buffer_bytes(&label)));
    assert_false(attributes_may_apply(buffer_bytes(&rights)));
    assert_int_equal(attributes_apply(fd, (struct bytes){label.data, label.size - 1}), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_name_that_changes_hands_is_looked_at_again),
        fixture_test(only_a_file_that_can_be_opened_is_known_to_have_no_writer),
        fixture_test(a_remembered_listing_ends_with_its_folder_or_a_change_to_it),
        fixture_test(an_attribute_that_goes_as_it_is_read_is_left_out),
        fixture_test(what_the_file_system_derives_is_no_attribute_of_the_file),
        ordinary_user_test(a_security_label_is_set_only_if_it_differs),
        ordinary_user_test(a_user_may_apply_no_security_attribute_but_selinuxs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
