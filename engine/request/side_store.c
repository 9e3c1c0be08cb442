#include "engine/request/side_store.h"

#include "engine/request/overview.h"
#include "engine/request/runner.h"
#include "journal/interface/project.h"
#include "journal/os/os.h"

#include <errno.h>

enum subtx_status side_store_open(struct side_store *store, const struct request *project,
                                  const char *name, uint64_t format, enum store_mode mode,
                                  struct subtx_error *err)
{
    bool creates = mode == STORE_CREATE;
    TRY(creates ? request_open_journal(project, 0, &store->journal, err)
                : overview_open_journal(project, &store->journal, err));
    if (!store->journal)
        return SUBTX_OK;
    store->path = text_format("%s/%s", subtx_journal_store(store->journal), name);
    if (!store->path)
        return error_memory(err);

    int store_fd = journal_store_fd(store->journal);
    int rc = creates ? os_make_directory(store_fd, name, 0700) : 0;
    if (rc < 0 && rc != -EEXIST)
        return error_io(err, rc, "create", store->path);
    store->fd = os_open_directory(store_fd, name);
    if (store->fd == -ENOENT && !creates)
        return SUBTX_OK;
    if (store->fd < 0)
        return error_io(err, store->fd, "open", store->path);

    struct database_options options = {.path = store->path, .format = format, .create = creates};
    enum subtx_status status = database_open(store->fd, &options, &store->database, err);
    return status == SUBTX_NOT_FOUND && !creates ? SUBTX_OK : status;
}

void side_store_close(struct side_store *store)
{
    database_close(store->database);
    cleanup_close(&store->fd);
    free(store->path);
    subtx_journal_close(store->journal);
    *store = (struct side_store)SIDE_STORE_CLOSED;
}
