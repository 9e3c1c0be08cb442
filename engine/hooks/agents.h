/* agents.h: the other vendors' agents whose own work can be recorded, and the events it takes. */
#ifndef ENGINE_HOOKS_AGENTS_H
#define ENGINE_HOOKS_AGENTS_H

struct hook_subscription {
    const char *event;
    const char *matcher; /* of tool names, as the agent's settings take it; NULL for all */
    int timeout_s;       /* for the agent's settings; the hook gives up by itself before that */
};

struct hooked_agent {
    const char *name;    /* as `subtx hook` takes it, and `log` shows it */
    const char *title;   /* for people */
    const char *program; /* on PATH */
    /*
     * Ends with a NULL `event`. opencode's are its plugin's hooks, and "event:TYPE" for each event
     * to pass on; of message.part.updated, only a tool's part whose status is "error".
     */
    const struct hook_subscription *subscriptions;
};

enum {
    HOOKED_AGENT_COUNT = 4,
};

extern const struct hooked_agent hooked_agents[HOOKED_AGENT_COUNT];

/* NULL if there is none of that name. */
const struct hooked_agent *hooked_agent_find(const char *name);

#endif
