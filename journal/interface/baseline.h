/*
 * baseline.h: the last known state of the project, by which a command's changes are found.
 *
 *     before the command   recording_open, baseline_update, recording_save
 *     afterwards           recording_open, baseline_update, baseline_import for each change that
 *                          is wanted, recording_adopt, recording_save
 *
 * All who record in a project share its one baseline. Saving the recording marks an update's
 * changes as dealt with, in the same commit that adopts them. If it is not saved, the next update
 * reports them again. So no kill or power cut loses a change, or has it adopted twice.
 *
 * Contents are stored, unless git's current commit has the very same bytes. Left out are `.git`,
 * special files, ignored folders and untracked folders of dependencies; of such a folder only the
 * deletion is reported, as a gap. Ignored files in other folders count. What enters or leaves by a
 * change of rules is no change.
 */
#ifndef JOURNAL_INTERFACE_BASELINE_H
#define JOURNAL_INTERFACE_BASELINE_H

#include "journal/interface/recorded.h"

/* Past a limit on bytes, a file's changes are still seen, but are gaps. The largest go first. */
enum {
    BASELINE_ENTRY_LIMIT = 500000, /* files, links and folders */
    BASELINE_STORED_LIMIT_BYTES = 512 << 20,
    BASELINE_FILE_LIMIT_BYTES = 64 << 20,
    BASELINE_IGNORED_LIMIT_BYTES = 16 << 20, /* of one ignored file */
};

struct baseline;

struct baseline_change {
    const char *path;
    enum kind before; /* never KIND_OPAQUE */
    enum kind after;
    bool is_ignored;    /* by git's rules */
    int64_t changed_ns; /* the ctime of what is there now; 0 if nothing is */
};

/*
 * Brings the baseline up to date, durably, or makes the first. Close it before the recording.
 *
 * SUBTX_LIMIT    ("baseline_too_large") The project has too many entries. No baseline is left, and
 *                for an hour the answer comes without another look.
 * SUBTX_TIMEOUT  ("store_busy") as records/lock.h says.
 */
MUST_CHECK enum subtx_status baseline_update(struct subtx_journal *journal,
                                             struct recording *recording,
                                             struct baseline **baseline, struct subtx_error *err);
void baseline_close(struct baseline *baseline);

struct baseline_limits {
    size_t entries;
    size_t stored_bytes;
    size_t file_bytes;
    size_t ignored_bytes;
};

/* The same under other limits than those above. */
MUST_CHECK enum subtx_status baseline_update_within(struct subtx_journal *journal,
                                                    struct recording *recording,
                                                    struct baseline_limits limits,
                                                    struct baseline **baseline,
                                                    struct subtx_error *err);

/* There was none to compare with, or it was damaged: whatever changed before is unknown. */
bool baseline_is_new(const struct baseline *baseline);
/* struct baseline_change, sorted by path. Each thing in a made or removed folder has its own. */
const struct list *baseline_changes(const struct baseline *baseline);

/*
 * Imports both versions of one of those changes, verified, into the recording. If either cannot be
 * had, `*gap` is a sentence for recording_note_gap() and `imported` is not set; else it is NULL.
 * Text lasts until the baseline is closed.
 */
MUST_CHECK enum subtx_status baseline_import(struct baseline *baseline,
                                             const struct baseline_change *change,
                                             struct recorded_change *imported, const char **gap,
                                             struct subtx_error *err);

/* Removes the baseline, or the memory of a refusal. Without either, it does nothing. */
MUST_CHECK enum subtx_status baseline_remove(struct subtx_journal *journal, uint64_t *freed_bytes,
                                             struct subtx_error *err);

DEFINE_CLEANUP(struct baseline, baseline_close)

#endif
