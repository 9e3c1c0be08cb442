#include "engine/request/summary.h"

#include "engine/text/name.h"
#include "engine/tools/toolbox.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <time.h>

enum {
    PATHS_SHOWN = 20, /* of each kind */
};

static const char *text_of(const cJSON *object, const char *key)
{
    const char *text = json_string(object, key);
    return text ? text : "";
}

static int count_of(const cJSON *object, const char *key)
{
    return cJSON_GetArraySize(json_member(object, key));
}

static void append_lines(struct buffer *text, const char *lines)
{
    if (lines && *lines)
        buffer_printf(text, "%s%s", lines, lines[strlen(lines) - 1] == '\n' ? "" : "\n");
}

static void append_name(struct buffer *text, const char *name)
{
    AUTO(arena_release) struct arena arena = {0};
    const char *path = name_parse(&arena, name ? name : "");
    const char *shown = path ? name_show(&arena, path, NAME_IN_LINE) : NULL;
    buffer_append_text(text, shown ? shown : "?");
    text->failed |= arena.failed;
}

/* One line for each path or move. */
static void append_up_to(struct buffer *text, const char *label, const cJSON *object,
                         const char *key, int most)
{
    int shown = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_member(object, key)) {
        buffer_printf(text, "  %-10s ", label);
        if (shown++ == most) {
            buffer_printf(text, "... and %d more (--json lists all)\n",
                          count_of(object, key) - most);
            return;
        }
        append_name(text, cJSON_IsObject(item) ? text_of(item, "source") : item->valuestring);
        if (cJSON_IsObject(item)) {
            buffer_append_text(text, " -> ");
            append_name(text, text_of(item, "destination"));
        }
        if (*text_of(item, "reason"))
            buffer_printf(text, " (%s)", text_of(item, "reason"));
        buffer_append_byte(text, '\n');
    }
}

static void append_paths(struct buffer *text, const char *label, const cJSON *object,
                         const char *key)
{
    append_up_to(text, label, object, key, PATHS_SHOWN);
}

static void append_held(struct buffer *text, const cJSON *transaction)
{
    append_paths(text, "held", transaction, "unrecovered");
    append_paths(text, "held move", transaction, "held_moves");
}

static bool has_work(const cJSON *transaction)
{
    return count_of(transaction, "write_targets") || count_of(transaction, "delete_targets") ||
           count_of(transaction, "move_targets");
}

void summary_reply(const cJSON *result, struct buffer *text)
{
    append_lines(text, json_string(result, "reply"));
    if (cJSON_IsTrue(json_member(result, "reply_truncated")))
        buffer_append_text(text, "[the reply was cut at 16 KiB]\n");

    const cJSON *names = json_member(result, "tool_names");
    const cJSON *name = names ? names->child : NULL;
    const cJSON *returned = NULL;
    cJSON_ArrayForEach (returned, json_member(result, "results")) {
        if (!name || !name->valuestring)
            break;
        const struct tool_info *tool = tool_find(name->valuestring);
        if (!tool || !tool->changes)
            append_lines(text, returned->valuestring);
        name = name->next;
    }
}

void summary_outcome(const cJSON *result, struct buffer *text)
{
    const char *outcome = text_of(result, "outcome");
    buffer_append_text(text, strcmp(outcome, "rolled_back") == 0 ? "rolled back" : outcome);
    if (*text_of(result, "reason") && !json_string_is(result, "reason", "completed"))
        buffer_printf(text, " (%s)", text_of(result, "reason"));
    if (*text_of(result, "agent"))
        buffer_printf(text, " (recorded from %s)", text_of(result, "agent"));
}

void summary_counts(const cJSON *result, struct buffer *text)
{
    static const char *const kinds[][2] = {
        {"write_targets", "written"}, {"delete_targets", "deleted"}, {"move_targets", "moved"}};
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        int count = count_of(result, kinds[i][0]);
        if (count > 0) {
            buffer_printf(text, "%s%d %s", separator, count, kinds[i][1]);
            separator = ", ";
        }
    }
    if (!*separator)
        buffer_append_text(text, "no changes");
    if (count_of(result, "inferred") > 0)
        buffer_printf(text, " (%d inferred)", count_of(result, "inferred"));
}

void summary_cost(const cJSON *result, struct buffer *text)
{
    int64_t steps = json_integer(result, "provider_requests", 0);
    if (steps == 0)
        return;
    const cJSON *usage = json_member(result, "usage");
    int64_t tokens =
        json_integer(usage, "input_tokens", 0) + json_integer(usage, "output_tokens", 0);
    buffer_printf(text, " (%" PRId64 " step%s, ", steps, steps == 1 ? "" : "s");
    if (tokens > 0)
        buffer_printf(text, "%" PRId64 " tokens, ", tokens);
    buffer_printf(text, "%.1f s)", (double)json_integer(usage, "duration_ms", 0) / 1000);
}

