#include "engine/hooks/health.h"

#include "journal/interface/project.h"
#include "journal/os/file.h"
#include "journal/os/os.h"
#include "journal/records/folder.h"

/* NULL if there is nowhere to keep stores. */
static const char *folder_path(struct arena *arena)
{
    struct subtx_error ignored;
    AUTO_FREE char *home = NULL;
    if (journal_home(NULL, &home, &ignored) != SUBTX_OK)
        return NULL;
    return arena_format(arena, "%s/.hooks", home);
}

static int64_t modified_ms(int folder_fd, const char *name)
{
    struct os_info info;
    return name && os_stat(folder_fd, name, &info) == 0 ? info.modified_ns / 1000000 : 0;
}

struct hook_health hook_health_read(struct arena *arena, const char *agent)
{
    const char *path = folder_path(arena);
    AUTO_CLOSE int fd = path ? os_open_path(path) : -1;
    if (fd < 0)
        return (struct hook_health){0};
    struct hook_health health = {
        .last_event_ms = modified_ms(fd, agent),
        .last_failure_ms = modified_ms(fd, arena_format(arena, "%s.failure", agent)),
    };
    if (health.last_failure_ms) {
        struct bytes text = file_read(arena, arena_format(arena, "%s/%s.failure", path, agent), 0);
        health.failure = text.size ? text.data : "the disk had no room to note the cause";
    }
    return health;
}

static void note(const char *agent, const char *suffix, const char *text)
{
    AUTO(arena_release) struct arena arena = {0};
    const char *path = folder_path(&arena);
    const char *name = arena_format(&arena, "%s%s", agent, suffix);
    AUTO_CLOSE int folder_fd = path && name ? folder_make_with_parents(path) : -1;
    if (folder_fd < 0)
        return;
    /* Truncating sets the time, even on a full disk. */
    AUTO_CLOSE int fd = os_open(folder_fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK, 0600);
    if (fd >= 0 && os_write_all(fd, bytes_of(text)) < 0)
        return;
}

void hook_health_note_event(const char *agent)
{
    note(agent, "", "");
}

void hook_health_note_failure(const char *agent, const char *failure)
{
    note(agent, ".failure", failure);
}
