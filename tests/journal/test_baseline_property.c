/* Whatever is done to a tree, the changes lead from a plain copy of it to what it is now. */
#include "journal/base/map.h"
#include "journal/base/path.h"
#include "journal/os/os.h"
#include "tests/support/baseline.h"
#include "tests/support/git.h"
#include "tests/support/project.h"

#include <signal.h>
#include <sys/wait.h>
#include <time.h>

struct copy {
    struct arena arena;
    struct map states;
    struct list paths;
};

static void copy_release(struct copy *copy)
{
    arena_release(&copy->arena);
}

static void copy_folder(struct copy *copy, const char *folder)
{
    AUTO_CLOSE int fd = os_open_beneath(AT_FDCWD, folder);
    struct list names = {0};
    assert_int_equal(os_list(fd, &copy->arena, &names), 0);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = ((const struct os_entry *)names.items[i])->name;
        const char *path = path_join(&copy->arena, folder, name);
        struct stat info;
        assert_system(lstat(path, &info) == 0);
        if (strcmp(name, ".git") == 0)
            continue;
        struct state *state =
            map_ensure(&copy->states, &copy->arena, bytes_of(path), sizeof *state);
        assert_non_null(state);
        list_add(&copy->paths, &copy->arena, path);
        *state =
            (struct state){KIND_DIRECTORY, info.st_mode & 07777, info.st_uid, .group = info.st_gid};
        if (S_ISDIR(info.st_mode)) {
            copy_folder(copy, path);
            continue;
        }
        AUTO(buffer_release) struct buffer content = {0};
        if (S_ISLNK(info.st_mode)) {
            assert_int_equal(os_read_link(fd, name, &content), 0);
            state->mode = 0;
        } else {
            content = read_file(path);
        }
        state->kind = S_ISLNK(info.st_mode) ? KIND_LINK : KIND_FILE;
        state->size = content.size;
        state->content = hash_of(buffer_bytes(&content));
    }
}

static struct copy copy_tree(void)
{
    struct copy copy = {0};
    copy_folder(&copy, "");
    return copy;
}

static const struct state *state_in(const struct copy *copy, const char *path)
{
    const struct state *state = map_get(&copy->states, bytes_of(path));
    return state ? state : &version_absent.state;
}

static void assert_all_reported(const struct copy *one, const struct copy *other,
                                const struct list *reported)
{
    for (size_t i = 0; i < one->paths.count; i++) {
        const char *path = one->paths.items[i];
        if (!state_equal(state_in(one, path), state_in(other, path)) && !list_has(reported, path))
            fail_test("the change of %s was missed", path);
    }
}

/* An earlier report that was not adopted may name what has since changed back. */
static void assert_leads(struct found *found, const struct copy *before, const struct copy *now,
                         bool may_name_more)
{
    struct list reported = {0};
    for (size_t i = 0; i < found->changes.count; i++) {
        const struct found_change *one = found->changes.items[i];
        const char *path = one->change.path;
        if (one->gap)
            fail_test("%s", one->gap);
        if (!state_equal(&one->imported.before.state, state_in(before, path)))
            fail_test("%s has the wrong old version", path);
        if (!state_equal(&one->imported.after.state, state_in(now, path)))
            fail_test("%s has the wrong new version", path);
        if (list_has(&reported, path) ||
            (!may_name_more && state_equal(state_in(before, path), state_in(now, path))))
            fail_test("%s was reported for nothing", path);
        list_add(&reported, &found->arena, path);
    }
    assert_all_reported(before, now, &reported);
    assert_all_reported(now, before, &reported);
}

static void add_path(struct random *random, struct buffer *script, const char *variable)
{
    static const char *const names[] = {"a", "b", "a.txt", "a-"};
    buffer_printf(script, "%s=%s", variable, random_pick(random, names));
    for (size_t depth = random_below(random, 3); depth > 0; depth--)
        buffer_printf(script, "/%s", random_pick(random, names));
    buffer_append_text(script, "; ");
}

static void change_at_random(struct random *random, bool with_git)
{
    static const char *const on_files[] = {
        "mkdir -p $(dirname $p); echo $n >$p",
        "mkdir -p $(dirname $p); echo $n >$p",
        "mkdir -p $(dirname $p); printf \"$n\\r\\n\" >$p",
        "touch -r $p ~/time && echo $n >$p; touch -cr ~/time $p",
        "mkdir -p $p",
        "rm -r $p",
        "mv $p $q",
        "cp -a $p $q",
        "ln -sT nowhere/$n $p",
        "ln -T $p $q",
        "chmod 75$n $p",
        "touch -c $p",
        "echo a.txt.$n >.gitignore",
        "mkdir -p many; for i in $(seq 40); do echo $n >many/$i; done",
    };
    static const char *const on_git[] = {
        GIT " add -A; " GIT " commit -m all",
        GIT " add -A; " GIT " commit -m all",
        "git add $p",
        GIT " stash -u",
        "git stash pop",
        "git reset --hard; git prune",
        "git checkout -B b$n",
        "git checkout -f b$n",
        "git clean -fd",
        "git status",
        "echo '*.txt text' >.gitattributes",
        "git rm -r --cached $p; " GIT " commit -m less",
    };
    AUTO(buffer_release) struct buffer script = {0};
    for (size_t left = 1 + random_below(random, 6); left > 0; left--) {
        add_path(random, &script, "p");
        add_path(random, &script, "q");
        buffer_printf(&script, "n=%zu; %s; ", random_below(random, 3),
                      with_git && random_one_in(random, 3) ? random_pick(random, on_git)
                                                           : random_pick(random, on_files));
    }
    run_shell("(%s) >/dev/null 2>&1", buffer_text(&script));
}

/* Updates without saving until it is killed, at a moment that is left to chance. */
static void kill_an_update(struct random *random)
{
    long delay_ns = (long)random_below(random, 6000000);
    pid_t child = fork();
    if (child == 0) {
        timer_t timer;
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
        if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
            timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1 + delay_ns}, NULL))
            _exit(1);
        for (;;) {
            struct found found = found_by_update(usual_limits, NOT_ADOPTED);
            found_release(&found);
        }
    }
    int status = 0;
    assert_system(waitpid(child, &status, 0) == child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void play(bool with_git)
{
    struct random random = random_start();
    if (with_git)
        assert_git("init -q");
    struct found first = found_by_update(usual_limits, ADOPTED);
    found_release(&first);
    AUTO(copy_release) struct copy adopted = copy_tree();
    bool is_standing = false;
    for (size_t round = test_rounds(40, 1000); round > 0; round--) {
        change_at_random(&random, with_git);
        if (random_one_in(&random, 4)) {
            kill_an_update(&random);
            is_standing = true;
            if (random_one_in(&random, 2))
                continue;
        }
        enum adoption adoption = random_one_in(&random, 5) ? NOT_ADOPTED : ADOPTED;
        AUTO(found_release) struct found found = found_by_update(usual_limits, adoption);
        struct copy now = copy_tree();
        assert_leads(&found, &adopted, &now, is_standing);
        is_standing = adoption == NOT_ADOPTED;
        copy_release(is_standing ? &now : &adopted);
        adopted = is_standing ? adopted : now;
    }
}

static void without_git(void **state)
{
    (void)state;
    play(false);
}

static void in_a_repository(void **state)
{
    (void)state;
    play(true);
}

int main(void)
{
    fixture_prefer_memory();
    const struct CMUnitTest tests[] = {fixture_test(without_git), fixture_test(in_a_repository)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
