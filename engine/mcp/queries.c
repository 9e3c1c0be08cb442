#include "engine/mcp/queries.h"

#include "engine/board/board.h"
#include "engine/json/paths.h"
#include "engine/mcp/translate.h"
#include "engine/request/overview.h"
#include "engine/request/patch_document.h"
#include "engine/runs/runs.h"
#include "engine/text/locate.h"
#include "engine/text/name.h"
#include "engine/text/utf8.h"
#include "engine/verbs/common/withheld.h"
#include "journal/interface/project.h"
#include "journal/os/clock.h"

#include <string.h>

enum {
    /* One client cuts a result at about 12 kB. */
    PAGE_BYTES = 10000,
    PAGE_LIMIT_BYTES = 256 << 10,
    LOG_ENTRIES = 10,
    ENDED_RUNS_LISTED = 10,
    UTF8_LONGEST = 4,
};

struct query {
    const struct jobs *jobs;
    const struct request *project;
    const cJSON *arguments;
    const char *id;
    const char *session;
    struct arena arena;
    struct result result;
    enum query_verdict verdict;
};

static void query_release(struct query *query)
{
    arena_release(&query->arena);
    result_release(&query->result);
}

static uint64_t page_offset(const struct query *query)
{
    return (uint64_t)json_integer(query->arguments, "offset", 0);
}

static size_t page_size(const struct query *query)
{
    int64_t size = json_integer(query->arguments, "limit", PAGE_BYTES);
    return size < UTF8_LONGEST ? UTF8_LONGEST
                               : (size_t)(size < PAGE_LIMIT_BYTES ? size : PAGE_LIMIT_BYTES);
}

/* History */

static enum subtx_status show_status(struct query *query, struct subtx_error *err)
{
    return overview_status(query->project, &query->result, err);
}

static enum subtx_status show_log(struct query *query, struct subtx_error *err)
{
    AUTO(result_release) struct result log = {0};
    uint64_t limit = (uint64_t)json_integer(query->arguments, "limit", LOG_ENTRIES);
    TRY(overview_log(query->project, limit, &log, err));
    struct buffer *out = &query->result.json;
    json_open_object(out, NULL);
    json_put_raw(out, "transactions", buffer_bytes(&log.json));
    json_close_object(out);
    return SUBTX_OK;
}

/* The result of any transaction, as history has it. */
static enum subtx_status find_result(const struct query *query, struct subtx_report **report,
                                     struct buffer *document, struct subtx_error *err)
{
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(overview_open_journal(query->project, &journal, err));
    if (!journal)
        return error_set(err, SUBTX_NOT_FOUND, "not_found", "no work has been done in %s yet",
                         query->project->root);
    TRY(subtx_history_find(journal, query->id, report, err));
    if (document)
        result_put_json(document, NULL, *report, subtx_journal_store(journal));
    return SUBTX_OK;
}

/* Keeps only a part of what streams by. */
struct window {
    uint64_t start;
    size_t size;
    uint64_t seen;
    struct buffer *text;
};

static int take_into_window(void *context, struct bytes chunk)
{
    struct window *window = context;
    uint64_t skipped = window->start > window->seen ? window->start - window->seen : 0;
    window->seen += chunk.size;
    if (skipped < chunk.size) {
        size_t left = chunk.size - (size_t)skipped;
        size_t room = window->size - window->text->size;
        buffer_append(window->text, chunk.data + skipped, left < room ? left : room);
    }
    return 0;
}

static enum subtx_status show_diff(struct query *query, struct subtx_error *err)
{
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    TRY(find_result(query, &report, NULL, err));
    AUTO(buffer_release) struct buffer text = {0};
    size_t size = page_size(query);
    struct window window = {page_offset(query), size + UTF8_LONGEST, .text = &text};
    TRY(patch_stream_for_model(query->project, report->id,
                               &(struct sink){take_into_window, &window}, err));
    if (text.failed)
        return error_memory(err);
    struct bytes page = buffer_bytes(&text);
    if (page.size > size) {
        const char *line_end = memrchr(page.data, '\n', size);
        page = utf8_cut(page, line_end ? (size_t)(line_end - page.data) + 1 : size);
    }

    struct buffer *out = &query->result.json;
    json_open_object(out, NULL);
    json_put_string(out, "id", report->id);
    json_put_string(out, "outcome", outcome_name(report->outcome));
    json_put_integer(out, "size", (int64_t)window.seen);
    if (page.size == text.size)
        json_put_null(out, "next_offset");
    else
        json_put_integer(out, "next_offset", (int64_t)(window.start + page.size));
    patch_put_json(out, page);
    json_close_object(out);
    return SUBTX_OK;
}

