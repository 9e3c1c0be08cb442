/*
 * toolbox.h: the file tools, bound to one transaction. A child, `apply` and MCP all use these.
 *
 * Arguments are a JSON object, or NULL for none. A member "tool" that repeats the tool's name is
 * ignored, so an entry of a change list can be passed as it is. A null member counts as absent.
 * Paths in arguments and results may be in the quoted form of engine/text/name.h.
 */
#ifndef ENGINE_TOOLS_TOOLBOX_H
#define ENGINE_TOOLS_TOOLBOX_H

#include "engine/json/json.h"
#include "engine/tools/tool.h"

/* The table */

/* NULL past the end. */
const struct tool_info *tool_at(size_t index);
/* NULL if there is no such file tool. */
const struct tool_info *tool_find(const char *name);
/* The JSON Schema of the tool's arguments, as text in `arena`. NULL without memory. */
const char *tool_schema(const struct tool_info *tool, struct arena *arena);

/* Looking at a call without running it */

/*
 * Appends a short line such as "edit src/a.c", with no newline or other control character. It
 * takes any name and any arguments, checked or not.
 */
void tool_describe(const char *name, const cJSON *arguments, struct buffer *line);

/* Paths are unquoted, but neither cleaned nor resolved. No character in them is special. */
struct tool_target {
    enum tool_need need;
    const char *path;
    const char *destination; /* NULL unless it is a move */
};

/*
 * Tells what a call names, in `arena`, and never looks at the disk. Unless the call is well formed:
 * SUBTX_INVALID, with code "unknown_tool" or "invalid_argument" and a message that names the right
 * ones.
 */
MUST_CHECK enum subtx_status tool_target(const char *name, const cJSON *arguments,
                                         struct arena *arena, struct tool_target *target,
                                         struct subtx_error *err);

/* Running calls */

/*
 * Each child has its own toolbox. It remembers every file's hash as that child last read or wrote
 * it, and refuses to overwrite, edit or delete a file that has changed since (SUBTX_CONFLICT).
 */
struct toolbox;

/* Borrows the transaction, which must outlive the toolbox. `options` may be NULL. */
MUST_CHECK enum subtx_status toolbox_new(struct subtx_transaction *transaction,
                                         const struct toolbox_options *options,
                                         struct toolbox **toolbox, struct subtx_error *err);
void toolbox_free(struct toolbox *toolbox);
void toolbox_set_caller(struct toolbox *toolbox, enum toolbox_caller caller);

/*
 * Checks and runs one call. On success it appends the text for the model to `result`: valid UTF-8
 * without NUL, of at most TOOL_RESULT_LIMIT_BYTES. A failed call has changed nothing, and its
 * message, valid UTF-8 too, says what to do instead.
 */
MUST_CHECK enum subtx_status toolbox_call(struct toolbox *toolbox, const char *name,
                                          const cJSON *arguments, struct buffer *result,
                                          struct subtx_error *err);

/* Forgets a clean path's hash, for when the child changed it by other means, such as a command. */
void toolbox_forget(struct toolbox *toolbox, const char *path);

DEFINE_CLEANUP(struct toolbox, toolbox_free)

#endif
