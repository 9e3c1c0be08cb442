/*
 * driver.c: holds the stopwatch for bench.py, so that no figure includes Python's own time.
 *
 * Every job works in the current folder and prints one line for each thing that it timed: the
 * nanoseconds, and the peak resident KiB of a spawned program. Edits put STAMP in each file, for
 * the caller to look for.
 *
 *   spawn OUTPUT PROGRAM ARGUMENT...   a whole process, whose standard output goes to OUTPUT
 *   replace STAMP PATH...              each: write, fsync, rename, fsync the folder
 *   replace-batch STAMP PATH...        all together, with each folder synced once
 *   change STAMP PATH...               each, as a change in one open transaction
 *   transact STAMP PATH...             each, from begin to commit
 *   child STAMP PATH...                each step of a scripted child that edits one a step
 *   child-draft STAMP PATH...          the same in a draft
 */
#include <subtx/engine.h>

#include "journal/base/error.h"
#include "journal/os/os.h"

#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

static void check_system(int rc, const char *what)
{
    if (rc >= 0)
        return;
    fprintf(stderr, "%s: %s\n", what, strerror(errno));
    exit(1);
}

static void check(enum subtx_status status, const struct subtx_error *err)
{
    if (status == SUBTX_OK)
        return;
    fprintf(stderr, "%s\n", err->message);
    exit(1);
}

/* The stopwatch. getppid() and getpgrp() mark its start and stop in a trace of system calls. */

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t watch_start(void)
{
    (void)getppid();
    return now_ns();
}

static void watch_stop(int64_t started_ns, long resident_kib)
{
    int64_t elapsed_ns = now_ns() - started_ns;
    (void)getpgrp();
    printf("%" PRId64 " %ld\n", elapsed_ns, resident_kib);
}

/* Whole processes */

