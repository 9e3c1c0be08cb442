#include "engine/cli/print.h"
#include "engine/request/patch_document.h"
#include "journal/interface/project.h"
#include "recover/display.h"

#include <errno.h>

static int print_part(void *context, struct bytes part)
{
    bool *printed = context;
    *printed |= part.size > 0;
    if (!isatty(STDOUT_FILENO)) {
        print_raw(STDOUT_FILENO, part);
        /* git passes over the remark in silence. */
        if (bytes_start_with(part, bytes_of(HISTORY_LEFT_OUT)))
            print_format(STDERR_FILENO, STYLE_WARNING, "%.*s", (int)part.size, part.data);
        return -print_output_error();
    }
    AUTO(buffer_release) struct buffer shown = {0};
    display_patch(&shown, part, (struct patch_look){.colour = display_has_colour(STDOUT_FILENO)});
    print_raw(STDOUT_FILENO, buffer_bytes(&shown));
    return shown.failed ? -ENOMEM : -print_output_error();
}

static enum subtx_status run(struct invocation *invocation, struct subtx_error *err)
{
    const char *id = invocation_argument(invocation, 0);
    if (!invocation->json) {
        bool printed = false;
        enum subtx_status status =
            patch_stream(&invocation->request, id, NULL, &(struct sink){print_part, &printed}, err);
        if (status == SUBTX_OK && !printed && isatty(STDOUT_FILENO))
            print_format(STDERR_FILENO, STYLE_DIM,
                         "The %s changed no file; `subtx log` lists the others.\n",
                         id ? "transaction" : "last transaction");
        /* As for every command, main() judges a failure of the output. */
        return print_output_error() ? SUBTX_OK : status;
    }
    AUTO(result_release) struct result document = {0};
    TRY(patch_document(&invocation->request, id, NULL, &document, err));
    print_json(&document.json);
    return SUBTX_OK;
}

const struct command command_diff = {
    .name = "diff",
    .group = GROUP_HISTORY,
    .order = 40,
    .synopsis = "[ID]",
    .summary = "show a transaction's work as a patch",
    .description = "Prints what a transaction did, whatever its outcome, as a patch that `git "
                   "apply` takes. On a terminal it is coloured, and control characters are "
                   "escaped.\n\nID may be a unique prefix. By default it is `last`, the "
                   "transaction that ended last.",
    .examples = {"subtx diff", "subtx diff 3f9c | git apply --stat"},
    .max_arguments = 1,
    .skips_config = true,
    .run = run,
};
