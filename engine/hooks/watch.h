/*
 * watch.h: the calls that are pending in one project, of all agents, while its recording is open.
 *
 *     open ──its end is told──────────────► dropped, or background if it runs on
 *     open ──its turn is over, or undone──► lapsed ──its end is told after all──► dropped
 *     open, background ──OPEN_MS──────────► lapsed ──KEPT_MS, or its session ends──► dropped
 *
 * A lapsed call takes no change but at its own end, which some agents tell late.
 *
 * No change is adopted twice, since watch_adopt() moves every pending call's old version on.
 */
#ifndef ENGINE_HOOKS_WATCH_H
#define ENGINE_HOOKS_WATCH_H

#include "engine/hooks/intent.h"
#include "journal/base/map.h"
#include "journal/interface/recorded.h"

enum {
    CALL_OPEN_MS = 15 * 60 * 1000,
    CALL_KEPT_MS = 24 * 3600 * 1000,
};

/* These values are stored. */
enum call_state {
    CALL_OPEN = 0,
    CALL_BACKGROUND = 1,
    CALL_LAPSED = 2,
};

/* What the present event says of a call. */
enum call_end {
    END_NONE,
    END_UNTOLD, /* it is over, and may never have run */
    END_FAILED,
    END_DONE,
};

struct pending_file {
    const char *path;
    struct tool_intent intent;
    bool is_outdated; /* the intent's result is, since a file tool has changed the file */
    bool is_taken;    /* the tool's change has been adopted */
    /*
     * Its old version may be half a save, or is not the one that the edit was worked out on. Going
     * from that to the tool's very result is more than the tool's work, so it is inferred.
     */
    bool is_doubtful;
};

struct pending {
    const char *name; /* of its memo; later calls sort later */
    const char *session;
    const char *sub_agent;
    const char *id; /* a digest */
    struct recorded_work work;
    const char *task;
    const char *tool;
    const char *summary;
    int64_t started_ms;
    enum call_state state;
    bool is_command;
    bool has_missed;   /* changes went to nobody while it had lapsed */
    bool is_listed;    /* in its work's trail, before it ended */
    struct list files; /* struct pending_file */
    struct list kept;  /* struct kept_version: those, and the folders that they lack */

    enum call_end end;
    bool has_adopted;
    bool is_changed;
    bool is_dropped;
};

/* Zero but for the first three. */
struct watch {
    struct subtx_journal *journal;
    const char *root;
    int64_t now_ms; /* since the epoch */

    struct recording *recording;
    struct arena arena;
    struct list calls; /* struct pending, oldest first */
    /* The struct kept_version of paths where the baseline is behind, through no command's doing. */
    struct list known;
    struct map known_by_path;
    uint64_t place; /* in history, up to which subtx's own work has been allowed for */
    bool is_stored;
    bool is_changed;
};

/*
 * A lapsed call that is due to be dropped always counts. Writes nothing, and waits for nobody.
 * False if the store cannot be read.
 */
bool watch_has_calls(struct subtx_journal *journal, bool counting_lapsed);

MUST_CHECK enum subtx_status watch_open(struct watch *watch, struct subtx_error *err);
MUST_CHECK enum subtx_status watch_save(struct watch *watch, struct subtx_error *err);
void watch_release(struct watch *watch);

/* A new open call that starts now; NULL without memory. */
struct pending *watch_add_call(struct watch *watch);
bool watch_has_command(const struct watch *watch);
/* NULL if the call does not name it. */
struct pending_file *pending_file_of(const struct pending *call, const char *path);

/* `changes` are struct recorded_change. */
MUST_CHECK enum subtx_status watch_adopt(struct watch *watch, struct pending *call,
                                         const struct list *changes, enum evidence evidence,
                                         struct subtx_error *err);
/* Adds a struct recorded_change if what is at that path now differs. */
MUST_CHECK enum subtx_status watch_compare(struct watch *watch, const struct kept_version *kept,
                                           struct list *changes, struct subtx_error *err);
/* Takes what subtx itself has changed since the last look for nobody else's work. */
MUST_CHECK enum subtx_status watch_allow_for_subtx(struct watch *watch, struct subtx_error *err);
/* Adds the paths that a transaction has written, deleted or moved. */
void watch_list_paths(const struct subtx_report *report, struct arena *arena, struct list *paths);

#endif
