#include "engine/hooks/agents.h"

#include <string.h>

enum {
    USUAL_S = 60,
    LEAVING_S = 3, /* the most that an agent allows as it stops */
};

#define CLAUDE_TOOLS "Edit|MultiEdit|Write|NotebookEdit|Bash|Agent|Task"
#define CODEX_TOOLS "^(apply_patch|Bash|.*spawn_agent)$"
#define OPENCODE_TOOLS "^(edit|write|apply_patch|bash|task)$"
#define GEMINI_TOOLS "^(replace|write_file|run_shell_command|invoke_agent)$"

static const struct hook_subscription claude[] = {
    {"UserPromptSubmit", NULL, USUAL_S},
    {"PreToolUse", CLAUDE_TOOLS, USUAL_S},
    {"PostToolUse", CLAUDE_TOOLS, USUAL_S},
    {"PostToolUseFailure", CLAUDE_TOOLS, USUAL_S},
    {"PostToolBatch", NULL, USUAL_S},
    {"SubagentStop", NULL, USUAL_S},
    {"Stop", NULL, USUAL_S},
    {"StopFailure", NULL, USUAL_S},
    {"SessionEnd", NULL, LEAVING_S},
    {0},
};

static const struct hook_subscription codex[] = {
    {"UserPromptSubmit", NULL, USUAL_S},
    {"PreToolUse", CODEX_TOOLS, USUAL_S},
    {"PostToolUse", CODEX_TOOLS, USUAL_S},
    {"SubagentStart", NULL, USUAL_S},
    {"SubagentStop", NULL, USUAL_S},
    {"Stop", NULL, USUAL_S},
    {"Interrupt", NULL, LEAVING_S},
    {"SessionEnd", NULL, LEAVING_S},
    {0},
};

static const struct hook_subscription opencode[] = {
    {"chat.message", NULL, USUAL_S},
    {"tool.execute.before", OPENCODE_TOOLS, USUAL_S},
    {"tool.execute.after", OPENCODE_TOOLS, USUAL_S},
    {"event:message.part.updated", OPENCODE_TOOLS, USUAL_S},
    {"event:session.created", NULL, USUAL_S},
    {"event:session.idle", NULL, USUAL_S},
    {0},
};

static const struct hook_subscription gemini[] = {
    {"BeforeAgent", NULL, USUAL_S},       {"BeforeTool", GEMINI_TOOLS, USUAL_S},
    {"AfterTool", GEMINI_TOOLS, USUAL_S}, {"AfterAgent", NULL, USUAL_S},
    {"SessionEnd", NULL, LEAVING_S},      {0},
};

const struct hooked_agent hooked_agents[HOOKED_AGENT_COUNT] = {
    {"claude", "Claude Code", "claude", claude},
    {"codex", "Codex", "codex", codex},
    {"opencode", "opencode", "opencode", opencode},
    {"gemini", "Gemini CLI", "gemini", gemini},
};

const struct hooked_agent *hooked_agent_find(const char *name)
{
    for (size_t i = 0; i < HOOKED_AGENT_COUNT; i++)
        if (strcmp(hooked_agents[i].name, name) == 0)
            return &hooked_agents[i];
    return NULL;
}