/* Whether the work had come to its end, so that only its commit is missing. */
static bool is_finished(const cJSON *result)
{
    return json_string_is(result, "reason", "dry_run") ||
           json_string_is(result, "reason", "rejected") ||
           json_string_is(result, "reason", "verify_failed");
}

static void append_next_command(const cJSON *result, struct buffer *text)
{
    const char *id = text_of(result, "id");
    if (json_string_is(result, "outcome", "unrecovered"))
        buffer_append_text(text, "Some work could not be taken back. Run `subtx recover`.\n");
    if (json_string_is(result, "outcome", "waiting"))
        buffer_printf(text,
                      "Nothing has landed. To look at it: subtx review %s\nTo decide: subtx accept "
                      "%s, or subtx reject %s\n",
                      id, id, id);
    if (!json_string_is(result, "outcome", "rolled_back") || !has_work(result))
        return;
    const char *draft = json_string(result, "waiting_draft");
    if (draft) /* a redo would land all of that draft, unreviewed and unverified */
        buffer_printf(
            text, "To see this attempt: subtx diff %s\nTo go on with the draft: subtx review %s\n",
            id, draft);
    else if (json_string_is(result, "reason", "conflict"))
        buffer_printf(text,
                      "To see the work: subtx diff %s\nTo apply it, once nothing is in its way: "
                      "subtx redo %s\n",
                      id, id);
    else if (is_finished(result))
        buffer_printf(text, "To see the work: subtx diff %s\nTo apply it:     subtx redo %s\n", id,
                      id);
    else
        buffer_printf(
            text, "To see how far it got: subtx diff %s\nTo apply that much:    subtx redo %s\n",
            id, id);
}

/* Whether a child stopped short, and another could go on from there. */
static bool is_worth_resuming(const cJSON *result)
{
    static const char *const reasons[] = {"step_cap", "token_cap", "timeout", "verify_failed",
                                          "conflict"};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (json_string_is(result, "reason", reasons[i]))
            return json_string_is(result, "outcome", "rolled_back") &&
                   json_integer(result, "provider_requests", 0) > 0;
    return false;
}

/* A bare undo or redo chose its own target, so the person has to be told which. */
static void append_target(const cJSON *result, struct buffer *text)
{
    const char *description = text_of(result, "description");
    if (json_integer(result, "provider_requests", 0) == 0 &&
        (text_starts_with(description, "undo ") || text_starts_with(description, "redo ")))
        buffer_printf(text, "  %-10.4s %s\n", description, description + 5);
}

void summary_details(const cJSON *result, struct buffer *text)
{
    append_target(result, text);
    bool as_asked = json_string_is(result, "outcome", "rolled_back") &&
                    json_string_is(result, "reason", "dry_run");
    if (as_asked || json_string_is(result, "outcome", "waiting") ||
        json_string_is(result, "outcome", "committed")) {
        append_paths(text, "written", result, "write_targets");
        append_paths(text, "deleted", result, "delete_targets");
        append_paths(text, "moved", result, "move_targets");
    } else if (json_string_is(result, "outcome", "rolled_back") && !count_of(result, "restored")) {
        append_paths(text, "not landed", result, "write_targets");
        append_paths(text, "not landed", result, "delete_targets");
        append_paths(text, "not landed", result, "move_targets");
    } else {
        append_paths(text, "restored", result, "restored");
    }
    append_held(text, result);
    append_paths(text, "merged", result, "merged");
    if (count_of(result, "changed_by_others") > count_of(result, "merged"))
        append_paths(text, "by others", result, "changed_by_others");
    append_paths(text, "discarded", result, "discarded");
    append_paths(text, "note", result, "notes");
    if (json_string_is(result, "reason", "verify_failed"))
        append_lines(text, json_string(json_member(result, "verify"), "output"));
    if (cJSON_IsTrue(json_member(json_member(result, "verify"), "stale")))
        buffer_printf(text, "  %-10s ran before the latest changes; `accept` runs it again\n",
                      "verify");
    append_next_command(result, text);
    if (is_worth_resuming(result))
        buffer_printf(text, "To have a new child go on: subtx resume %s [MESSAGE]\n",
                      text_of(result, "id"));
}

