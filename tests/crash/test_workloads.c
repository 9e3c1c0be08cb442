/*
 * Power cuts in generated workloads: a sequence of operations, run in one way on one kind of disk.
 *
 * A full run takes every short workload, and then draws others until it has judged more than a
 * million distinct states. A state is a workload and a disk that a cut could leave of it. Two disks
 * differ in a name, a byte, a mode, an owner, an attribute or the inode behind a name, in the
 * project or the store. Nothing counts twice:
 *
 * - A workload is recorded once, in one shard.
 * - Where it starts as a shorter one or another way does, cuts begin at the `>` where they part.
 * - On a lesser disk, it is left out unless that disk refused one of its calls.
 * - A disk that several cuts leave counts once, and the disks of cut recoveries not at all.
 *
 * The argument I/N runs shard I of N, which must reach its share. So 1/200 shows what all costs.
 */
#include "tests/crash/rig/disk.h"
#include "tests/crash/rig/survey.h"
#include "tests/support/project.h"

enum {
    FULL_RUN_STATES = 1000000,
    LONGEST = 10,
    BASIC_OPERATIONS = 11,
    BASIC_WAYS = 3,
    DRAWS = 20000, /* in a row that add nothing: then the workloads have run out */
};

/* Between them, they make each kind of step, on paths that the others then meet. */
static const char *const operations[] = {
    "write a W",
    "write c W",
    "write d/x W",
    "write e/x W",
    "link c a",
    "delete a",
    "delete d",
    "move a c",
    "move c a",
    "move a d/y",
    "move d e",
    /* The rest are not basic. */
    "mode a 600",
    "chmod d 700",
    "mkdir c",
    "link l d",
    "link b a",
    "delete l",
    "move b a",
    "move l d/l",
    "move d/x x",
    "move d n/d",
    "write d W",
    "write a/x W",
};

/*
 * In its scripts, ALL is the operations as one batch and EACH as a batch each. MOST is EACH but for
 * the LAST, and REST is ALL but for the FIRST; a way with those needs two operations.
 */
struct way {
    const char *act;
    const char *prelude[2];
    const char *sequel;
    bool may_conflict; /* or find nothing to do, and then it is left out */
};

#define WAITS "draft; ALL; wait"
#define HELD "EACH; append * theirs; die"

static const struct way ways[] = {
    {.act = ">ALL; commit"},
    {.act = "MOST; >LAST; rollback"},
    {.act = "draft; >ALL; commit"},
    /* The rest are not basic. */
    {.act = "ALL; >rollback"},
    {.act = "FIRST; nest; REST; >retract; commit"},
    {.act = "FIRST; nest; REST; >absorb; rollback"},
    {.act = "draft; MOST; >LAST; commit checked"},
    {.act = "draft; FIRST; nest; REST; >retract; rollback"},
    {"resume; commit", {"draft t0; ALL; append * theirs; die"}, .may_conflict = true},

    {"undo; commit", {"ALL; commit"}, .may_conflict = true},
    {"undo; commit", {"ALL; commit", "append a theirs"}, .may_conflict = true},
    {"undo d; commit", {"ALL, write z new; commit"}, .may_conflict = true},
    {"draft; undo; commit", {"EACH; commit"}, .may_conflict = true},
    {"redo; commit", {"EACH; rollback"}, .may_conflict = true},

    {"recover", .prelude = {"EACH; die"}},
    {"adopt p0", .prelude = {"ALL; die"}},
    {"recover keep", {HELD}, .may_conflict = true},
    {"recover restore", {HELD}, .may_conflict = true},
    {"recover merge", {HELD}, .may_conflict = true},

    {.act = "draft; ALL; >wait"},
    {"accept p0; commit checked", .prelude = {WAITS}},
    {"accept p0; commit", {WAITS, "append a theirs"}, .may_conflict = true},
    {"part p0; commit", {WAITS}, .may_conflict = true},
    {"reject p0", .prelude = {WAITS}},
    {"succeed p0; >REST; wait", .prelude = {"draft; FIRST; wait"}},
    {"succeed p0; REST; >return", .prelude = {"draft; FIRST; wait"}},

    {"agent; after", {"agent; before; ALL"}, .may_conflict = true},
    {"agent; scan", {"agent; scan; ALL"}, .may_conflict = true},
    {"agent; before", {"agent; before; FIRST; after"}, "agent; REST; after", true},
    {"agent; scan", {"agent; scan; FIRST; scan; REST"}, .may_conflict = true},
    {"undo; commit", {"agent; before; ALL; after"}, .may_conflict = true},
};

