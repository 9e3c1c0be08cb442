#include "engine/verbs/common/verb.h"

int64_t arguments_wait_ms(const cJSON *arguments, int64_t most_ms)
{
    const cJSON *timeout = json_member(arguments, "timeout");
    if (cJSON_IsNumber(timeout) && timeout->valuedouble * 1000 < (double)most_ms)
        return (int64_t)(timeout->valuedouble * 1000);
    return most_ms;
}

const char *argument_copy(const struct call *call, const char *key, struct request *request)
{
    const char *text = argument_text(call, key);
    return text ? arena_text(&request->arena, text) : NULL;
}
