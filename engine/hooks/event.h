/*
 * event.h: what an agent has told its hook, in terms that are the same for every agent.
 *
 * Texts are borrowed from the parsed event or from the arena, and are "" where the agent gave none.
 * Those that a tool is to write are in the form of json_parse_pieces().
 */
#ifndef ENGINE_HOOKS_EVENT_H
#define ENGINE_HOOKS_EVENT_H

#include "journal/base/arena.h"

enum hook_kind {
    HOOK_OTHER, /* nothing to record */
    HOOK_TURN_STARTS,
    HOOK_SUB_AGENT_STARTS,
    HOOK_CALL_STARTS,
    HOOK_CALL_ENDS,
    HOOK_CALLS_OVER, /* those of the turn or sub-agent, whether or not their ends were told */
    HOOK_SESSION_ENDS,
};

enum tool_kind {
    TOOL_FILES,
    TOOL_COMMAND,
    TOOL_DELEGATION,
};

enum target_effect {
    TARGET_UNKNOWN,
    TARGET_WRITES,       /* the `new_text` of its one replacement */
    TARGET_EDITS_TEXT,   /* each replacement is looked for from the start */
    TARGET_EDITS_LINES,  /* each from the last; both texts have a line break at either end */
    TARGET_REMOVES_FILE, /* a link too, and not what it leads to */
};

struct replacement {
    const char *old_text;
    const char *new_text;
    bool everywhere;
};

/* A file that a tool names, and what it says that it will do there. */
struct hook_target {
    const char *path;   /* absolute, or from the event's folder */
    const char *source; /* likewise: the file that is edited, if the result is moved to `path` */
    enum target_effect effect;
    struct list replacements; /* struct replacement */
};

struct hook_call {
    enum tool_kind kind;
    const char *id; /* need not be unique: an end goes with the latest start */
    const char *tool;
    const char *text;      /* a command, or a sub-agent's prompt */
    struct list targets;   /* struct hook_target */
    const char *sub_agent; /* the one that a delegation has started */
    bool failed;
    bool runs_on; /* in the background, after its end was told */
};

struct hook_event {
    enum hook_kind kind;
    const char *folder;
    const char *session;
    const char *parent_session; /* if `session` is a sub-agent's own */
    const char *sub_agent;
    const char *turn;
    const char *prompt;
    bool continues; /* the turn was not started by a person, and goes on from the one before */
    bool sub_agents_unmarked; /* their calls look like the parent's */

    struct hook_call call;
    const char *ended_call; /* the id of some other call, which this event shows to be over */

    /* For HOOK_CALLS_OVER. */
    bool commands_run_on; /* those whose end was not told are still running */
    bool all_is_quiet;    /* no sub-agent or background command is left either */
};

static inline bool hook_is_of_call(const struct hook_event *event)
{
    return event->kind == HOOK_CALL_STARTS || event->kind == HOOK_CALL_ENDS;
}

#endif
