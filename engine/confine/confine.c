#include "engine/confine/confine.h"

#include "engine/confine/launch.h"
#include "engine/confine/system.h"
#include "journal/os/clock.h"
#include "journal/os/os.h"

/* Every system has this folder, no project is in it, and only the room sees it covered. */
#define STAGE "/dev/pts"

enum {
    PATIENCE_MS = 60 * 1000,
};

enum subtx_status sandbox_probe(const char *root, struct subtx_error *err)
{
    AUTO_CLOSE int root_fd = os_open_path(root);
    if (root_fd < 0)
        return error_io(err, root_fd, "open", root);
    AUTO(room_close) struct room room = ROOM_CLOSED;
    TRY(room_open(&room, STAGE, err));
    int rc = os_make_directory(room.stage_fd, "upper", 0700);
    if (rc < 0)
        return error_io(err, rc, "prepare", "the sandbox");

    void *words[] = {"/bin/sh", "-c", ":"};
    struct launch launch = {
        .room = &room,
        .root_fd = root_fd,
        .layers_fd = room.stage_fd,
        .project = {{root}, STAGE "/upper", STAGE "/work"},
        .fence = {{.root = root},
                  .folder = root,
                  .arguments = {words, COUNT_OF(words), COUNT_OF(words)}},
        .deadline_ms = clock_monotonic_ms() + PATIENCE_MS,
    };
    AUTO(ending_release) struct ending ending = {0};
    enum subtx_status status = launch_run(&launch, &ending, err);
    return status == SUBTX_TIMEOUT ? system_refused(NEED_BUBBLEWRAP, "it hung", err) : status;
}
