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

enum subtx_status verb_prepare(const struct verb *verb, const struct call *call,
                               struct request *request, struct subtx_error *err)
{
    TRY(verb->prepare(call, request, err));
    return request->arena.failed ? error_memory(err) : SUBTX_OK;
}
