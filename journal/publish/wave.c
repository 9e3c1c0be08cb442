#include "journal/publish/wave.h"

#include "journal/base/path.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>

void wave_release(struct wave *wave)
{
    for (; wave->count > 0; wave->count--)
        cleanup_close(&wave->flights[wave->count - 1].staged_fd);
    for (; wave->folder_count > 0; wave->folder_count--)
        cleanup_close(&wave->folders[wave->folder_count - 1].fd);
}

bool wave_has_room(const struct wave *wave)
{
    return wave->count < WAVE_STEPS && wave->folder_count + 3 <= WAVE_FOLDERS;
}

static int folder_of(struct wave *wave, const char *path)
{
    struct bytes parent = path_parent(bytes_of(path));
    for (size_t i = wave->folder_count; i-- > 0;)
        if (bytes_equal(wave->folders[i].path, parent))
            return wave->folders[i].fd;
    int fd = tree_open_folder(wave->publisher->tree, parent);
    wave->folders[wave->folder_count].path = parent;
    wave->folders[wave->folder_count++].fd = fd;
    return fd;
}

struct flight *wave_add(struct wave *wave, struct step *step)
{
    assert(wave_has_room(wave));
    struct flight *flight = &wave->flights[wave->count++];
    *flight = (struct flight){.step = step, .staged_fd = -1};
    /* Folders are synced in this order, so a move that a disk tears leaves two names, not none. */
    flight->destination_fd = folder_of(wave, step->destination ? step->destination : step->path);
    flight->folder_fd = folder_of(wave, step->path);
    return flight;
}

void wave_relocate_last(struct wave *wave, const char *path)
{
    struct flight *flight = &wave->flights[wave->count - 1];
    int fd = folder_of(wave, path);
    const struct step *step = flight->step;
    if (!step->destination ||
        bytes_equal(path_parent(bytes_of(step->path)), path_parent(bytes_of(step->destination))))
        flight->destination_fd = fd;
    flight->folder_fd = fd;
}

enum subtx_status wave_sync_folders(const struct wave *wave, struct subtx_error *err)
{
    for (size_t i = 0; i < wave->folder_count; i++) {
        int rc = wave->folders[i].fd >= 0 ? os_sync(wave->folders[i].fd) : 0;
        if (rc < 0) {
            struct bytes path = wave->folders[i].path;
            char text[SUBTX_PATH_MAX + 2];
            snprintf(text, sizeof text, "%.*s%s", (int)path.size, path.data, path.size ? "" : ".");
            return error_sync(err, rc, text);
        }
    }
    return SUBTX_OK;
}

enum subtx_status wave_folder_gone(const char *path, struct subtx_error *err)
{
    enum subtx_status status =
        error_path(err, SUBTX_CONFLICT, "conflict", path,
                   "somebody else removed the folder of %s just now; look at it again", path);
    err->system_error = ENOENT;
    return status;
}

struct temporary wave_temporary(const struct wave *wave, const struct step *step)
{
    return temporary_of(wave->publisher->nonce, step->index);
}

struct swap wave_swap(const struct wave *wave, const struct flight *flight)
{
    const struct step *step = flight->step;
    return (struct swap){
        .tree = wave->publisher->tree,
        .folder_fd = flight->folder_fd,
        .name = path_name(step->path),
        .temporary = wave_temporary(wave, step),
        .destination_fd = flight->destination_fd,
        .destination = path_name(step->destination ? step->destination : step->path),
    };
}

bool step_is_staged(const struct step *step)
{
    return step_action(step) == STEP_CREATE || step_action(step) == STEP_REPLACE;
}

void wave_note(const struct wave *wave, const char *format, ...)
{
    AUTO(buffer_release) struct buffer note = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&note, format, arguments);
    va_end(arguments);
    if (!note.failed)
        wave->publisher->log.note(wave->publisher->log.context, buffer_text(&note));
}
