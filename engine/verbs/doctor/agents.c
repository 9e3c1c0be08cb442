#include "engine/hooks/health.h"
#include "engine/setup/setup.h"
#include "engine/verbs/doctor/checkup.h"
#include "journal/os/clock.h"

#include <inttypes.h>

enum {
    MINUTE_MS = 60 * 1000,
    DAY_MS = 24 * 60 * MINUTE_MS,
};

static const char *ago(struct arena *arena, int64_t wall_ms)
{
    int64_t minutes = (clock_wall_ms() - wall_ms) / MINUTE_MS;
    if (minutes < 2)
        return "just now";
    int64_t hours = minutes / 60;
    const char *text = arena_format(arena, "%" PRId64 " %s ago",
                                    hours < 2    ? minutes
                                    : hours < 48 ? hours
                                                 : hours / 24,
                                    hours < 2    ? "minutes"
                                    : hours < 48 ? "hours"
                                                 : "days");
    return text ? text : "";
}

/* What is amiss in the agent's files. Its `message` is NULL if nothing is. */
static struct finding judge_files(struct arena *arena, struct recipe *recipe)
{
    struct list files = {0};
    setup_follow(recipe, (struct setup_options){.dry_run = true}, &files);
    struct finding finding = {recipe->agent->name, SEVERITY_WARNING, NULL,
                              arena_format(arena, "Run `subtx setup %s`.", recipe->agent->name)};
    for (size_t i = 0; i < files.count; i++) {
        const struct setup_file *file = files.items[i];
        if (!file->error)
            continue;
        finding.message = arena_format(arena, "cannot set up %s: %s", file->path, file->error);
        finding.advice = NULL;
        return finding;
    }
    size_t lacking = 0;
    for (enum setup_part part = 0; part < PART_COUNT; part++)
        lacking += setup_count(&files, ACTION_ADD, part) > 0;
    if (lacking > 0)
        finding.message =
            lacking == PART_COUNT ? "installed, but not set up" : "only partly set up";
    else if (setup_count(&files, ACTION_UPDATE, PART_COUNT) > 0)
        finding.message = "set up for another copy or version of subtx, or for other keys";
    return finding;
}

static struct finding judge(struct arena *arena, struct recipe *recipe)
{
    const struct hooked_agent *agent = recipe->agent;
    struct hook_health health = hook_health_read(arena, agent->name);
    struct finding amiss = judge_files(arena, recipe);
    if (amiss.message && health.last_event_ms > 0)
        amiss.message = arena_format(arena, "%s; the last event came %s", amiss.message,
                                     ago(arena, health.last_event_ms));
    if (amiss.message)
        return amiss;

    const char *obstacle = recipe_obstacle(recipe);
    struct finding finding = {agent->name, SEVERITY_WARNING, "set up, but no event has arrived",
                              obstacle ? arena_text(arena, obstacle) : NULL};
    if (health.last_event_ms == 0 && !obstacle)
        finding.advice = arena_format(arena,
                                      "Restart %s, and give it a prompt. It must see the same\n"
                                      "SUBTX_HOME and XDG_STATE_HOME as this shell.",
                                      agent->title);
    if (health.last_event_ms == 0)
        return finding;
    finding.message =
        arena_format(arena, "set up; the last event came %s", ago(arena, health.last_event_ms));
    /* Events show that approval was given, in whatever way. */
    if (obstacle && obstacle != recipe_approval(recipe))
        return finding;
    finding.advice = health.failure
                         ? arena_format(arena, "The last failure, %s: %s",
                                        ago(arena, health.last_failure_ms), health.failure)
                         : NULL;
    if (!health.failure || health.last_event_ms - health.last_failure_ms > DAY_MS)
        finding.severity = SEVERITY_OK;
    return finding;
}

void checkup_agents(struct checkup *checkup)
{
    for (size_t i = 0; i < HOOKED_AGENT_COUNT; i++) {
        AUTO(recipe_release) struct recipe recipe = {0};
        struct subtx_error err;
        enum subtx_status status = recipe_make(&hooked_agents[i], &recipe, &err);
        if (!recipe.is_installed)
            continue;
        if (status != SUBTX_OK) {
            checkup_add_error(checkup, hooked_agents[i].name, SEVERITY_WARNING, &err);
            continue;
        }
        checkup_add(checkup, judge(&checkup->arena, &recipe));
        checkup->arena.failed |= recipe.arena.failed;
    }
}
