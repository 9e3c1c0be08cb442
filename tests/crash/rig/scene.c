#include "tests/crash/rig/scene.h"

#include "journal/interface/project.h"
#include "tests/crash/rig/identity.h"
#include "tests/support/project.h"

#include <sys/mman.h>

enum {
    PROGRESSES = 3,
};

/* The acts have the first; the others are for other processes. */
static struct progress *share_progress(void)
{
    struct progress *shared = mmap(NULL, PROGRESSES * sizeof *shared, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_system(shared != MAP_FAILED);
    return shared;
}

static struct script script_of(const struct scene *scene, const char *const *acts, char letter)
{
    return (struct script){acts, letter, scene->scenario->prunes,
                           .progress = scene->progress + (letter != 't')};
}

void scene_clear_project(void)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    assert_true(os_list(AT_FDCWD, &arena, &entries) == 0);
    for (size_t i = 0; i < entries.count; i++)
        remove_tree(((const struct os_entry *)entries.items[i])->name);
    identities_forget();
}

void scene_clear(const struct fixture *fixture)
{
    scene_clear_project();
    remove_tree(fixture->home);
}

static bool try_reset(const struct scene *scene)
{
    scene_clear(scene->fixture);
    scenario_make_project();
    if (!scene->scenario->without_store)
        project_make_store();
    struct script prelude = script_of(scene, scene->scenario->prelude, 'p');
    bool ran = !prelude.acts[0] || tracee_finish(tracee_start(script_run, &prelude)) == 0;
    *scene->progress = (struct progress){0};
    if (!ran)
        scene->progress->err = prelude.progress->err;
    return ran;
}

void scene_reset(const struct scene *scene)
{
    if (!try_reset(scene))
        fail_test("the prelude failed: %s", scene->progress->err.message);
}

struct tracee *scene_start(const struct scene *scene)
{
    return tracee_start_watching(scene->watch, script_run, &scene->script);
}

struct tracee *scene_start_recovery(const struct scene *scene)
{
    static const char *const acts[] = {"recover", NULL};
    struct script script = script_of(scene, acts, 'r');
    return tracee_start(script_run, &script);
}

static bool reach_milestone(struct scene *scene, size_t count)
{
    const char *acts[SCENARIO_ACTS + 1] = {0};
    memcpy(acts, scene->scenario->acts, count * sizeof *acts);
    struct script script = script_of(scene, acts, 't');
    if (!try_reset(scene) || (count > 0 && tracee_finish(tracee_start(script_run, &script)) != 0))
        return false;

    struct subtx_error err;
    struct milestone *milestone = &scene->milestones[count];
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    assert_ok(script_open_journal(0, &journal, &err));
    assert_ok(judge_recover(journal, SUBTX_CHOICE_DEFER, &milestone->retained, &err));
    milestone->tree = snapshot_take(".");
    if (count > 0 && strstr(acts[count - 1], "rollback"))
        assert_tree(".", &milestone[-1].tree);
    assert_ok(judge_digest(journal, &milestone->waiting, &err));
    if (hash_is_set(&milestone->waiting) &&
        judge_accept(journal, &scene->progress->err) != SUBTX_OK)
        return false;
    milestone->whole = snapshot_take(".");
    if (scene->scenario->divides)
        assert_tree(".", &scene->milestones[0].whole);
    return true;
}

/* Goes on from the last milestone. False if the turn changes nothing. */
static bool learn_turn(struct scene *scene)
{
    AUTO_JOURNAL journal = project_open();
    if (judge_turn(scene, journal, true, &scene->patch, &scene->progress->err) != SUBTX_OK)
        return false;
    scene_clear(scene->fixture);
    scenario_make_project();
    scene->origin = snapshot_take(".");
    return true;
}

/* A draft that is resumed is whole from the start, so its only stage is its end. */
static void learn_stages(struct scene *scene)
{
    const char *act = scene->scenario->acts[0];
    bool resumes = bytes_start_with(bytes_of(act), bytes_of("resume"));
    if (!resumes && !bytes_start_with(bytes_of(act), bytes_of("draft")))
        return;
    assert_int_equal(scene->act_count, 1);
    for (; (act = strchr(act + 1, ';')); scene->stage_count++) {
        assert_true(scene->stage_count < SCENARIO_STAGES);
        struct script script = scene->script;
        script.live_commands = resumes ? 0 : scene->stage_count + 1;
        scene_reset(scene);
        assert_int_equal(tracee_finish(tracee_start(script_run, &script)), 0);
        scene->stages[scene->stage_count] = snapshot_take(".");
    }
}

bool scene_try(struct scene *scene, const struct fixture *fixture, const struct scenario *scenario)
{
    *scene = (struct scene){.scenario = scenario, .fixture = fixture, .progress = share_progress()};
    scene->script = script_of(scene, scenario->acts, 't');
    while (scenario->acts[scene->act_count])
        scene->act_count++;
    for (size_t count = 0; count <= scene->act_count; count++)
        if (!reach_milestone(scene, count))
            return false;
    if (scene->act_count > 0 && text_starts_with(scenario->acts[0], "agent"))
        return learn_turn(scene);
    learn_stages(scene);
    return true;
}

struct scene scene_open(const struct fixture *fixture, const struct scenario *scenario)
{
    struct scene scene;
    if (!scene_try(&scene, fixture, scenario))
        fail_test("%s fails undisturbed: %s", scenario->name, scene.progress->err.message);
    return scene;
}

void scene_release(struct scene *scene)
{
    for (size_t i = 0; i < COUNT_OF(scene->milestones); i++) {
        snapshot_release(&scene->milestones[i].tree);
        snapshot_release(&scene->milestones[i].whole);
    }
    for (size_t i = 0; i < scene->stage_count; i++)
        snapshot_release(&scene->stages[i]);
    snapshot_release(&scene->origin);
    buffer_release(&scene->patch);
    munmap(scene->progress, PROGRESSES * sizeof *scene->progress);
}
