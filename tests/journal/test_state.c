#include "journal/model/state.h"
#include "tests/support/test.h"

static void any_metadata_makes_a_state_differ(void **state)
{
    (void)state;
    const struct state plain = {.kind = KIND_FILE};
    const struct state others[] = {
        {.kind = KIND_FILE, .mode = 1},
        {.kind = KIND_FILE, .owner = 1},
        {.kind = KIND_FILE, .group = 1},
        {.kind = KIND_FILE, .attributes = {{1}}},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_true(state_same_content(&plain, &others[i]) && !state_equal(&plain, &others[i]));
}

static void a_reused_inode_number_is_told_by_handle_or_else_by_birth(void **state)
{
    (void)state;
    static const struct {
        struct identity a, b; /* inode, handle, birth, provisional */
        bool equal;
    } cases[] = {
        {{0, 0, 0, false}, {0, 0, 0, false}, false}, {{1, 5, 7, false}, {2, 5, 7, false}, false},
        {{1, 5, 7, false}, {1, 6, 7, false}, false}, {{1, 5, 7, false}, {1, 5, 8, false}, true},
        {{1, 5, 7, false}, {1, 0, 8, false}, false}, {{1, 5, 7, false}, {1, 0, 7, false}, true},
        {{1, 0, 7, false}, {1, 0, 0, false}, true},  {{1, 0, 7, true}, {1, 0, 8, true}, true},
        {{1, 0, 7, true}, {1, 0, 8, false}, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(identity_equal(&cases[i].a, &cases[i].b), cases[i].equal);
        assert_int_equal(identity_equal(&cases[i].b, &cases[i].a), cases[i].equal);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_metadata_makes_a_state_differ),
        cmocka_unit_test(a_reused_inode_number_is_told_by_handle_or_else_by_birth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
