#include "engine/cli/print.h"
#include "engine/runs/runs.h"

struct stop_flags {
    bool all;
};

static const struct flag flags[] = {
    {FLAG("all", FLAG_SWITCH, struct stop_flags, all, NULL, "stop every run of the project")},
    {0},
};

static enum subtx_status print_stopped(struct invocation *invocation, const char *id,
                                       const struct result *document, struct subtx_error *err)
{
    AUTO_JSON cJSON *stopped = NULL;
    TRY(json_parse(buffer_bytes(&document->json), &stopped, err));
    print_format(STDOUT_FILENO, STYLE_BOLD, "%s: %s\n", id, json_string(stopped, "status"));
    if (!json_member(stopped, "outcome"))
        return SUBTX_OK;
    bool reached = false;
    AUTO(result_release) struct result result = {0};
    TRY(runs_wait(&invocation->request, id, RUN_ENDED, 0, &reached, &result, err));
    print_result(invocation, &result);
    return SUBTX_OK;
}

static enum subtx_status finish(struct invocation *invocation, const char *id, struct buffer *json,
                                bool *unrecovered, struct subtx_error *err)
{
    AUTO(result_release) struct result document = {0};
    bool reached = false;
    TRY(runs_wait_stopped(&invocation->request, id, INT64_MAX, &reached, &document, err));
    *unrecovered |= document.exit_status == EXIT_UNRECOVERED;
    json_put_raw(json, NULL, buffer_bytes(&document.json));
    return invocation->json ? SUBTX_OK : print_stopped(invocation, id, &document, err);
}

static enum subtx_status run(struct invocation *invocation, struct subtx_error *err)
{
    const struct stop_flags *given = invocation->flags;
    const char *id = invocation_argument(invocation, 0);
    if (given->all == (id != NULL))
        return error_set(err, SUBTX_INVALID, "usage", "give an id or --all; see `subtx ps`");
    struct request *project = &invocation->request;
    struct list ids = {0};
    TRY(id ? runs_identify(project, id, &project->arena, &id, err)
           : runs_list_unended(project, &project->arena, &ids, err));
    if (id && !list_add(&ids, &project->arena, id))
        return error_memory(err);
    /* All are asked first, so that they roll back side by side. */
    for (size_t i = 0; i < ids.count; i++)
        if (runs_stop(project, ids.items[i], err) != SUBTX_OK && err->status != SUBTX_NOT_FOUND)
            return err->status;

    AUTO(buffer_release) struct buffer json = {0};
    bool unrecovered = false;
    if (given->all)
        json_open_array(&json, NULL);
    for (size_t i = 0; i < ids.count; i++)
        TRY(finish(invocation, ids.items[i], &json, &unrecovered, err));
    if (given->all)
        json_close_array(&json);
    if (invocation->json)
        print_json(&json);
    else if (ids.count == 0)
        print_text(STDOUT_FILENO, STYLE_PLAIN, "No background run is going in this project.\n");
    invocation->exit_status = unrecovered ? EXIT_UNRECOVERED : EXIT_DONE;
    invocation->has_outcome = true;
    return SUBTX_OK;
}

const struct command command_stop = {
    .name = "stop",
    .group = GROUP_BACKGROUND,
    .order = 50,
    .synopsis = "ID|--all",
    .summary = "stop a background run, and roll back its unfinished work",
    .description =
        "Cancels the run, and returns once its rollback is done. What it had already committed "
        "stays; `subtx undo` takes that back. The exit status is 0, or 3 if paths are unrecovered.",
    .examples = {"subtx stop 3f9a", "subtx stop --all"},
    .flags = flags,
    .flags_size = sizeof(struct stop_flags),
    .max_arguments = 1,
    .skips_config = true,
    .run = run,
};