static const enum disk disks[] = {DISK_USUAL, DISK_NO_FLAGS, DISK_NO_EXCHANGE};

struct sequence {
    unsigned char count;
    unsigned char chosen[LONGEST]; /* zero past the count */
};

struct workload {
    struct sequence sequence;
    unsigned char way;
    unsigned char disk;
};

struct shard {
    struct survey survey;
    struct arena arena;
    struct map possible; /* by sequence */
    struct map taken;    /* by workload */
    bool is_untouched;   /* the project is as every workload finds it */
    size_t states[COUNT_OF(ways)];
};

static unsigned long shard_number = 1;
static unsigned long shard_count = 1;
static char trial[1024];

static void append_operations(struct buffer *script, const struct sequence *sequence, size_t first,
                              size_t end, const char *separator)
{
    for (size_t i = first; i < end; i++) {
        const char *operation = operations[sequence->chosen[i]];
        int length = (int)strcspn(operation, "W");
        buffer_printf(script, "%s%.*s", i > first ? separator : "", length, operation);
        if (operation[length])
            buffer_printf(script, "%zu", i);
    }
}

/* Sets `*is_too_short` if a part of the sequence that the pattern names is empty. */
static const char *expand(struct arena *arena, const char *pattern, const struct sequence *sequence,
                          bool *is_too_short)
{
    size_t count = sequence->count;
    const struct {
        const char *name;
        size_t first, end;
        const char *separator;
    } parts[] = {{"ALL", 0, count, ", "},      {"EACH", 0, count, "; "},
                 {"MOST", 0, count - 1, "; "}, {"LAST", count - 1, count, ""},
                 {"FIRST", 0, 1, ""},          {"REST", 1, count, ", "}};
    if (!pattern)
        return NULL;
    AUTO(buffer_release) struct buffer script = {0};
    for (struct bytes rest = bytes_of(pattern); rest.size > 0;) {
        size_t i = 0;
        while (i < COUNT_OF(parts) && !bytes_take_prefix(&rest, parts[i].name))
            i++;
        if (i == COUNT_OF(parts)) {
            buffer_append_byte(&script, *bytes_take(&rest, 1).data);
            continue;
        }
        *is_too_short |= parts[i].first == parts[i].end;
        append_operations(&script, sequence, parts[i].first, parts[i].end, parts[i].separator);
    }
    return arena_buffer(arena, &script);
}

/* Whether each operation can follow those before it. */
static bool is_possible(struct shard *shard, const struct sequence *sequence)
{
    static const bool verdicts[] = {false, true};
    const bool *known = map_get(&shard->possible, BYTES_OF_VALUE(*sequence));
    if (known)
        return *known;
    AUTO(arena_release) struct arena arena = {0};
    const char *pattern = arena_format(&arena, "draft d%zu; ALL; rollback", shard->possible.count);
    const char *acts[] = {expand(&arena, pattern, sequence, &(bool){false}), NULL};
    struct progress progress = {0};
    if (!shard->is_untouched) {
        scene_clear(shard->survey.suite->fixture);
        scenario_make_project();
        project_make_store();
        shard->is_untouched = true;
    }
    bool possible = script_run(&(struct script){acts, 't', .progress = &progress}) == 0;
    enum subtx_status refusal = progress.err.status;
    if (!possible && refusal != SUBTX_NOT_FOUND && refusal != SUBTX_INVALID &&
        strcmp(progress.err.code, "exists") != 0)
        fail_test("%s: %s", acts[0], progress.err.message);
    assert_true(
        map_put(&shard->possible, &shard->arena, BYTES_OF_VALUE(*sequence), &verdicts[possible]));
    return possible;
}

