#include "journal/publish/race.h"

#include "journal/base/limits.h"
#include "journal/git/diff.h"
#include "journal/git/merge.h"
#include "journal/tree/attributes.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    ROUNDS = 4, /* each is for one more write, which raced the swap of the round before */
    RESCUE_NAMES = 100,
};

int race_rescue(struct race *race)
{
    int rc = -EEXIST;
    for (int i = 1; rc == -EEXIST && i <= RESCUE_NAMES; i++) {
        snprintf(race->rescued, sizeof race->rescued, "%s", race->rescue_name);
        if (i > 1)
            snprintf(race->rescued, sizeof race->rescued, "%s.%d", race->rescue_name, i);
        rc = swap_rename_own(race->folder_fd, race->temporary.name, race->rescued);
    }
    if (rc < 0)
        race->rescued[0] = '\0';
    return rc;
}

struct text {
    struct observation seen;
    struct buffer content;
    struct buffer attributes;
};

static void text_release(struct text *text)
{
    buffer_release(&text->content);
    buffer_release(&text->attributes);
}

/* False unless it is a file that could be merged and replaced. */
static bool text_read(const struct race *race, const char *name, struct text *text)
{
    struct os_info info;
    if (os_stat(race->folder_fd, name, &info) < 0 || info.size > JOURNAL_TEXT_LIMIT_BYTES)
        return false;
    struct capture capture = {.content = sink_to_buffer(&text->content)};
    int rc = observe_at(race->tree, race->folder_fd, name, &capture, &text->seen);
    text->attributes = capture.attributes;
    return rc == 0 && text->seen.version.state.kind == KIND_FILE && !text->seen.busy &&
           text->seen.replaceable;
}

static bool has_metadata_of(const struct text *text, const struct state *other)
{
    struct state state = text->seen.version.state;
    state.size = other->size;
    state.content = other->content;
    return state_equal(&state, other);
}

/* `later` is an edit of `base`, and was made after the one in `earlier`. */
static bool join(struct bytes base, struct bytes earlier, struct bytes later, struct buffer *joined)
{
    struct subtx_error ignored;
    if (bytes_start_with(later, earlier) && !bytes_start_with(base, earlier)) {
        /* An editor saved its buffer twice. */
        buffer_append(joined, later.data, later.size);
    } else if (base.size > 0 && bytes_start_with(later, base) && !diff_is_binary(base)) {
        /* To a merge, two appends are a conflict. Here their order is known. */
        buffer_append(joined, earlier.data, earlier.size);
        buffer_append(joined, later.data + base.size, later.size - base.size);
    } else if (merge_three_way(base, earlier, later, joined, &ignored) != SUBTX_OK) {
        return false;
    }
    return !joined->failed;
}

static int stage(const struct race *race, struct bytes content, const struct text *like)
{
    const struct state *state = &like->seen.version.state;
    AUTO_CLOSE int fd =
        os_open(race->folder_fd, race->temporary.name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    int rc = fd < 0 ? fd : os_write_all(fd, content);
    if (rc == 0)
        rc = os_set_owner(fd, "", state->owner, state->group);
    if (rc == 0)
        rc = attributes_apply(fd, buffer_bytes(&like->attributes));
    if (rc == 0)
        rc = os_set_mode(fd, state->mode);
    /* Otherwise a power cut could leave the swapped-in file empty. */
    return rc < 0 ? rc : os_sync(fd);
}

/* Sets `swapped` unless the disk or the file's removal prevents that, which is no failure. */
static int swap_in(const struct race *race, struct bytes content, const struct text *like,
                   bool *swapped)
{
    /* Otherwise a power cut could keep the new temporary, and not the old one's visible name. */
    int rc = os_sync(race->folder_fd);
    if (rc < 0)
        return rc;
    bool staged = stage(race, content, like) == 0;
    struct swap swap = {race->tree, race->folder_fd, race->name, .temporary = race->temporary};
    if (staged)
        rc = swap_exchange(&swap);
    if (!staged || (!swap.torn && (rc == -ENOENT || rc == -EOPNOTSUPP))) {
        rc = os_unlink(race->folder_fd, race->temporary.name);
        return rc == -ENOENT ? 0 : rc;
    }
    *swapped = rc == 0;
    /* Otherwise a power cut could undo the swap, yet keep the removals that follow it. */
    return rc < 0 ? rc : os_sync(race->folder_fd);
}

/* Removes a rescued version that is now part of the file, unless it was written to again. */
static int clear_rescued(struct race *race, const char *name, const struct text *text)
{
    /* Otherwise a power cut could keep only the temporary, whose edit would be merged twice. */
    int rc = os_sync(race->folder_fd);
    struct observation seen = {0};
    if (rc == 0)
        rc = observe_at(race->tree, race->folder_fd, name, NULL, &seen);
    if (rc < 0)
        return rc;
    if (!seen.busy && state_equal(&seen.version.state, &text->seen.version.state))
        return os_unlink(race->folder_fd, name);
    snprintf(race->rescued, sizeof race->rescued, "%s", name);
    return 0;
}

static int merge_round(struct race *race, struct race_base base, int round, bool *merged);

/* Clears the temporary, which the swap of the merged file should have left equal to `replaced`. */
static int clear_replaced(struct race *race, const struct text *replaced, int round)
{
    const struct state *state = &replaced->seen.version.state;
    struct observation seen;
    int rc = observe_at(race->tree, race->folder_fd, race->temporary.name, NULL, &seen);
    if (rc < 0)
        return rc;
    if (!seen.busy && state_equal(&seen.version.state, state))
        return os_unlink(race->folder_fd, race->temporary.name);
    bool merged = false;
    return merge_round(race, (struct race_base){state, buffer_bytes(&replaced->content), true},
                       round + 1, &merged);
}

static int merge_round(struct race *race, struct race_base base, int round, bool *merged)
{
    AUTO(text_release) struct text named = {0};
    AUTO(text_release) struct text hidden = {0};
    AUTO(buffer_release) struct buffer joined = {0};
    const struct text *earlier = base.edited_in_temporary ? &named : &hidden;
    const struct text *later = base.edited_in_temporary ? &hidden : &named;
    bool merges =
        round < ROUNDS && text_read(race, race->name, &named) &&
        text_read(race, race->temporary.name, &hidden) &&
        join(base.content, buffer_bytes(&earlier->content), buffer_bytes(&later->content), &joined);
    /* Even if they merge: no record tells of what follows, so a crash must find a visible name. */
    int rc = race_rescue(race);
    if (rc < 0 || !merges)
        return rc;

    const struct text *like = has_metadata_of(later, base.state) ? earlier : later;
    rc = swap_in(race, buffer_bytes(&joined), like, merged);
    if (rc < 0 || !*merged)
        return rc;
    char spent[sizeof race->rescued];
    memcpy(spent, race->rescued, sizeof spent);
    race->rescued[0] = '\0';
    rc = clear_replaced(race, &named, round);
    return rc < 0 ? rc : clear_rescued(race, spent, &hidden);
}

int race_merge(struct race *race, struct race_base base, bool *merged)
{
    /* If a merge was cut short, the temporary may be its half-written result. */
    struct os_info info;
    if (os_stat(race->folder_fd, race->rescue_name, &info) != -ENOENT)
        return race_rescue(race);
    return merge_round(race, base, 0, merged);
}
