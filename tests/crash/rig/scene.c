#include "tests/crash/rig/scene.h"

#include "journal/interface/project.h"
#include "tests/crash/rig/identity.h"

#include <sys/mman.h>

enum {
    RESERVE_BYTES = 16 << 20,
};

/* The acts have the first; the second takes what nobody reads. */
static struct progress *share_progress(void)
{
    struct progress *shared =
        mmap(NULL, 2 * sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_system(shared != MAP_FAILED);
    return shared;
}

static struct script script_of(const struct scene *scene, const char *const *acts, char letter)
{
    return (struct script){acts, letter, scene->scenario->prunes,
                           scene->progress + (letter != 't')};
}

void scene_clear(const struct fixture *fixture)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    assert_true(os_list(AT_FDCWD, &arena, &entries) == 0);
    for (size_t i = 0; i < entries.count; i++)
        remove_tree(((const struct os_entry *)entries.items[i])->name);
    remove_tree(fixture->home);
    identities_forget();
}

/* With a sparse reserve: on tmpfs, a real one would cost more than all the rest of a trial. */
static void make_store(void)
{
    struct subtx_error err;
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    assert_ok(script_open_journal(0, &journal, &err));
    AUTO_CLOSE int fd = os_open(journal_store_fd(journal), "reserve", O_WRONLY | O_CREAT, 0600);
    assert_system(ftruncate(fd, RESERVE_BYTES) == 0);
}

void scene_reset(const struct scene *scene)
{
    scene_clear(scene->fixture);
    scenario_make_project();
    if (!scene->scenario->without_store)
        make_store();
    struct script prelude = script_of(scene, scene->scenario->prelude, 'p');
    if (prelude.acts[0] && tracee_finish(tracee_start(script_run, &prelude)) != 0)
        fail_test("the prelude failed: %s", prelude.progress->err.message);
    *scene->progress = (struct progress){0};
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
    scene_reset(scene);
    if (count > 0 && tracee_finish(tracee_start(script_run, &script)) != 0)
        return false;

    struct subtx_error err;
    struct milestone *milestone = &scene->milestones[count];
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    assert_ok(script_open_journal(0, &journal, &err));
    assert_ok(judge_recover(journal, SUBTX_CHOICE_DEFER, &milestone->retained, &err));
    milestone->tree = snapshot_take(".");
    if (count > 0 && strstr(acts[count - 1], "rollback"))
        assert_tree(".", &milestone[-1].tree);
    return true;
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
    for (size_t i = 0; i < COUNT_OF(scene->milestones); i++)
        snapshot_release(&scene->milestones[i].tree);
    munmap(scene->progress, 2 * sizeof *scene->progress);
}
