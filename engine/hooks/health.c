#include "engine/hooks/health.h"

#include "engine/hooks/state_files.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

static int64_t modified_ms(int folder_fd, const char *name)
{
    struct os_info info;
    return name && os_stat(folder_fd, name, &info) == 0 ? info.modified_ns / 1000000 : 0;
}

struct hook_health hook_health_read(struct arena *arena, const char *agent)
{
    const char *path = state_files_path(arena, "health");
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

/* Truncating sets a file's time, even on a full disk. */
void hook_health_note_event(const char *agent)
{
    AUTO_CLOSE int fd = state_files_open("health");
    state_files_write(fd, agent, O_TRUNC, bytes_of(""));
}

void hook_health_note_failure(const char *agent, const char *failure)
{
    AUTO_CLOSE int fd = state_files_open("health");
    AUTO_FREE char *name = text_format("%s.failure", agent);
    state_files_write(fd, name, O_TRUNC, bytes_of(failure));
}
