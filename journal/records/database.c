#include "journal/records/database.h"

#include "journal/os/os.h"
#include "journal/records/environment.h"

#include <errno.h>
#include <pthread.h>

enum {
    FIRST_HEADROOM_BYTES = 16 << 20,
    REOPEN_LIMIT = 12,
    CHECK_ATTEMPTS = 4,
    NEARLY_FULL_BYTES = 1 << 20,
};

struct database {
    struct database *next;
    dev_t device;
    uint64_t inode;
    pid_t process; /* a forked child must not use its parent's places among the readers */
    unsigned users;
    void (*describe_tag)(struct records *records, uint64_t tag, struct buffer *text);
    pthread_mutex_t mutex; /* held during every read and write */
    struct environment environment;
};

/* Two handles on one environment would let two writers in, so a process shares them. */
static struct database *open_databases;
static pthread_mutex_t open_databases_mutex = PTHREAD_MUTEX_INITIALIZER;

static _Thread_local const char *volatile path_in_use;

const char *database_in_use(void)
{
    return path_in_use;
}

static bool is_disk_full(const struct environment *environment)
{
    struct os_volume volume;
    return os_volume(environment->dir_fd, &volume) == 0 && volume.free_bytes < NEARLY_FULL_BYTES;
}

static enum subtx_status run(struct environment *environment, struct records_job *job,
                             struct subtx_error *err)
{
    for (int attempt = 0;; attempt++) {
        if (!environment->handle)
            TRY(environment_open(environment, err));
        job->refused = job->reading && !environment->readers[0];
        if (job->refused)
            return SUBTX_OK;
        enum subtx_status status = records_run(environment, job, err);
        job->outdated = job->reading && environment_newest(environment) != job->last_commit;
        if (job->committed)
            environment_note_commit(environment, job->last_commit + 1);
        /* That is what LMDB makes of a short write. */
        if (status != SUBTX_OK && job->failure == EIO && is_disk_full(environment))
            return error_io(err, -ENOSPC, "write to the store", environment->path);

        /* Reopening follows another process's growth too, and revives a handle that gave up. */
        bool reopen = job->failure == MDB_MAP_FULL || job->failure == MDB_MAP_RESIZED ||
                      job->failure == MDB_PANIC;
        if (reopen)
            environment_close(environment);
        if (status == SUBTX_OK || !reopen || attempt == REOPEN_LIMIT)
            return status;
        if (job->failure == MDB_MAP_FULL && attempt > 0)
            environment->headroom *= 2;
    }
}

static enum subtx_status run_alone(struct database *database, struct records_job *job,
                                   struct subtx_error *err)
{
    pthread_mutex_lock(&database->mutex);
    path_in_use = database->environment.path;
    enum subtx_status status = run(&database->environment, job, err);
    path_in_use = NULL;
    pthread_mutex_unlock(&database->mutex);
    return status;
}

struct naming {
    const struct database *database;
    uint64_t tag;
    struct buffer text;
};

static enum subtx_status describe(struct records *records, void *context, struct subtx_error *err)
{
    (void)err;
    struct naming *naming = context;
    naming->database->describe_tag(records, naming->tag, &naming->text);
    return SUBTX_OK;
}

static void name_holder(struct database *database, const struct holder *holder,
                        struct subtx_error *err)
{
    if (!lock_was_busy(err) || holder->tag == 0 || !database->describe_tag)
        return;
    struct naming naming = {database, holder->tag, {0}};
    struct records_job job = {.work = describe, .context = &naming, .reading = true};
    struct subtx_error ignored;
    run_alone(database, &job, &ignored);
    lock_explain(err, database->environment.path, holder, buffer_text(&naming.text));
    buffer_release(&naming.text);
}

static enum subtx_status run_as_writer(struct database *database, struct waiter *waiter,
                                       struct records_job *job, struct subtx_error *err)
{
    const struct environment *environment = &database->environment;
    AUTO(lock_release) struct lock lock = {0};
    enum subtx_status status =
        lock_take(&lock, environment->dir_fd, environment->path, LOCK_WRITING, waiter, err);
    if (status != SUBTX_OK) {
        name_holder(database, &waiter->holder, err);
        return status;
    }
    job->reading = false;
    return run_alone(database, job, err);
}

static enum subtx_status run_as_reader(struct database *database, struct records_job *job,
                                       struct subtx_error *err)
{
    /* While a read lasts, writers cannot reuse pages, and the file grows. */
    struct stops stops = stops_defer();
    job->reading = true;
    enum subtx_status status = run_alone(database, job, err);
    stops_allow(&stops);
    return job->refused ? run_as_writer(database, &(struct waiter){0}, job, err) : status;
}

enum subtx_status database_write_as(struct database *database, struct waiter *waiter,
                                    database_work *work, void *context, struct subtx_error *err)
{
    return run_as_writer(database, waiter, &(struct records_job){.work = work, .context = context},
                         err);
}

enum subtx_status database_write(struct database *database, database_work *work, void *context,
                                 struct subtx_error *err)
{
    if (!database)
        return work(NULL, context, err);
    return database_write_as(database, &(struct waiter){0}, work, context, err);
}

