/*
 * That the simulated power cuts have teeth, and that the journal makes no needless sync: with any
 * one of its syncs taken out of the recordings, some disk must fail the judge.
 */
#include "tests/crash/rig/cuts.h"
#include "tests/crash/rig/disk.h"
#include "tests/crash/rig/site.h"
#include "tests/crash/rig/stranger.h"
#include "tests/crash/rig/suite.h"
#include "tests/support/project.h"

#include <sys/prctl.h>
#include <sys/wait.h>

struct exhibit {
    struct scene scene;
    struct recording recording;
    const struct stranger *stranger;
    bool raced_twice;
    size_t first_event;
};

struct inquest {
    struct suite *suite;
    struct arena arena;
    struct map name_of_site;
    struct list names;
    const struct exhibit *exhibit;
    const char *ignored;
    char *fault;
};

static struct bytes site_key(const uintptr_t *site)
{
    return (struct bytes){(const char *)site, sizeof *site};
}

static void note_sites(struct inquest *inquest, const struct recording *recording)
{
    for (size_t i = 0; i < recording->events.count; i++) {
        const uintptr_t *site = &((const struct event *)recording->events.items[i])->site;
        if (*site == SITE_NONE || map_get(&inquest->name_of_site, site_key(site)))
            continue;
        const char *name = site_name(*site, &inquest->arena);
        map_put(&inquest->name_of_site, &inquest->arena, site_key(site), name);
        list_add(&inquest->names, &inquest->arena, name);
    }
    list_sort_unique(&inquest->names);
}

static bool ignores(void *context, uintptr_t site)
{
    const struct inquest *inquest = context;
    const char *name = map_get(&inquest->name_of_site, site_key(&site));
    return name && inquest->ignored && strcmp(name, inquest->ignored) == 0;
}

/* Both writers' lines are in some file, and the appended one is in none twice. */
static char *judge_both_writers(void)
{
    struct subtx_error err;
    size_t retained = 0;
    AUTO_JOURNAL journal = project_open();
    if (judge_recover(journal, SUBTX_CHOICE_DEFER, &retained, &err) != SUBTX_OK)
        return text_format("%s", err.message);
    AUTO(snapshot_release) struct snapshot tree = snapshot_take(".");
    bool first = false;
    bool second = false;
    for (size_t i = 0; i < tree.lines.count; i++) {
        const char *again = strstr(tree.lines.items[i], "again");
        if (again && strstr(again + 1, "again"))
            return text_format("an appended line is doubled");
        first |= strstr(tree.lines.items[i], "theirs") != NULL;
        second |= again != NULL;
    }
    return first && second ? NULL : text_format("one writer's bytes are gone");
}

static bool recovers(void *context, const struct image *image, const struct progress *reported)
{
    (void)image;
    struct inquest *inquest = context;
    const struct exhibit *exhibit = inquest->exhibit;
    inquest->fault = exhibit->raced_twice ? judge_both_writers()
                     : exhibit->stranger  ? stranger_judge(&exhibit->scene, exhibit->stranger)
                                          : judge(&exhibit->scene, reported, SCRUTINY_HISTORY);
    return !inquest->fault;
}

static void cut_exhibit(struct inquest *inquest, const struct exhibit *exhibit)
{
    inquest->exhibit = exhibit;
    struct cuts cuts = {&exhibit->recording, &inquest->suite->random, exhibit->first_event,
                        .ignores = ignores,  .visit = recovers,       .context = inquest};
    cuts_run(&cuts);
}

/* In a process of its own, since LMDB may die of a store whose pages were never synced. */
static bool is_caught(struct inquest *inquest, const struct exhibit *exhibit)
{
    fflush(NULL);
    pid_t pid = fork();
    assert_system(pid >= 0);
    if (pid == 0) {
        leave_cmocka();
        prctl(PR_SET_DUMPABLE, 0);
        cut_exhibit(inquest, exhibit);
        if (inquest->fault)
            print_message("without %s: %.*s\n", inquest->ignored,
                          (int)strcspn(inquest->fault, ":;\n"), inquest->fault);
        fflush(NULL);
        _exit(inquest->fault != NULL);
    }
    int status = 0;
    assert_system(waitpid(pid, &status, 0) == pid);
    if (WIFSIGNALED(status)) {
        assert_contains(inquest->ignored, "LMDB");
        print_message("without %s: %s\n", inquest->ignored, strsignal(WTERMSIG(status)));
    }
    return status != 0;
}

static struct tracee *open_exhibit(struct exhibit *exhibit, const struct suite *suite,
                                   const struct scenario *scenario)
{
    *exhibit = (struct exhibit){.scene = scene_open(suite->fixture, scenario)};
    scene_reset(&exhibit->scene);
    recording_start(&exhibit->recording, &exhibit->scene, 0);
    return scene_start(&exhibit->scene);
}

