#include "engine/confine/process/reaper.h"

#include "engine/confine/process/descendants.h"
#include "engine/confine/process/system.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

enum {
    PAUSE_MS = 1,
};

bool reaper_has(pid_t id)
{
    return descendants_include(getpid(), id);
}

pid_t reaper_process_of(pid_t thread)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", (int)thread);
    AUTO(buffer_release) struct buffer text = {0};
    const char *line = system_read(path, &text) == 0 ? strstr(buffer_text(&text), "\nTgid:") : NULL;
    return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : -1;
}

bool reaper_find(bool (*matches)(pid_t process, void *context), void *context)
{
    DIR *all = opendir("/proc");
    bool is_found = false;
    for (const struct dirent *entry; all && !is_found && (entry = readdir(all));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        is_found = id > 0 && reaper_has(id) && matches(id, context);
    }
    if (all)
        closedir(all);
    return is_found;
}

/* A child keeps its id, and its group's, until it is reaped. No fork escapes a group's signal. */
static void kill_with_group(pid_t child)
{
    pid_t group = getpgid(child);
    if (group > 0 && group != getpgrp())
        kill(-group, SIGKILL);
    kill(child, SIGKILL);
}

struct ending {
    pid_t first; /* 0 once it is reaped */
    int status;
};

/* It must not wait: a child that is traced cannot be reaped until its tracer has been killed. */
static void end_child(pid_t child, struct ending *ending)
{
    kill_with_group(child);
    siginfo_t info = {0};
    waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | __WALL);
    if (info.si_pid && child == ending->first)
        *ending = (struct ending){0, info.si_status + (info.si_code == CLD_EXITED ? 0 : 128)};
}

static bool end_if_child(pid_t process, void *ending)
{
    struct process_state state;
    if (descendants_read_state(process, &state) && state.parent == getpid())
        end_child(process, ending);
    return false;
}

static bool has_children(void)
{
    siginfo_t ignored;
    return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 || errno != ECHILD;
}

int reaper_end_all(pid_t first)
{
    struct ending ending = {first, 0};
    end_child(first, &ending);
    while (has_children()) {
        poll(NULL, 0, PAUSE_MS);
        reaper_find(end_if_child, &ending);
    }
    return ending.status;
}
