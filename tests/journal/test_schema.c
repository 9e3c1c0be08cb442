/* Records whose checksums are sound, but whose contents are not. */
#include "journal/base/codec.h"
#include "journal/store/schema.h"
#include "tests/support/test.h"

static bool header_survives(const struct header *header, const char *appended)
{
    AUTO(buffer_release) struct buffer record = {0};
    AUTO(arena_release) struct arena arena = {0};
    header_encode(&record, header);
    buffer_append_text(&record, appended);
    struct header decoded;
    return header_decode(buffer_bytes(&record), &arena, &decoded);
}

static bool step_survives(struct step step)
{
    AUTO(buffer_release) struct buffer record = {0};
    AUTO(arena_release) struct arena arena = {0};
    step_encode(&record, &step);
    return step_decode(buffer_bytes(&record), &(struct list){0}, &arena, &step);
}

static struct step step_of(const char *path, const char *destination, enum kind before,
                           enum kind after)
{
    return (struct step){.path = path,
                         .destination = destination,
                         .before.state.kind = before,
                         .after.state.kind = after};
}

static void a_header_cannot_name_a_temporary_elsewhere(void **state)
{
    (void)state;
    AUTO_FREE char *too_long = text_format("%0*d", SUBTX_ID_MAX + 1, 0);
    assert_true(header_survives(&(struct header){.id = too_long + 1, .nonce = "09af"}, ""));
    assert_false(header_survives(&(struct header){.id = too_long, .nonce = "09af"}, ""));
    assert_false(header_survives(&(struct header){.id = "job", .nonce = "/../x"}, ""));
    assert_false(header_survives(&(struct header){.id = "job", .phase = PHASE_WAITING + 1}, ""));
    assert_false(header_survives(&(struct header){.id = "job"}, "left over"));
}

static void a_step_cannot_leave_the_project(void **state)
{
    (void)state;
    AUTO_FREE char *too_long = text_format("%0*d", SUBTX_PATH_MAX + 1, 0);
    const char *const unsound[] = {"..", "../a", "a/../../b", "/a", "a//b", "a/", ".", too_long};
    assert_true(step_survives(step_of("...", ".a/..b", KIND_FILE, KIND_FILE)));
    assert_false(step_survives(step_of("", NULL, KIND_FILE, KIND_FILE)));
    for (size_t i = 0; i < COUNT_OF(unsound); i++) {
        assert_false(step_survives(step_of(unsound[i], NULL, KIND_FILE, KIND_FILE)));
        assert_false(step_survives(step_of("a", unsound[i], KIND_FILE, KIND_FILE)));
    }
}

static void a_step_is_something_that_one_call_could_do(void **state)
{
    (void)state;
    assert_true(step_survives(step_of("a", NULL, KIND_FILE, KIND_LINK)));
    assert_false(step_survives(step_of("a", NULL, KIND_ABSENT, KIND_ABSENT)));
    assert_false(step_survives(step_of("a", NULL, KIND_FILE, KIND_DIRECTORY)));
    assert_false(step_survives(step_of("a", NULL, KIND_OPAQUE, KIND_FILE)));
    assert_false(step_survives(step_of("a", "b", KIND_FILE, KIND_LINK)));
}

static void an_undo_takes_back_only_earlier_steps(void **state)
{
    (void)state;
    struct step step = step_of("a", NULL, KIND_FILE, KIND_FILE);
    void *itself = &step;
    step.undoes = (struct list){&itself, 1, 1};
    assert_false(step_survives(step));
}

static void a_number_has_at_most_64_bits(void **state)
{
    (void)state;
    struct decoder largest = {.rest = LITERAL("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")};
    assert_true(decode_number(&largest) == UINT64_MAX && decode_finished(&largest));
    struct decoder larger = {.rest = LITERAL("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02")};
    assert_true(decode_number(&larger) == 0 && larger.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_header_cannot_name_a_temporary_elsewhere),
        cmocka_unit_test(a_step_cannot_leave_the_project),
        cmocka_unit_test(a_step_is_something_that_one_call_could_do),
        cmocka_unit_test(an_undo_takes_back_only_earlier_steps),
        cmocka_unit_test(a_number_has_at_most_64_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
