#include "engine/agent/give_up.h"

#include "engine/json/json.h"

#include <string.h>

static const struct subtx_tool tool = {
    .name = "give_up",
    .description = "End the task as not done, and have all your changes taken back. Call it "
                   "whenever you cannot finish: a reply without tool calls counts as success, "
                   "whatever it says.",
    .schema = "{\"type\":\"object\",\"properties\":{\"reason\":{\"type\":\"string\","
              "\"description\":\"What stopped you, and what your parent could do about it\"}},"
              "\"required\":[\"reason\"]}",
};

bool give_up_offer(struct subtx_tools *tools, struct arena *arena)
{
    struct list all = {0};
    for (size_t i = 0; i < tools->count; i++) {
        if (strcmp(tools->items[i]->name, tool.name) == 0)
            return false;
        list_add(&all, arena, tools->items[i]);
    }
    if (all.count == 0 || !list_add(&all, arena, &tool))
        return false;
    *tools = (struct subtx_tools){(const struct subtx_tool *const *)all.items, all.count};
    return true;
}

bool give_up_is_called(const struct subtx_call *call)
{
    return strcmp(call->name, tool.name) == 0;
}

void give_up_append_reason(const struct subtx_call *call, struct buffer *reason)
{
    AUTO_JSON cJSON *arguments = NULL;
    struct subtx_error ignored;
    if (json_parse(bytes_of(call->arguments), &arguments, &ignored) == SUBTX_OK &&
        json_string(arguments, "reason"))
        buffer_append_text(reason, json_string(arguments, "reason"));
}
