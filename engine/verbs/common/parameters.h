/* parameters.h: what the tables of several verbs' parameters share. */
#ifndef ENGINE_VERBS_COMMON_PARAMETERS_H
#define ENGINE_VERBS_COMMON_PARAMETERS_H

#include "engine/verbs/common/verb.h"

/* Each starts a row. Add `.tool_help` to either of the first two to offer it over MCP as well. */
#define OPTION(key, kind, placeholder, text) \
    .name = (key), .type = FLAG_##kind, .value = (placeholder), .help = (text)
#define ARGUMENT(key, kind, need) .name = (key), .type = FLAG_##kind, .place = PLACE_##need
#define TOOL_ONLY(key, kind, text) .name = (key), .type = FLAG_##kind, .tool_help = (text)

/* The MCP front puts these six into the request itself, within the server's flags. */
#define SCOPE_ROW(text) TOOL_ONLY("scope", OBJECT, text), .add_schema = add_scope_schema
#define VERIFY_ROW TOOL_ONLY("verify", TEXT, "Shell command that must pass")
#define DRY_RUN_ROW TOOL_ONLY("dry-run", SWITCH, "Do not land; see `diff`, `redo`")
#define REVIEW_ROW TOOL_ONLY("review", SWITCH, "Wait for `accept`")
#define LIVE_ROW TOOL_ONLY("live", SWITCH, "In the real tree, not a draft")
#define BACKGROUND_ROW TOOL_ONLY("background", SWITCH, "Return an id for `task_wait`")

#define PATHS_ROW ARGUMENT("paths", TEXTS, OPTIONAL), .tool_help = "Only these"

#define SCOPE_FORM "Paths or globs that may change, such as {\"all\":[\"src\"]}"
#define JOIN_ROW TOOL_ONLY("id", TEXT, "Join this `begin`; a failure undoes only this call")
#define OPEN_ID_ROW TOOL_ONLY("id", TEXT, ""), .required = true
#define RUN_ID_ROW ARGUMENT("id", TEXT, REQUIRED), .required = true, .tool_help = "Run or teammate"
#define TASK_OR_RUN_ID .required = true, .tool_help = "Task, run or teammate"
#define SESSION_HELP "Another board"
#define PAGE_OFFSET \
    .allows_zero = true, .maximum = JSON_EXACT_LIMIT - 1, .tool_help = "Last `next_offset`"
#define PAGE_LIMIT_ROW TOOL_ONLY("limit", COUNT, "Bytes (10000)")

enum {
    PAGE_LEAST_BYTES = 4, /* the longest character */
};

void add_scope_schema(cJSON *schema);
/* The argument `limit`, within bounds. */
size_t argument_page_size(const struct call *call);
/* Adds those of the argument `paths`, clean and from the root, which is ".". */
MUST_CHECK enum subtx_status argument_paths(const struct call *call, struct list *paths,
                                            struct subtx_error *err);
/* The same in `arena`, as a selection (journal/interface/parts.h) has them: the root is "". */
MUST_CHECK enum subtx_status argument_selection(const struct call *call, struct arena *arena,
                                                struct list *paths, struct subtx_error *err);
/* The board's session. NULL is the default one. */
const char *argument_session(const struct call *call);
/* The whole id of the run that `id` means now: "last" or a name may not mean the same for long. */
MUST_CHECK enum subtx_status argument_run(const struct call *call, const char **id,
                                          struct subtx_error *err);

#endif
