/*
 * Power cuts on real file systems. The project and the store are on a mounted image, which is
 * copied before each call: the copy has only what the file system had sent to its disk by then.
 *
 * The mounts are in a namespace of this process, and their loop devices detach themselves, so none
 * outlives the test however it ends.
 */
#include "journal/base/hash.h"
#include "journal/os/os.h"
#include "tests/crash/rig/suite.h"

#include <sched.h>
#include <sys/mount.h>

enum {
    BLOCK_BYTES = 4096,
};

struct file_system {
    const char *type;
    const char *options; /* for mkfs */
    int megabytes;
    bool lacks_journal;
};

struct bench {
    struct suite *suite;
    const char *type;
    bool lacks_journal;
    struct arena arena;
    const char *blank;
    const char *live;
    struct fixture mounted;
    size_t copies;
};

struct copy {
    const char *path;
    size_t call;
    struct progress reported;
    uint64_t digest;
};

/* Leaves out blocks of zeroes, and returns a digest of the others. */
static uint64_t copy_image(const char *from, const char *to)
{
    static const char zeroes[BLOCK_BYTES];
    AUTO_CLOSE int source = open(from, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int target = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_system(source >= 0 && target >= 0 && ftruncate(target, lseek(source, 0, SEEK_END)) == 0);
    uint64_t digest = 0;
    for (off_t at = 0; (at = lseek(source, at, SEEK_DATA)) >= 0;)
        for (off_t end = lseek(source, at, SEEK_HOLE); at < end; at += BLOCK_BYTES) {
            char block[BLOCK_BYTES];
            assert_system(pread(source, block, sizeof block, at) == sizeof block);
            if (memcmp(block, zeroes, sizeof block) == 0)
                continue;
            assert_system(pwrite(target, block, sizeof block, at) == sizeof block);
            digest += hash_short((struct bytes){block, sizeof block}, (uint64_t)at);
        }
    return digest;
}

static bool try_mount(const struct bench *bench, const char *image)
{
    return run_shell("mount -t %s -o loop '%s' '%s'", bench->type, image, bench->mounted.base) == 0;
}

static void enter(const struct bench *bench, const char *image)
{
    assert_true(try_mount(bench, image));
    assert_system(chdir(bench->mounted.root) == 0);
}

static void leave(const struct bench *bench)
{
    assert_system(chdir("/") == 0 && umount(bench->mounted.base) == 0);
}

/* With no journal, this also writes out the inodes that share its block, and no folder. */
static void sync_neighbour(void)
{
    AUTO_CLOSE int fd = open("../neighbour", O_WRONLY | O_APPEND | O_CLOEXEC);
    assert_system(fd >= 0 && write(fd, "", 1) == 1 && fsync(fd) == 0);
}

static void keep_copy(struct bench *bench, const struct scene *scene, size_t call,
                      struct list *copies)
{
    struct copy *copy = arena_alloc(&bench->arena, sizeof *copy);
    assert_non_null(copy);
    *copy = (struct copy){arena_format(&bench->arena, "%s.%zu", bench->live, call), call,
                          *scene->progress, 0};
    if (bench->lacks_journal)
        sync_neighbour();
    copy->digest = copy_image(bench->live, copy->path);
    const struct copy *last = copies->count > 0 ? copies->items[copies->count - 1] : NULL;
    if (last && last->digest == copy->digest && last->reported.ended == copy->reported.ended &&
        last->reported.flushed == copy->reported.flushed)
        assert_system(unlink(copy->path) == 0);
    else
        list_add(copies, &bench->arena, copy);
}

static void cut_scenario(struct bench *bench, const struct scenario *scenario)
{
    copy_image(bench->blank, bench->live);
    enter(bench, bench->live);
    AUTO(scene_release) struct scene scene = scene_open(&bench->mounted, scenario);
    scene_reset(&scene);
    {
        AUTO_CLOSE int fd = os_open_path(".");
        assert_system(syncfs(fd) == 0);
    }

    struct list copies = {0};
    struct tracee *tracee = scene_start(&scene);
    size_t call = 1;
    for (; tracee_next(tracee); call++)
        if (suite_takes(bench->suite, 10))
            keep_copy(bench, &scene, call, &copies);
    assert_int_equal(tracee_finish(tracee), 0);
    keep_copy(bench, &scene, call, &copies);
    leave(bench);

    /* Only now, since xfs and btrfs refuse a twin of a mounted file system. */
    for (size_t i = 0; i < copies.count; i++) {
        const struct copy *copy = copies.items[i];
        if (bench->lacks_journal)
            assert_in_range(run_shell("e2fsck -fy '%s' >/dev/null 2>&1", copy->path), 0, 1);
        enter(bench, copy->path);
        *scene.progress = copy->reported;
        assert_recovers(&scene, "cut on %s before call %zu", bench->type, copy->call);
        leave(bench);
        assert_system(unlink(copy->path) == 0);
    }
    bench->copies += copies.count;
}

static void bench_release(struct bench *bench)
{
    arena_release(&bench->arena);
}

/* NULL, or what this machine lacks. */
static const char *prepare(struct bench *bench, const struct file_system *system)
{
    struct arena *arena = &bench->arena;
    const char *base = bench->suite->fixture->base;
    bench->blank = arena_format(arena, "%s/blank", base);
    bench->live = arena_format(arena, "%s/live", base);
    bench->mounted = (struct fixture){.base = arena_format(arena, "%s/disk", base),
                                      .root = arena_format(arena, "%s/disk/project", base),
                                      .home = arena_format(arena, "%s/disk/state", base)};
    make_folder(bench->mounted.base);
    assert_system(setenv("SUBTX_HOME", bench->mounted.home, 1) == 0);

    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return "the right to mount";
    if (run_shell("truncate -s %dM '%s' && mkfs.%s -q %s '%s' >/dev/null", system->megabytes,
                  bench->live, system->type, system->options, bench->live) != 0)
        return "its mkfs";
    if (!try_mount(bench, bench->live))
        return "a loop device, or the kernel's support";
    write_file(arena_format(arena, "%s/neighbour", bench->mounted.base), "");
    make_folder(bench->mounted.root);
    leave(bench);
    copy_image(bench->live, bench->blank);
    return NULL;
}

/* With no journal, a cut can tear a move between folders or a new folder, so these have neither. */
static const struct scenario file_scenarios[] = {
    {.name = "commit", .acts = {"write a new, delete b, write c new; commit"}},
    {.name = "rollback", .acts = {"write a new, delete b, write c new; rollback"}},
};

/* Beside a swap, which has a folder synced early, and so either end of the move first. */
static const struct scenario move_scenarios[] = {
    {.name = "a move, source first", .acts = {"write a new, move b d/b; rollback"}},
    {.name = "moves, destination first",
     .acts = {"write d/x new, move b d/b, move l d/l; rollback"}},
    {.name = "a folder's move",
     .prelude = {"write d/s/z new, mkdir e; commit"},
     .acts = {"write a new, move d/s s; write d/x new, move s e/s; rollback"}},
};

/* All of them under `./dev test --full`, and otherwise one. */
static void cut_among(struct bench *bench, const struct scenario *all, size_t count)
{
    size_t chosen = random_below(&bench->suite->random, count);
    for (size_t i = 0; i < count; i++)
        if (i == chosen || test_rounds(0, 1))
            cut_scenario(bench, &all[i]);
}

static void cut_on(struct suite *suite, const struct file_system *system)
{
    AUTO(bench_release)
    struct bench bench = {
        .suite = suite, .type = system->type, .lacks_journal = system->lacks_journal};
    const char *lacking = prepare(&bench, system);
    if (lacking) {
        print_message("testing on %s needs %s\n", system->type, lacking);
        bench_release(&bench);
        skip();
        return;
    }
    if (system->lacks_journal) {
        cut_among(&bench, file_scenarios, COUNT_OF(file_scenarios));
    } else {
        cut_among(&bench, move_scenarios, COUNT_OF(move_scenarios));
        cut_among(&bench, scenarios, scenario_count);
    }
    print_message("%zu distinct images\n", bench.copies);
}

static void a_cut_on_ext4_leaves_all_or_nothing(void **state)
{
    cut_on(*state, &(struct file_system){"ext4", "-b 4096 -E lazy_itable_init=0", 64, false});
}

static void a_cut_on_ext4_without_a_journal_loses_no_file(void **state)
{
    cut_on(*state, &(struct file_system){"ext4", "-b 4096 -E lazy_itable_init=0 -O ^has_journal",
                                         64, true});
}

static void a_cut_on_xfs_leaves_all_or_nothing(void **state)
{
    cut_on(*state, &(struct file_system){"xfs", "", 300, false});
}

static void a_cut_on_btrfs_leaves_all_or_nothing(void **state)
{
    cut_on(*state, &(struct file_system){"btrfs", "-m single", 256, false});
}

/* A failure leaves an image mounted, inside the folder that is about to be removed. */
static int unmount_and_tear_down(void **state)
{
    const struct suite *suite = *state;
    AUTO_FREE char *disk = text_format("%s/disk", suite->fixture->base);
    umount2(disk, MNT_DETACH);
    return suite_teardown(state);
}

#define image_test(test) cmocka_unit_test_setup_teardown(test, suite_setup, unmount_and_tear_down)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        image_test(a_cut_on_ext4_leaves_all_or_nothing),
        image_test(a_cut_on_ext4_without_a_journal_loses_no_file),
        image_test(a_cut_on_xfs_leaves_all_or_nothing),
        image_test(a_cut_on_btrfs_leaves_all_or_nothing),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
