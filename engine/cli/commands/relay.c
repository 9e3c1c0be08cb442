#include "engine/vendor/bridge.h"
#include "engine/verbs/common/parameters.h"

static const struct flag parameters[] = {
    {ARGUMENT("socket", TEXT, REQUIRED)},
    {0},
};

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    (void)result;
    return bridge_relay(argument_text(call, "socket"), err);
}

const struct verb verb_relay = {
    .name = "relay",
    .group = GROUP_HIDDEN,
    .synopsis = "SOCKET",
    .summary = "join another vendor's program to the subtx process whose child it is",
    .parameters = parameters,
    .skips_config = true,
    .handle = handle,
};