static void spawn(const char *output, char **words)
{
    AUTO_CLOSE int fd = open(output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    check_system(fd, output);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
    pid_t process = 0;
    int status = 0;
    struct rusage usage;
    int64_t started_ns = watch_start();
    errno = posix_spawnp(&process, words[0], &actions, NULL, words, environ);
    check_system(-errno, words[0]);
    check_system(wait4(process, &status, 0, &usage), "wait");
    watch_stop(started_ns, usage.ru_maxrss);
    posix_spawn_file_actions_destroy(&actions);
    if (status != 0)
        exit(1);
}

/* The floor */

/* The file's contents, with the stamp in place of their end. */
static struct buffer stamped(const char *path, const char *stamp)
{
    struct buffer content = {0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    check_system(fd, path);
    check_system(os_read_all(fd, SIZE_MAX / 2, &content), path);
    buffer_resize(&content, content.size - strlen(stamp));
    buffer_append_text(&content, stamp);
    return content;
}

static void replace_file(const char *path, struct bytes content)
{
    char temporary[SUBTX_PATH_MAX];
    snprintf(temporary, sizeof temporary, "%s.new", path);
    AUTO_CLOSE int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    check_system(fd, temporary);
    check_system(os_write_all(fd, content), temporary);
    check_system(fsync(fd), temporary);
    check_system(rename(temporary, path), path);
}

static struct bytes folder_of(const char *path)
{
    return (struct bytes){path, (size_t)(strrchr(path, '/') - path)};
}

static void sync_folder_of(const char *path)
{
    char folder[SUBTX_PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)folder_of(path).size, path);
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    check_system(fd, folder);
    check_system(fsync(fd), folder);
}

static void replace(const char *stamp, char **paths)
{
    for (; *paths; paths++) {
        AUTO(buffer_release) struct buffer content = stamped(*paths, stamp);
        int64_t started_ns = watch_start();
        replace_file(*paths, buffer_bytes(&content));
        sync_folder_of(*paths);
        watch_stop(started_ns, 0);
    }
}

/* A folder's paths must stand together. */
static void replace_batch(const char *stamp, char **paths)
{
    int64_t started_ns = watch_start();
    for (; *paths; paths++) {
        AUTO(buffer_release) struct buffer content = stamped(*paths, stamp);
        replace_file(*paths, buffer_bytes(&content));
        if (!paths[1] || !bytes_equal(folder_of(paths[0]), folder_of(paths[1])))
            sync_folder_of(*paths);
    }
    watch_stop(started_ns, 0);
}

/* The library */

static struct subtx_journal *open_journal(void)
{
    struct subtx_error err;
    struct subtx_journal *journal = NULL;
    struct subtx_journal_options options = {.size = sizeof options, .root = "."};
    check(subtx_journal_open(&options, &journal, &err), &err);
    return journal;
}

static struct subtx_transaction *begin(struct subtx_journal *journal, enum subtx_mode mode)
{
    struct subtx_error err;
    struct subtx_scope *scope = NULL;
    check(subtx_scope_new(&scope, &err), &err);
    check(subtx_scope_add(scope, SUBTX_RULE_ALL, ".", &err), &err);
    struct subtx_transaction *transaction = NULL;
    struct subtx_transaction_options options = {
        .size = sizeof options, .scope = scope, .mode = mode};
    check(subtx_transaction_begin(journal, &options, &transaction, &err), &err);
    subtx_scope_free(scope);
    return transaction;
}

static void put(struct subtx_transaction *transaction, const char *path, struct bytes content)
{
    struct subtx_error err;
    struct subtx_change change = {
        .size = sizeof change, .path = path, .content = content.data, .content_size = content.size};
    check(subtx_transaction_change(transaction, &change, &err), &err);
}

static void commit(struct subtx_transaction *transaction)
{
    struct subtx_error err;
    check(subtx_transaction_commit(transaction, &err), &err);
    subtx_transaction_close(transaction);
}

static void change(const char *stamp, char **paths)
{
    struct subtx_journal *journal = open_journal();
    struct subtx_transaction *transaction = begin(journal, SUBTX_MODE_LIVE);
    for (; *paths; paths++) {
        AUTO(buffer_release) struct buffer content = stamped(*paths, stamp);
        int64_t started_ns = watch_start();
        put(transaction, *paths, buffer_bytes(&content));
        watch_stop(started_ns, 0);
    }
    commit(transaction);
    subtx_journal_close(journal);
}

static void transact(const char *stamp, char **paths)
{
    struct subtx_journal *journal = open_journal();
    for (; *paths; paths++) {
        AUTO(buffer_release) struct buffer content = stamped(*paths, stamp);
        int64_t started_ns = watch_start();
        struct subtx_transaction *transaction = begin(journal, SUBTX_MODE_LIVE);
        put(transaction, *paths, buffer_bytes(&content));
        commit(transaction);
        watch_stop(started_ns, 0);
    }
    subtx_journal_close(journal);
}

struct script {
    const char *stamp;
    char **paths;
    int64_t started_ns;
};

/* A step lasts from one request to the next. */
static enum subtx_status next_turn(void *context, const struct subtx_prompt *prompt,
                                   struct subtx_turn *turn, struct subtx_error *err)
{
    (void)prompt;
    struct script *script = context;
    if (script->started_ns)
        watch_stop(script->started_ns, 0);
    subtx_turn_set_stop(turn, SUBTX_STOP_END);
    if (!*script->paths) {
        subtx_turn_add_text(turn, "done", strlen("done"));
        return SUBTX_OK;
    }
    AUTO_FREE char *arguments = text_format(
        "{\"path\":\"%s\",\"old\":\"<top>\",\"new\":\"<top>%s\"}", *script->paths++, script->stamp);
    if (!arguments)
        return error_memory(err);
    script->started_ns = watch_start();
    subtx_turn_add_call(turn, &(struct subtx_call){.name = "edit", .arguments = arguments});
    return SUBTX_OK;
}

static void run_child(enum subtx_mode mode, const char *stamp, char **paths)
{
    struct subtx_error err;
    struct subtx_journal *journal = open_journal();
    struct subtx_transaction *transaction = begin(journal, mode);
    struct subtx_dispatcher *tools = NULL;
    check(subtx_dispatcher_open(transaction, &tools, &err), &err);
    struct script script = {.stamp = stamp, .paths = paths};
    struct subtx_provider model = {.size = sizeof model, .complete = next_turn, .context = &script};
    struct subtx_child_options options = {.size = sizeof options, .provider = &model};
    struct subtx_child *agent = NULL;
    check(subtx_child_new(&options, &agent, &err), &err);
    struct subtx_task task = {
        .size = sizeof task, .instruction = "edit", .dispatcher = tools, .max_steps = INT32_MAX};
    const struct subtx_result *result = NULL;
    check(subtx_child_run(agent, &task, &result, &err), &err);
    check(result->error ? result->error->status : SUBTX_OK, result->error);
    subtx_child_free(agent);
    subtx_dispatcher_close(tools);
    commit(transaction);
    subtx_journal_close(journal);
}

static void child(const char *stamp, char **paths)
{
    run_child(SUBTX_MODE_LIVE, stamp, paths);
}

static void child_draft(const char *stamp, char **paths)
{
    run_child(SUBTX_MODE_DRAFT, stamp, paths);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(const char *first, char **rest);
    } jobs[] = {
        {"spawn", spawn},
        {"replace", replace},
        {"replace-batch", replace_batch},
        {"change", change},
        {"transact", transact},
        {"child", child},
        {"child-draft", child_draft},
    };
    for (size_t i = 0; argc > 3 && i < COUNT_OF(jobs); i++) {
        if (strcmp(argv[1], jobs[i].name) == 0) {
            jobs[i].run(argv[2], argv + 3);
            return 0;
        }
    }
    fprintf(stderr, "this is run by bench.py\n");
    return 2;
}
