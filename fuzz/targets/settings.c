/*
 * Agents' settings: whatever text the editors accept, setting up keeps its bytes in order, a second
 * time changes nothing, and removing gives the text back, also after the program has moved.
 */
#include "fuzz/support/fuzz.h"

#include "engine/setup/entries.h"

static enum subtx_status revise(struct buffer *text, const struct wanted *wanted, bool removes,
                                struct receipt *receipt)
{
    struct subtx_error err;
    struct dotfile file = {.exists = true, .contents = buffer_bytes(text)};
    struct revision revision = {"claude", wanted, &file, "file", removes, .receipt = receipt};
    enum subtx_status status = entries_revise(&revision, &err);
    buffer_release(text);
    *text = revision.text;
    return status;
}

static void check_kept_in_order(struct bytes old, struct bytes new)
{
    size_t found = 0;
    for (size_t i = 0; i < new.size &&found < old.size; i++)
        found += new.data[i] == old.data[found];
    assert_int_equal(found, old.size);
}

static void check(struct bytes input, const struct wanted *first, const struct wanted *moved)
{
    AUTO(arena_release) struct arena arena = {0};
    struct receipt receipt = {&arena, .file.contents = bytes_of("")};
    AUTO(buffer_release) struct buffer text = {0};
    buffer_append(&text, input.data, input.size);
    enum subtx_status status = revise(&text, first, false, &receipt);
    if (status == SUBTX_INVALID)
        return;
    assert_int_equal(status, SUBTX_OK);
    check_kept_in_order(input, buffer_bytes(&text));

    struct bytes once = {arena_buffer(&arena, &text), text.size};
    assert_int_equal(revise(&text, first, false, &receipt), SUBTX_OK);
    assert_bytes(buffer_bytes(&text), once);
    assert_int_equal(revise(&text, moved, false, &receipt), SUBTX_OK);
    assert_int_equal(revise(&text, first, true, &receipt), SUBTX_OK);
    assert_bytes(buffer_bytes(&text), input);
}

/* Hooks for the events A and B. The whole serves as a server too. */
static cJSON *values_for(const char *command)
{
    cJSON *values = cJSON_CreateObject();
    cJSON *hooks = json_add_object(values, "events");
    for (const char *const *event = (const char *const[]){"A", "B", NULL}; *event; event++) {
        cJSON *handlers = json_add_array(json_add_object(hooks, *event), "hooks");
        json_add_string(json_add_object(handlers, NULL), "command", command);
    }
    return values;
}

void fuzz_one(struct bytes input)
{
    AUTO_JSON cJSON *here = values_for("/here/subtx hook claude");
    AUTO_JSON cJSON *there = values_for("/there/subtx hook claude");
    struct wanted first = {.hooks = json_member(here, "events"),
                           .servers_key = "mcp",
                           .server = here,
                           .schema = "address"};
    struct wanted moved = {
        .hooks = json_member(there, "events"), .servers_key = "mcp", .server = there};
    check(input, &first, &moved);

    first = (struct wanted){.form = FORM_TOML, .text = "[mcp_servers.subtx]\ncommand = \"here\""};
    moved = (struct wanted){.form = FORM_TOML, .text = "[mcp_servers.subtx]\ncommand = \"there\""};
    check(input, &first, &moved);
}
