#include "engine/cli/describe/man.h"
#include "engine/verbs/common/terminal.h"

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    (void)call;
    (void)result;
    AUTO(buffer_release) struct buffer page = {0};
    man_write(&page);
    if (page.failed)
        return error_memory(err);
    print_raw(STDOUT_FILENO, buffer_bytes(&page));
    return SUBTX_OK;
}

const struct verb verb_man_page = {
    .name = "man-page",
    .group = GROUP_HIDDEN,
    .synopsis = "",
    .summary = "print the man page in roff, for the build to install",
    .skips_config = true,
    .handle = handle,
};
