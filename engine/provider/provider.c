/* provider.c: from PROTOCOL/NAME to a provider. */
#include "engine/provider/remote.h"
#include "engine/provider/script.h"

#include <string.h>

enum subtx_status subtx_provider_open(const struct subtx_provider_options *options,
                                      struct subtx_provider **provider, struct subtx_error *err)
{
    static const char form[] = "PROTOCOL/NAME, where PROTOCOL is openai (for any compatible server "
                               "too), openai-responses, anthropic or script";
    struct subtx_provider_options own;
    TRY(options_copy(options, &own, sizeof own, err));
    if (!own.model || !*own.model)
        return error_set(err, SUBTX_INVALID, "no_model",
                         "no model is named; set --model or SUBTX_MODEL to %s", form);

    struct bytes prefix = {own.model, strcspn(own.model, "/")};
    const char *name = own.model[prefix.size] ? own.model + prefix.size + 1 : "";
    const struct protocol *protocol = remote_find_protocol(prefix);
    if (*name && protocol)
        return remote_open(protocol, name, &own, provider, err);
    if (*name && bytes_equal(prefix, bytes_of("script")))
        return script_open(name, provider, err);
    return error_set(err, SUBTX_INVALID, "invalid_model", "the model \"%.200s\" is not %s",
                     own.model, form);
}
