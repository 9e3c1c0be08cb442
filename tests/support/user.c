#include "tests/support/user.h"

#include "tests/support/test.h"

#include <fcntl.h>

enum {
    NOBODY = 65534,
};

void user_become(const struct fixture *fixture)
{
    if (geteuid() != 0)
        return;
    if (run_shell("chown -hR %d:%d '%s'", NOBODY, NOBODY, fixture->base) != 0 ||
        setegid(NOBODY) != 0 || seteuid(NOBODY) != 0 ||
        faccessat(AT_FDCWD, fixture->root, W_OK, AT_EACCESS) != 0) {
        print_message("no other user can work in %s\n", fixture->root);
        skip();
    }
}

int user_teardown(void **state)
{
    assert_system(seteuid(getuid()) == 0 && setegid(getgid()) == 0);
    return fixture_teardown(state);
}
