/*
 * wave.h: steps that are published together, with the open folders that they are in.
 *
 * No step of a wave is at or under another's path, so their order on the disk does not matter
 * (invariant 5), and the wave shares its writes to the store and the syncs of its folders.
 */
#ifndef JOURNAL_PUBLISH_WAVE_H
#define JOURNAL_PUBLISH_WAVE_H

#include "journal/publish/log.h"
#include "journal/publish/swap.h"

enum {
    WAVE_STEPS = 256,
    WAVE_FOLDERS = 64,
};

enum swap_state {
    SWAP_UNKNOWN, /* after a crash or an I/O error, only looking tells */
    SWAP_NOT_MADE,
    SWAP_MADE,
};

/* Enough to tell, in one call, that a file was not written or replaced. Zero for a folder. */
struct stamp {
    uint64_t inode;
    uint64_t size;
    uint64_t modified_ns;
};

/* A step on its way. A descriptor is a negative errno value if its folder could not be opened. */
struct flight {
    struct step *step;
    int folder_fd;
    int destination_fd;
    int staged_fd;     /* until it is synced */
    struct stamp seen; /* of what the step replaces or moves */
    enum swap_state swap;
    enum step_status outcome;
    bool in_doubt; /* the outcome is only presumed */
    bool raced;    /* another writer's file came out, and was put back */
};

struct wave {
    const struct publisher *publisher;
    struct flight flights[WAVE_STEPS];
    size_t count;
    struct {
        struct bytes path;
        int fd;
    } folders[WAVE_FOLDERS];
    size_t folder_count;
};

/* Closes the descriptors; the wave can then be filled again. */
void wave_release(struct wave *wave);
bool wave_has_room(const struct wave *wave);
struct flight *wave_add(struct wave *wave, struct step *step);
/* The last flight goes on in the folder of `path`. The wave borrows that. */
void wave_relocate_last(struct wave *wave, const char *path);
MUST_CHECK enum subtx_status wave_sync_folders(const struct wave *wave, struct subtx_error *err);
/* The conflict of a step whose folder is missing: see publish(). */
enum subtx_status wave_folder_gone(const char *path, struct subtx_error *err);

/* The step's temporary, beside its target. */
struct temporary wave_temporary(const struct wave *wave, const struct step *step);

/* The names that the flight's swap works on. */
struct swap wave_swap(const struct wave *wave, const struct flight *flight);

/* Whether the step makes its new side under that name first. */
bool step_is_staged(const struct step *step);

PRINTF_LIKE(2, 3) void wave_note(const struct wave *wave, const char *format, ...);

#endif