static bool is_ours(const struct sequence *sequence, size_t way, size_t disk)
{
    size_t facts[] = {sequence->chosen[0], sequence->chosen[1], way, disk};
    return hash_short(BYTES_OF_VALUE(facts), 0) % shard_count == shard_number - 1;
}

static bool is_refusal(const struct subtx_error *err)
{
    return err->status == SUBTX_CONFLICT || err->status == SUBTX_NOT_FOUND ||
           strcmp(err->code, "inseparable") == 0 || strcmp(err->code, "not_in_work") == 0;
}

/* Without a held path, an answer would only repeat a plain recovery. */
static bool answers_nothing(const struct scene *scene)
{
    return text_starts_with(scene->scenario->acts[0], "recover ") &&
           scene->milestones[0].retained == 0;
}

static void cut_scene(struct shard *shard, const struct scene *scene, size_t way)
{
    AUTO(recording_release) struct recording recording;
    scene_reset(scene);
    size_t refusals = disk_refusals();
    survey_record(&recording, scene);
    if (disk_in_use != DISK_USUAL && disk_refusals() == refusals)
        return;
    size_t before = shard->survey.disks;
    survey_cut(&shard->survey, &recording, suite_odds(2));
    shard->states[way] += shard->survey.disks - before;
}

/* Does nothing if it is another shard's, has been cut already, or cannot run. */
static void cut_workload(struct shard *shard, const struct sequence *sequence, size_t way,
                         size_t disk)
{
    struct workload workload = {*sequence, (unsigned char)way, (unsigned char)disk};
    if (!is_ours(sequence, way, disk) || map_get(&shard->taken, BYTES_OF_VALUE(workload)))
        return;
    assert_true(map_put(&shard->taken, &shard->arena, BYTES_OF_VALUE(workload), shard));

    AUTO(arena_release) struct arena arena = {0};
    bool is_too_short = false;
    const struct way *how = &ways[way];
    struct scenario scenario = {.name = trial,
                                .acts = {expand(&arena, how->act, sequence, &is_too_short)},
                                .sequel = expand(&arena, how->sequel, sequence, &is_too_short),
                                .divides = text_starts_with(how->act, "part")};
    for (size_t i = 0; i < COUNT_OF(how->prelude); i++)
        scenario.prelude[i] = expand(&arena, how->prelude[i], sequence, &is_too_short);
    if (is_too_short || !is_possible(shard, sequence))
        return;

    disk_in_use = disks[disk];
    shard->is_untouched = false;
    snprintf(trial, sizeof trial, "way %zu, disk %zu: [%s] [%s] %s", way, disk,
             scenario.prelude[0] ? scenario.prelude[0] : "",
             scenario.prelude[1] ? scenario.prelude[1] : "", scenario.acts[0]);
    AUTO(scene_release) struct scene scene;
    if (!scene_try(&scene, shard->survey.suite->fixture, &scenario)) {
        const struct subtx_error *err = &scene.progress->err;
        if (!how->may_conflict || !is_refusal(err))
            fail_test("it fails undisturbed: %s", err->message);
    } else if (!answers_nothing(&scene)) {
        cut_scene(shard, &scene, way);
    }
    trial[0] = '\0';
}

/* Each sequence of that length, of so many of the operations, in so many ways and on so many disks.
 */