static enum subtx_status recover(struct query *query, struct subtx_error *err)
{
    const struct request *project = query->project;
    struct arena *arena = &query->arena;
    struct list paths = {0};
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_member(query->arguments, "paths")) {
        const char *given = name_parse(arena, item->valuestring);
        AUTO_FREE char *path = NULL;
        if (given)
            TRY(path_from_folder(project->root, project->root, given, &path, err));
        if (!path || !list_add(&paths, arena, arena_text(arena, *path ? path : ".")))
            return error_memory(err);
    }
    struct subtx_recover_options options = {
        .size = sizeof options,
        .choice = choice_named(json_string(query->arguments, "choice")),
        .paths = list_view(&paths),
        .ceiling = project->ceiling,
        .flags = project->dry_run || argument_is_true(query->arguments, "dry_run")
                     ? SUBTX_RECOVER_DRY_RUN
                     : 0,
    };
    return overview_recover(project, &options, &query->result, err);
}

/* The board */

/* Makes a task, or with an id changes one. */
static enum subtx_status write_task(struct query *query, struct subtx_error *err)
{
    AUTO_JSON cJSON *fields = cJSON_Duplicate(query->arguments, true);
    if (!fields)
        return error_memory(err);
    cJSON_DeleteItemFromObjectCaseSensitive(fields, "id");
    cJSON_DeleteItemFromObjectCaseSensitive(fields, "session");
    if (!query->id)
        return board_create(query->project, query->session, fields, &query->result, err);
    return board_update(query->project, query->session, query->id, fields, &query->result, err);
}

static enum subtx_status get_task(struct query *query, struct subtx_error *err)
{
    if (board_is_id(query->id))
        return board_get(query->project, query->session, query->id, &query->result, err);
    return runs_get(query->project, query->id, &query->result, err);
}

static bool is_live(const cJSON *run)
{
    return json_string_is(run, "status", "pending") || json_string_is(run, "status", "running");
}

static enum subtx_status list_tasks(struct query *query, struct subtx_error *err)
{
    AUTO(result_release) struct result tasks = {0};
    AUTO(result_release) struct result runs = {0};
    AUTO_JSON cJSON *parsed = NULL;
    TRY(board_list(query->project, query->session, &tasks, err));
    TRY(runs_list(query->project, &runs, err));
    TRY(json_parse_pieces(buffer_bytes(&runs.json), &parsed, err));

    struct buffer *out = &query->result.json;
    json_open_object(out, NULL);
    json_put_raw(out, "tasks", buffer_bytes(&tasks.json));
    json_open_array(out, "runs");
    size_t ended = 0;
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, parsed)
        if (is_live(run) || ended++ < ENDED_RUNS_LISTED)
            json_put_value(out, NULL, run);
    json_close_array(out);
    json_close_object(out);
    return SUBTX_OK;
}

/* Runs */

/* From here on the id is whole, so that it names the same run throughout. */
static enum subtx_status identify(struct query *query, struct subtx_error *err)
{
    return runs_identify(query->project, query->id, &query->arena, &query->id, err);
}

static int64_t deadline_ms(const struct query *query)
{
    return clock_monotonic_ms() + call_wait_ms(query->jobs->settings, query->arguments);
}

static void conclude_wait(struct query *query, bool reached)
{
    if (reached) {
        query->verdict = query->result.exit_status == EXIT_DONE ? QUERY_RUN_DONE : QUERY_RUN_FAILED;
    } else {
        answer_put_running(&query->result.json, query->id);
    }
}

static enum subtx_status wait_for_run(struct query *query, struct subtx_error *err)
{
    bool reached = false;
    TRY(runs_wait(query->project, query->id, RUN_AT_REST, deadline_ms(query), &reached,
                  &query->result, err));
    conclude_wait(query, reached);
    return SUBTX_OK;
}

static enum subtx_status wait_for_task(struct query *query, struct subtx_error *err)
{
    enum subtx_status status = identify(query, err);
    if (status == SUBTX_OK)
        return wait_for_run(query, err);
    /* A slow `apply` or `commit` is no run, but its call was answered with an id all the same. */
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    struct subtx_error unused;
    if (status != SUBTX_NOT_FOUND || board_is_id(query->id) ||
        find_result(query, &report, &query->result.json, &unused) != SUBTX_OK ||
        report->outcome == SUBTX_OUTCOME_OPEN)
        return status;
    bool stands = result_exit_status(report->outcome, report->reason) == EXIT_DONE;
    query->verdict = stands ? QUERY_DONE : QUERY_FAILED;
    return SUBTX_OK;
}

