/* Any event is refused with a reason, or names usable files; and a write is known for its own. */
#include "fuzz/support/fuzz.h"

#include "engine/hooks/intent.h"
#include "engine/hooks/translate.h"
#include "engine/hooks/words.h"
#include "journal/base/utf8.h"

#include <string.h>

enum {
    BLANKED_BYTES = 64,
};

static void check_target(const struct hook_target *target, struct bytes file)
{
    assert_in_range(strlen(target->path), 1, SUBTX_PATH_MAX);
    assert_true(utf8_is_valid(bytes_of(target->path)));
    struct tool_intent intent = intent_of(target, file);
    assert_int_equal(intent_compare(&intent, (struct bytes){0}) == LIKENESS_SAME,
                     target->effect == TARGET_REMOVES_FILE);
    if (target->effect != TARGET_WRITES || target->replacements.count != 1)
        return;
    AUTO(buffer_release) struct buffer written = {0};
    const struct replacement *whole = target->replacements.items[0];
    json_join_pieces(&written, bytes_of(whole->new_text));
    if (!*whole->old_text)
        assert_int_equal(
            intent_compare(&intent, (struct bytes){buffer_text(&written), written.size}),
            LIKENESS_SAME);
}

static void check_words(struct arena *arena, const char *text)
{
    const char *blanked = words_blank(&(struct redactor){0}, arena, text, BLANKED_BYTES);
    assert_true(utf8_is_valid(bytes_of(blanked)));
    assert_true(strlen(blanked) <= BLANKED_BYTES + strlen("..."));
    assert_null(strchr(words_headline(arena, blanked), '\n'));
}

/* A byte for the agent, a line of event, and then the contents of each file. */
void fuzz_one(struct bytes input)
{
    const struct hooked_agent *agent = &input_pick(&input, hooked_agents);
    struct bytes text = input_until(&input, '\n');
    AUTO(arena_release) struct arena arena = {0};
    AUTO_JSON cJSON *json = NULL;
    struct hook_event event;
    struct subtx_error err;
    enum subtx_status status = hook_translate(agent, text, &arena, &json, &event, &err);
    if (status != SUBTX_OK) {
        assert_int_equal(status, SUBTX_INVALID);
        assert_string_equal(err.code, "bad_event");
        return;
    }
    if (event.kind == HOOK_OTHER)
        return;
    assert_true(*event.session);
    check_words(&arena, event.prompt);
    check_words(&arena, event.call.text);
    for (size_t i = 0; i < event.call.targets.count; i++)
        check_target(event.call.targets.items[i], input);
}