static void cut_all(struct shard *shard, unsigned char length, size_t operation_count,
                    size_t way_count, size_t disk_count)
{
    struct sequence sequence = {.count = length};
    for (size_t carry = 0; carry < length;) {
        for (size_t way = 0; way < way_count; way++)
            for (size_t disk = 0; disk < disk_count; disk++)
                cut_workload(shard, &sequence, way, disk);
        for (carry = 0; carry < length && ++sequence.chosen[carry] == operation_count; carry++)
            sequence.chosen[carry] = 0;
    }
}

static unsigned char draw_operation(struct random *random)
{
    return (unsigned char)random_below(random, COUNT_OF(operations));
}

/* Operations that cannot follow the others are drawn again. */
static void cut_drawn(struct shard *shard, size_t way, size_t longest)
{
    struct random *random = &shard->survey.suite->random;
    size_t disk = random_below(random, COUNT_OF(disks));
    struct sequence sequence = {0};
    for (size_t tries = 0; sequence.count == 0 || !is_ours(&sequence, way, disk); tries++) {
        if (tries == DRAWS)
            return;
        sequence = (struct sequence){2, {draw_operation(random), draw_operation(random)}};
    }
    if (!is_possible(shard, &sequence))
        return;
    for (size_t length = 2 + random_below(random, longest - 1); sequence.count < length;) {
        struct sequence longer = sequence;
        longer.chosen[longer.count++] = draw_operation(random);
        if (is_possible(shard, &longer))
            sequence = longer;
    }
    cut_workload(shard, &sequence, way, disk);
}

static void cut_whole_share(struct shard *shard)
{
    cut_all(shard, 1, COUNT_OF(operations), COUNT_OF(ways), COUNT_OF(disks));
    cut_all(shard, 2, COUNT_OF(operations), COUNT_OF(ways), 1);
    cut_all(shard, 3, BASIC_OPERATIONS, BASIC_WAYS, 1);
    print_message("the short ones: ");
    survey_print(&shard->survey);
    size_t share = FULL_RUN_STATES / shard_count + 1;
    for (size_t idle = 0; shard->survey.disks < share && idle < DRAWS; idle++) {
        size_t before = shard->survey.disks;
        cut_drawn(shard, random_below(&shard->survey.suite->random, COUNT_OF(ways)), LONGEST);
        if (shard->survey.disks > before)
            idle = 0;
    }
    assert_true(shard->survey.disks >= share);
}

/* Between them, the shards take each way once; under the sanitizers, only a few. */
static void cut_sample(struct shard *shard)
{
    for (size_t way = shard_number - 1; way < COUNT_OF(ways); way += shard_count) {
        disk_in_use = DISK_USUAL;
        if (!suite_takes(shard->survey.suite, 1))
            continue;
        size_t before = shard->survey.workloads;
        for (size_t idle = 0; shard->survey.workloads == before; idle++) {
            assert_true(idle < DRAWS);
            cut_drawn(shard, way, 4);
        }
    }
}

static void every_workload_survives_a_cut(void **state)
{
    struct shard shard = {.survey = {*state, .history_odds = 16, .recovery_odds = 200}};
    if (test_rounds(0, 1))
        cut_whole_share(&shard);
    else
        cut_sample(&shard);
    print_message("by way:");
    for (size_t way = 0; way < COUNT_OF(ways); way++)
        print_message(" %zu", shard.states[way]);
    print_message("\nshard %lu of %lu: ", shard_number, shard_count);
    survey_print(&shard.survey);
    arena_release(&shard.arena);
}

static int name_the_trial(void **state)
{
    if (trial[0])
        print_error("in %s\n", trial);
    return suite_teardown(state);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        char *rest = NULL;
        shard_number = strtoul(argv[1], &rest, 10);
        shard_count = *rest == '/' ? strtoul(rest + 1, NULL, 10) : 0;
    }
    if (shard_number < 1 || shard_number > shard_count) {
        print_error("the argument names a shard, as in 1/8\n");
        return 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_workload_survives_a_cut, suite_setup, name_the_trial),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