static enum subtx_status stop_task(struct query *query, struct subtx_error *err)
{
    if (board_is_id(query->id))
        return board_stop(query->project, query->session, query->id, &query->result, err);
    TRY(identify(query, err));
    TRY(runs_stop(query->project, query->id, err));
    bool reached = false;
    TRY(runs_wait_stopped(query->project, query->id, deadline_ms(query), &reached, &query->result,
                          err));
    conclude_wait(query, reached);
    return SUBTX_OK;
}

static enum subtx_status show_output(struct query *query, struct subtx_error *err)
{
    AUTO(run_output_release) struct run_output output = {0};
    TRY(identify(query, err));
    TRY(runs_output(query->project, query->id, page_offset(query), page_size(query), &output, err));
    bool fenced = false;
    TRY(run_was_fenced(query->project, query->id, &fenced, err));
    if (!fenced && output.size > 0) {
        buffer_resize(&output.text, 0);
        buffer_append_text(&output.text, WITHHELD_NOTICE);
        output.complete = true;
    }
    run_output_put_json(&query->result.json, query->id, &output);
    return SUBTX_OK;
}

/* A run that was started elsewhere may be allowed more, and a message would put that to use. */
static enum subtx_status check_may_steer(struct query *query, struct subtx_error *err)
{
    enum subtx_status status = identify(query, err);
    if (status != SUBTX_OK)
        return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
    AUTO(result_release) struct result run = {0};
    AUTO_JSON cJSON *parsed = NULL;
    TRY(runs_get(query->project, query->id, &run, err));
    TRY(json_parse_pieces(buffer_bytes(&run.json), &parsed, err));
    if (!is_live(parsed) || jobs_role(query->jobs, query->id) != JOB_NONE)
        return SUBTX_OK;
    return error_set(err, SUBTX_DENIED, "out_of_scope",
                     "run %s was not started by this server, whose flags do not bind it; the "
                     "user can reach it with `subtx send`",
                     query->id);
}

static enum subtx_status send_message(struct query *query, struct subtx_error *err)
{
    const struct request *flags = query->project;
    if (query->jobs->settings->narrowed || flags->dry_run || flags->verify.count > 0)
        TRY(check_may_steer(query, err));
    TRY(runs_send(query->project, query->id, json_string(query->arguments, "message"),
                  &query->result, err));
    query->verdict = query->result.exit_status == EXIT_DONE ? QUERY_DONE : QUERY_FAILED;
    return SUBTX_OK;
}

static bool shows_results(enum mcp_tool_kind kind)
{
    return kind == MCP_LOG || kind == MCP_TASK_GET || kind == MCP_TASK_LIST ||
           kind == MCP_TASK_STOP || kind == MCP_TASK_WAIT;
}

enum query_verdict query_run(const struct jobs *jobs, const struct mcp_tool *tool,
                             const cJSON *arguments, struct buffer *document)
{
    static enum subtx_status (*const handlers[])(struct query *, struct subtx_error *) = {
        [MCP_STATUS] = show_status,      [MCP_LOG] = show_log,
        [MCP_DIFF] = show_diff,          [MCP_RECOVER] = recover,
        [MCP_TASK_CREATE] = write_task,  [MCP_TASK_GET] = get_task,
        [MCP_TASK_LIST] = list_tasks,    [MCP_TASK_UPDATE] = write_task,
        [MCP_TASK_STOP] = stop_task,     [MCP_TASK_WAIT] = wait_for_task,
        [MCP_TASK_OUTPUT] = show_output, [MCP_TASK_SEND] = send_message,
    };
    const struct request *project = jobs->settings->base;
    const char *session = json_string(arguments, "session");
    AUTO(query_release)
    struct query query = {
        .jobs = jobs,
        .project = project,
        .arguments = arguments,
        .id = json_string(arguments, "id"),
        .session = session && *session ? session : project->session,
    };
    struct subtx_error err;
    enum subtx_status status = handlers[tool->kind](&query, &err);
    if (status == SUBTX_OK && shows_results(tool->kind))
        status = withhold_unfenced(project, &query.result.json, &err);
    if (status != SUBTX_OK) {
        json_put_refusal(document, &err);
        return QUERY_FAILED;
    }
    *document = query.result.json;
    query.result.json = (struct buffer){0};
    return query.verdict;
}