void database_make_room(struct database *database, size_t bytes)
{
    struct environment *environment = &database->environment;
    pthread_mutex_lock(&database->mutex);
    /* Twice, since values are rounded up to pages. */
    while (environment->headroom < 2 * bytes) {
        environment->headroom *= 2;
        environment_close(environment);
    }
    pthread_mutex_unlock(&database->mutex);
}

enum subtx_status database_read(struct database *database, database_work *work, void *context,
                                struct subtx_error *err)
{
    if (!database)
        return work(NULL, context, err);
    return run_as_reader(database, &(struct records_job){.work = work, .context = context}, err);
}

/*
 * A read keeps its commit's trees from writers, but not the page that tells where they start. So
 * damage counts only if nobody has committed meanwhile, and in the end writers are kept out.
 */
static enum subtx_status check(struct database *database, struct records_job job,
                               struct subtx_error *err)
{
    for (int attempt = 0; attempt < CHECK_ATTEMPTS; attempt++) {
        enum subtx_status status = run_as_reader(database, &job, err);
        if (status != SUBTX_DAMAGED || !job.outdated)
            return status;
    }
    return run_as_writer(database, &(struct waiter){0}, &job, err);
}

enum subtx_status database_check(struct database *database, struct subtx_error *err)
{
    return check(database, (struct records_job){.mode = RECORDS_CHECK_ALL}, err);
}

enum subtx_status database_shrink(struct database *database, struct subtx_error *err)
{
    /* A damaged free list could name pages that are in use. */
    TRY(database_check(database, err));
    /* So that the last commit is no longer the newest, and what it freed can go too. */
    TRY(run_as_writer(database, &(struct waiter){0}, &(struct records_job){.mode = RECORDS_RESEAL},
                      err));
    /* As a write, so that no free page is used meanwhile. Reads that begin now need none. */
    return run_as_writer(database, &(struct waiter){0},
                         &(struct records_job){.mode = RECORDS_PUNCH}, err);
}

static enum subtx_status put_first_records(const struct environment *empty, struct subtx_error *err)
{
    return records_run(empty, &(struct records_job){.mode = RECORDS_CREATE}, err);
}

static void destroy(struct database *database)
{
    if (!database)
        return;
    path_in_use = database->environment.path;
    environment_close(&database->environment);
    path_in_use = NULL;
    cleanup_close(&database->environment.dir_fd);
    free(database->environment.path);
    pthread_mutex_destroy(&database->mutex);
    free(database);
}

DEFINE_CLEANUP(struct database, destroy)

static enum subtx_status open_new(int dir_fd, const struct database_options *options,
                                  struct database **opened, struct subtx_error *err)
{
    AUTO(destroy_pointer) struct database *database = calloc(1, sizeof *database);
    if (!database)
        return error_memory(err);
    pthread_mutex_init(&database->mutex, NULL);
    database->process = getpid();
    database->describe_tag = options->describe_tag;
    struct environment *environment = &database->environment;
    *environment = (struct environment){.dir_fd = os_open_directory(dir_fd, "."),
                                        .path = text_format("%s", options->path),
                                        .format = options->format,
                                        .headroom = FIRST_HEADROOM_BYTES};
    if (environment->dir_fd < 0)
        return error_io(err, environment->dir_fd, "open the store", options->path);
    if (!environment->path)
        return error_memory(err);

    TRY(environment_prepare(environment, options->create ? put_first_records : NULL, err));
    uint64_t noted = environment_noted_commit(environment);
    TRY(check(database, (struct records_job){RECORDS_CHECK_START, .noted_commit = noted}, err));
    TRY(database_read(database, NULL, NULL, err));
    *opened = take_pointer(&database);
    return SUBTX_OK;
}

static enum subtx_status find_or_open(int dir_fd, const struct database_options *options,
                                      struct database **opened, struct subtx_error *err)
{
    struct os_info info;
    int rc = os_fill_standard_descriptors();
    if (rc == 0)
        rc = os_stat(dir_fd, "", &info);
    if (rc != 0)
        return error_io(err, rc, "open the store", options->path);

    dev_t device = info.device;
    struct database *database = open_databases;
    while (database && (database->device != device || database->inode != info.inode ||
                        database->process != getpid()))
        database = database->next;
    if (!database) {
        TRY(open_new(dir_fd, options, &database, err));
        database->device = device;
        database->inode = info.inode;
        database->next = open_databases;
        open_databases = database;
    }
    database->users++;
    *opened = database;
    return SUBTX_OK;
}

enum subtx_status database_open(int dir_fd, const struct database_options *options,
                                struct database **database, struct subtx_error *err)
{
    pthread_mutex_lock(&open_databases_mutex);
    enum subtx_status status = find_or_open(dir_fd, options, database, err);
    pthread_mutex_unlock(&open_databases_mutex);
    return status;
}

void database_close(struct database *database)
{
    if (!database)
        return;
    pthread_mutex_lock(&open_databases_mutex);
    if (--database->users == 0) {
        struct database **link = &open_databases;
        while (*link != database)
            link = &(*link)->next;
        *link = database->next;
        destroy(database);
    }
    pthread_mutex_unlock(&open_databases_mutex);
}
