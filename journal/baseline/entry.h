/* entry.h: what the baseline knows of one name, of one folder and of one change. */
#ifndef JOURNAL_BASELINE_ENTRY_H
#define JOURNAL_BASELINE_ENTRY_H

#include "journal/base/codec.h"
#include "journal/git/objects.h"
#include "journal/interface/baseline.h"
#include "journal/os/os.h"

/* These values are stored. */
enum keeping {
    KEPT_AS_LISTED = 0, /* a folder with a listing of its own, or nothing at all */
    KEPT_STORED = 1,
    KEPT_IN_GIT = 2,
    OMITTED_IGNORED = 3,
    OMITTED_UNREADABLE = 4,
    OMITTED_TOO_LARGE = 5,
    OMITTED_NO_ROOM = 6,
    OMITTED_CHANGING = 7,
    OMITTED_TOO_MANY = 8,
};

/* Zero is an absent one. */
struct entry {
    const char *name;
    uint64_t stamp; /* 0 if the file could change again and keep it */
    uint32_t mode;  /* with the type */
    uint32_t owner;
    uint32_t group;
    enum keeping keeping;
    uint64_t size;
    struct bytes attributes; /* as tree/attributes.h has them */
    union {
        struct {
            uint64_t number;
            struct hash hash;
        } stored;
        struct {
            const char *objects; /* git's folder of them; relative if it is in the project */
            struct object_id id;
        } git;
    };
};

/* Tells one version from another, and is never 0. A folder's covers the names in it. */
uint64_t stamp_of(const struct os_info *info);
/* Without the attributes, or where the contents are. */
struct entry entry_of(const char *name, const struct os_info *info);
enum kind entry_kind(const struct entry *entry);
bool entry_is_omitted(const struct entry *entry);
/* Type, mode, owners and attributes. */
bool entry_same_metadata(const struct entry *a, const struct entry *b);

struct listing {
    const char *path;
    uint64_t stamp;      /* as in an entry */
    uint64_t git_stamp;  /* see sources.h; 0 unless it is the root or holds `.git` */
    const char *objects; /* for all of its entries; "" for none */
    size_t count;
    struct entry *entries; /* sorted by name; NULL while they are only `encoded` */
    struct bytes encoded;

    _Atomic bool has_changed; /* since it was stored */
    bool was_visited;
};

/* Leaves out absent entries. */
void listing_encode(struct buffer *record, const struct listing *listing);
/* Points into `record`, and leaves the entries encoded. False if it is malformed. */
MUST_CHECK bool listing_decode(struct bytes record, struct listing *listing);
/* Takes the next of the encoded entries, for only its name and its stamp. */
const char *listing_take_stamp(struct decoder *encoded, uint64_t *stamp);
/* They are copies. NULL if they are malformed, or the arena has failed. */
struct entry *listing_decode_entries(const struct listing *listing, struct arena *arena);

struct change {
    struct baseline_change shown; /* first, so that either leads to the other */
    struct entry before;
    struct entry after;
};

/* Copies the entries, but not `path`. */
struct change *change_new(struct arena *arena, const char *path, const struct entry *before,
                          const struct entry *after, int64_t changed_ns);
void change_encode(struct buffer *record, const struct change *change);
struct change *change_decode(struct decoder *record, struct arena *arena);

#endif