/* The stranger gets in between the look and the swap, so that its file has to be put back. */
static void add_stranger(struct exhibit *exhibit, struct tracee *tracee)
{
    static const struct stranger stranger = {"a", MANNER_BY_RENAME, .word = "theirs"};
    while (recording_follow(&exhibit->recording, tracee, 1) &&
           strcmp(tracee->call.kind->name, "renameat2") != 0)
        continue;
    recording_follow(&exhibit->recording, tracee_start(stranger_write, &stranger), SIZE_MAX);
    exhibit->stranger = &stranger;
    exhibit->first_event = exhibit->recording.events.count;
}

static int append_durably(const void *path)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    AUTO_CLOSE int folder_fd = os_open_path(".");
    return lseek(fd, 0, SEEK_END) < 0 || write(fd, "again\n", 6) != 6 || fsync(fd) < 0 ||
           fsync(folder_fd) < 0;
}

/* And another just after the swap, so that the two have to be merged. */
static void add_second_stranger(struct exhibit *exhibit, struct tracee *tracee)
{
    recording_follow(&exhibit->recording, tracee, 1);
    recording_follow(&exhibit->recording, tracee_start(append_durably, "a"), SIZE_MAX);
    exhibit->raced_twice = true;
    exhibit->first_event = exhibit->recording.events.count;
}

static bool has_site(struct inquest *inquest, const struct recording *recording)
{
    for (size_t i = 0; i < recording->events.count; i++)
        if (ignores(inquest, ((const struct event *)recording->events.items[i])->site))
            return true;
    return false;
}

static const struct scenario scenarios_with_syncs[] = {
    {.name = "a race", .acts = {"write a new; rollback"}},
    {.name = "a write", .acts = {"write a new; commit"}},
    {.name = "a folder's mode", .acts = {"chmod d 700; commit"}},
    {.name = "a new store", .acts = {"mkdir c; commit"}, .without_store = true},
    {.name = "a large file", .acts = {"large c new; rollback"}},
    {.name = "no flags", .acts = {"move a d/y; commit"}},
    {.name = "two races", .acts = {"write a new; rollback"}},
};

static void without_any_one_sync_some_cut_loses_something(void **state)
{
    struct inquest inquest = {.suite = *state};
    struct exhibit exhibits[COUNT_OF(scenarios_with_syncs)];
    for (size_t i = 0; i < COUNT_OF(exhibits); i++) {
        bool lacks_flags = strcmp(scenarios_with_syncs[i].name, "no flags") == 0;
        disk_in_use = lacks_flags ? DISK_NO_FLAGS : DISK_USUAL;
        struct tracee *tracee = open_exhibit(&exhibits[i], inquest.suite, &scenarios_with_syncs[i]);
        bool is_last = i == COUNT_OF(exhibits) - 1;
        if (i == 0 || is_last)
            add_stranger(&exhibits[i], tracee);
        if (is_last)
            add_second_stranger(&exhibits[i], tracee);
        recording_follow(&exhibits[i].recording, tracee, SIZE_MAX);
        note_sites(&inquest, &exhibits[i].recording);
        if (i > 1 && !suite_takes(inquest.suite, 4))
            continue;
        cut_exhibit(&inquest, &exhibits[i]);
        if (inquest.fault)
            fail_test("%s, with every sync: %s", scenarios_with_syncs[i].name, inquest.fault);
    }

    for (size_t i = 0; i < inquest.names.count; i++) {
        inquest.ignored = inquest.names.items[i];
        bool caught = false;
        for (size_t j = 0; !caught && j < COUNT_OF(exhibits); j++)
            caught =
                has_site(&inquest, &exhibits[j].recording) && is_caught(&inquest, &exhibits[j]);
        if (!caught)
            fail_test("nothing is lost without the sync at %s", inquest.ignored);
    }

    /* Two of the names are LMDB's. */
    if (run_shell("test \"$(grep -rE '^ .*(os_sync|wave_sync_folders)[(]' --include='*.c' "
                  "--exclude=os.c --exclude=wave.c '%s/journal' | wc -l)\" -le %zu",
                  SOURCE_DIR, inquest.names.count - 2) != 0)
        fail_test("the journal has a sync that none of these scenarios reaches; add one that does");

    for (size_t i = 0; i < COUNT_OF(exhibits); i++) {
        recording_release(&exhibits[i].recording);
        scene_release(&exhibits[i].scene);
    }
    arena_release(&inquest.arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {crash_test(without_any_one_sync_some_cut_loses_something)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
