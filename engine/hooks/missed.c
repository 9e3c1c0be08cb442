#include "engine/hooks/missed.h"

#include "engine/hooks/state_files.h"
#include "engine/json/print.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

#include <errno.h>

enum {
    KEPT_BYTES = 64 << 10,
};

void missed_add(const char *root, const struct recorded_work *work, const char *gap)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO_CLOSE int fd = state_files_open("missed");
    const char *name = state_files_name(&arena, root);
    struct os_info info;
    if (fd < 0 || !name || (os_stat(fd, name, &info) == 0 && info.size > KEPT_BYTES))
        return;
    AUTO_JSON cJSON *entry = cJSON_CreateObject();
    json_add_string(entry, "key", work->key);
    json_add_string(entry, "agent", work->agent);
    json_add_string(entry, "description", work->description);
    json_add_string(entry, "gap", gap);
    AUTO(buffer_release) struct buffer line = {0};
    buffer_append_byte(&line, '\n'); /* in front, in case the last one was cut short */
    json_print(&line, entry);
    state_files_write(fd, name, O_APPEND, buffer_bytes(&line));
}

/* NULL if there are none. */
static const char *find(struct arena *arena, const char *root)
{
    const char *folder = state_files_path(arena, "missed");
    const char *name = state_files_name(arena, root);
    const char *path = folder && name ? arena_format(arena, "%s/%s", folder, name) : NULL;
    return path && access(path, F_OK) == 0 ? path : NULL;
}

bool missed_any(const char *root)
{
    AUTO(arena_release) struct arena arena = {0};
    return find(&arena, root) != NULL;
}

static enum subtx_status note(struct recording *recording, struct bytes line,
                              struct subtx_error *err)
{
    AUTO_JSON cJSON *entry = NULL;
    enum subtx_status status = json_parse(line, &entry, err);
    if (status != SUBTX_OK && status != SUBTX_INVALID)
        return status;
    struct recorded_work work = {json_string(entry, "key"), json_string(entry, "agent"),
                                 json_string(entry, "description")};
    const char *gap = json_string(entry, "gap");
    if (work.key && work.agent && gap)
        return recording_note_gap(recording, &work, gap, err);
    work = (struct recorded_work){"unknown", "unknown", MISSED_DESCRIPTION};
    return recording_note_gap(
        recording, &work, "an agent's work was not recorded, and the disk had no room to say whose",
        err);
}

enum subtx_status missed_hand_over(const char *root, struct recording *recording,
                                   struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    const char *path = find(&arena, root);
    if (!path)
        return SUBTX_OK;
    struct bytes lines = file_read(&arena, path, 0);
    struct bytes rest = bytes_skip(lines, "\n");
    do
        TRY(note(recording, bytes_take_until(&rest, '\n'), err));
    while (rest.size > 0);
    TRY(recording_save(recording, err));
    /* If more have come meanwhile, all stay for the next time: a gap shows only once. */
    if (file_read(&arena, path, 0).size == lines.size && unlink(path) != 0)
        return error_io(err, -errno, "remove", path);
    return SUBTX_OK;
}
