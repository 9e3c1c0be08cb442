/* The line in time that parts what was there before a command from what changed while it ran. */
#include "engine/workspace/common/file_time.h"
#include "journal/os/clock.h"
#include "journal/os/os.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

enum {
    ROUNDS = 25,
};

static int64_t changed_ns(const char *path)
{
    struct os_info info;
    assert_int_equal(os_stat(AT_FDCWD, path, &info), 0);
    return info.changed_ns;
}

/* Nobody reads these files' times before the change, as that alone would get them exact ones. */
static void a_change_is_dated_on_its_own_side_of_the_line(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = os_open_path(".");
    for (int i = 0; i < ROUNDS; i++) {
        write_file("before", "1");
        write_file("after", "1");
        struct project_view view = {fd, .layers.fd = fd, .kind = i ? VIEW_OVERLAY : VIEW_MIRROR,
                                    .since_ns = clock_file_ns() + 1};
        file_time_reach(&view);
        assert_system(truncate("after", 0) == 0);
        assert_true(changed_ns("before") < view.since_ns);
        assert_true(changed_ns("after") >= view.since_ns);
        assert_system(unlink("before") == 0 && unlink("after") == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_change_is_dated_on_its_own_side_of_the_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