void summary_all_paths(const cJSON *result, struct buffer *text)
{
    static const char *const kinds[][2] = {{"written", "write_targets"},
                                           {"deleted", "delete_targets"},
                                           {"moved", "move_targets"},
                                           {"inferred", "inferred"},
                                           {"gap", "gaps"},
                                           {"held", "unrecovered"},
                                           {"merged", "merged"},
                                           {"discarded", "discarded"},
                                           {"note", "notes"}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        append_up_to(text, kinds[i][0], result, kinds[i][1], INT_MAX);
}

void summary_time(const cJSON *object, const char *key, struct buffer *text)
{
    struct tm parts = {0};
    char local[32] = "an unknown time";
    if (strptime(text_of(object, key), "%Y-%m-%dT%H:%M:%SZ", &parts)) {
        time_t seconds = timegm(&parts);
        if (!localtime_r(&seconds, &parts) || !strftime(local, sizeof local, "%F %T", &parts))
            return;
    }
    buffer_append_text(text, local);
}

static void append_heading(struct buffer *text, const char *state, const cJSON *transaction)
{
    buffer_printf(text, "%s %s, started ", state, text_of(transaction, "id"));
    summary_time(transaction, "started_at", text);
    buffer_printf(text, ": %s\n", text_of(transaction, "description"));
}

static bool project_is_gone(const cJSON *transaction)
{
    AUTO(arena_release) struct arena arena = {0};
    const char *root = name_parse(&arena, text_of(transaction, "root"));
    return root && access(root, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

static void append_status_entry(struct buffer *text, const cJSON *transaction)
{
    append_heading(text, text_of(transaction, "state"), transaction);
    buffer_printf(text, "  %-10s ", "project");
    append_name(text, text_of(transaction, "root"));
    bool gone = project_is_gone(transaction);
    buffer_printf(text, "%s\n  %-10s ", gone ? " (moved or deleted)" : "", "work");
    summary_counts(transaction, text);
    buffer_append_byte(text, '\n');
    append_held(text, transaction);
    if (!gone && json_string_is(transaction, "state", "waiting"))
        buffer_printf(text, "  %-10s subtx review|accept|reject %s\n", "to decide",
                      text_of(transaction, "id"));
    if (!gone || !cJSON_IsTrue(json_member(transaction, "needs_recovery")))
        return;
    buffer_append_text(text, "  If it was moved, recover it where it is now. If it is gone for "
                             "good, remove its store:\n  ");
    append_name(text, text_of(transaction, "path"));
    buffer_append_byte(text, '\n');
}

void summary_status(const cJSON *status, struct buffer *text)
{
    bool recoverable = false;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_member(status, "transactions")) {
        append_status_entry(text, item);
        recoverable |= cJSON_IsTrue(json_member(item, "needs_recovery")) && !project_is_gone(item);
    }
    cJSON_ArrayForEach (item, json_member(status, "problems"))
        buffer_printf(text, "unreadable store %s: %s\n", text_of(item, "path"),
                      text_of(item, "message"));
    if (count_of(status, "transactions") == 0 &&
        !cJSON_IsTrue(json_member(status, "needs_recovery")))
        buffer_append_text(text, "No transaction is open, and none needs recovery.\n");
    else if (recoverable)
        buffer_append_text(text, "Run `subtx recover` in the project.\n");
}

static void append_dead(struct buffer *text, const char *state, const cJSON *transaction)
{
    buffer_printf(text, "%s %s%s, last active ", state, text_of(transaction, "id"),
                  json_string_is(transaction, "reason", "crashed") ? ", which died" : "");
    summary_time(transaction, json_string(transaction, "ended_at") ? "ended_at" : "started_at",
                 text);
    buffer_printf(text, ": %s\n", text_of(transaction, "description"));
}

static void append_finished(struct buffer *text, bool dry_run, const cJSON *transaction)
{
    if (json_string_is(transaction, "outcome", "committed")) {
        append_heading(text, dry_run ? "would keep" : "kept", transaction);
        return;
    }
    append_dead(text, dry_run ? "would recover" : "recovered", transaction);
    append_paths(text, "note", transaction, "notes");
    if (json_string_is(transaction, "outcome", "waiting"))
        buffer_printf(text, "  it goes on waiting: subtx accept %s\n", text_of(transaction, "id"));
    else if (!dry_run && has_work(transaction))
        buffer_printf(text, "  to bring its work back: subtx redo %s\n",
                      text_of(transaction, "id"));
}

void summary_recovery(const cJSON *recovery, bool dry_run, struct buffer *text)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_member(recovery, "finished"))
        append_finished(text, dry_run, item);
    cJSON_ArrayForEach (item, json_member(recovery, "retained")) {
        append_dead(text, "unrecovered", item);
        append_paths(text, "note", item, "notes");
        append_paths(text, "held move", item, "moves");
    }
    append_paths(text, dry_run ? "to restore" : "restored", recovery, "restored");
    append_paths(text, dry_run ? "to keep" : "kept", recovery, "kept");
    append_paths(text, "merged", recovery, "merged");
    append_paths(text, "held", recovery, "unrecovered");
    if (count_of(recovery, "retained"))
        buffer_append_text(text, "Held paths are left as they are, and stay claimed.\nTo decide: "
                                 "subtx recover [--choice keep|restore|merge] [PATH...]\n");
}
