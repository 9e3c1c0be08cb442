#include "engine/request/side_store.h"

#include "engine/request/overview.h"
#include "engine/request/runner.h"
#include "journal/interface/project.h"
#include "journal/os/os.h"

enum subtx_status side_store_open(struct store *store, const struct request *project,
                                  struct side_folder folder, enum store_mode mode,
                                  struct subtx_journal **journal, struct subtx_error *err)
{
    bool creates = mode == STORE_CREATE;
    TRY(creates ? request_open_journal(project, 0, journal, err)
                : overview_open_journal(project, journal, err));
    if (!*journal)
        return SUBTX_OK;
    AUTO_FREE char *path = text_format("%s/%s", subtx_journal_store(*journal), folder.name);
    if (!path)
        return error_memory(err);
    int fd = (creates ? folder_make : os_open_directory)(journal_store_fd(*journal), folder.name);
    struct database_options options = {.path = path, .format = folder.format, .create = creates};
    store->owners_name = folder.owners_name;
    enum subtx_status status = folder_open(store, fd, &options, err);
    return status == SUBTX_NOT_FOUND && !creates ? SUBTX_OK : status;
}
