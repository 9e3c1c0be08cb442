/* recipe.h: where each agent keeps its settings, and what subtx wants in them. */
#ifndef ENGINE_SETUP_RECIPE_H
#define ENGINE_SETUP_RECIPE_H

#include "engine/hooks/agents.h"
#include "engine/setup/entries.h"

enum {
    RECIPE_FILES_MAX = 3,
};

/* Zero is empty. */
struct recipe {
    struct arena arena;
    cJSON *values; /* owns those of `files` */
    const struct hooked_agent *agent;
    const char *folder; /* the agent's, absolute */
    const char *subtx;  /* this program, absolute */
    bool is_installed;  /* its program is on PATH, or its folder exists */
    /* The first holds the hooks. A NULL `path` ends them. */
    struct wanted files[RECIPE_FILES_MAX + 1];
};

/* Release it even after a failure. */
MUST_CHECK enum subtx_status recipe_make(const struct hooked_agent *agent, struct recipe *recipe,
                                         struct subtx_error *err);
void recipe_release(struct recipe *recipe);
/* What, in the agent's settings, keeps hooks from running, with the cure. NULL if nothing does. */
const char *recipe_obstacle(struct recipe *recipe);
/* What the agent asks of a person before it uses new or changed hooks or servers; or NULL. */
const char *recipe_approval(const struct recipe *recipe);

#endif
