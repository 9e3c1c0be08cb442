#include "journal/publish/swap.h"

#include "journal/tree/observe.h"

#include <errno.h>

static int check_vacant(int folder_fd, const char *name)
{
    struct os_info info;
    int rc = os_stat(folder_fd, name, &info);
    return rc == 0 ? -EEXIST : rc == -ENOENT ? 0 : rc;
}

/* Otherwise a power cut could keep the removal of a file's old name, and not its new one. */
static int sync_names(struct swap *swap, int folder_fd)
{
    int rc = os_sync(folder_fd);
    swap->unsynced = rc < 0;
    return rc;
}

static int add_name(int from_fd, const char *from, int to_fd, const char *to)
{
    int rc = os_link(from_fd, from, to_fd, to);
    return rc == -EPERM || rc == -EMLINK || rc == -ENOSYS ? -EOPNOTSUPP : rc;
}

/* Before a name is given up: whether link() could fill it again. */
static int try_linking(struct swap *swap, const char *name)
{
    struct os_info first;
    struct os_info second;
    struct temporary trial = temporary_beside(&swap->temporary, "trial");
    int rc = os_stat(swap->folder_fd, name, &first);
    if (rc < 0 || S_ISDIR(first.mode))
        return rc;
    rc = add_name(swap->folder_fd, name, swap->folder_fd, trial.name);
    if (rc < 0)
        return rc;
    swap->torn = true;
    rc = os_stat(swap->folder_fd, trial.name, &second);
    if (rc == 0)
        rc = os_stat(swap->folder_fd, name, &first);
    swap->renumbered = rc == 0 && first.inode != second.inode;
    if (rc == 0)
        rc = os_unlink(swap->folder_fd, trial.name);
    swap->torn = rc < 0;
    return rc;
}

/* A plain rename of a folder can replace nothing but an empty folder. */
static int rename_folder(int from_fd, const char *from, int to_fd, const char *to)
{
    int rc = check_vacant(to_fd, to);
    if (rc == 0)
        rc = os_rename(from_fd, from, to_fd, to, OS_RENAME_REPLACE);
    return rc == -ENOTEMPTY || rc == -ENOTDIR ? -EEXIST : rc;
}

/* Gives what we have under `own` a vacant name. Sets `linked` if it still has the old one too. */
static int fill(const struct swap *swap, const char *own, int to_fd, const char *to, bool *linked)
{
    int rc = os_rename(swap->folder_fd, own, to_fd, to, OS_RENAME_NO_REPLACE);
    if (!os_lacks_rename(rc))
        return rc;
    struct os_info info;
    rc = os_stat(swap->folder_fd, own, &info);
    if (rc < 0 || S_ISDIR(info.mode))
        return rc < 0 ? rc : rename_folder(swap->folder_fd, own, to_fd, to);
    rc = add_name(swap->folder_fd, own, to_fd, to);
    *linked = rc == 0;
    return rc;
}

/* Removes our name of a file that has another in `other_fd`. */
static int drop(struct swap *swap, const char *own, int other_fd)
{
    int rc = sync_names(swap, other_fd);
    return rc < 0 ? rc : os_unlink(swap->folder_fd, own);
}

static int hand_over(struct swap *swap, const char *own, int to_fd, const char *to)
{
    bool linked = false;
    int rc = fill(swap, own, to_fd, to, &linked);
    if (linked)
        rc = drop(swap, own, to_fd);
    swap->torn = rc < 0 && (swap->torn || linked);
    return rc;
}

int swap_rename_own(int folder_fd, const char *from, const char *to)
{
    int rc = os_rename(folder_fd, from, folder_fd, to, OS_RENAME_NO_REPLACE);
    if (!os_lacks_rename(rc))
        return rc;
    rc = check_vacant(folder_fd, to);
    return rc < 0 ? rc : os_rename(folder_fd, from, folder_fd, to, OS_RENAME_REPLACE);
}

/* Takes the name's file to `own`, provided that `successor` could then be given a name. */
static int vacate(struct swap *swap, const char *own, const char *successor)
{
    int rc = os_rename(swap->folder_fd, swap->name, swap->folder_fd, own, OS_RENAME_NO_REPLACE);
    if (!os_lacks_rename(rc))
        return rc;
    rc = try_linking(swap, successor);
    return rc < 0 ? rc : swap_rename_own(swap->folder_fd, swap->name, own);
}

static int finish_exchange(struct swap *swap, const char *aside)
{
    int fd = swap->folder_fd;
    int rc = sync_names(swap, fd);
    if (rc == 0)
        rc = os_rename(fd, aside, fd, swap->temporary.name, OS_RENAME_REPLACE);
    if (rc != -ENOTDIR)
        return rc;
    /* Somebody had just put a folder in the file's place, and a folder replaces no file. */
    rc = os_unlink(fd, swap->temporary.name);
    return rc < 0 ? rc : os_rename(fd, aside, fd, swap->temporary.name, OS_RENAME_REPLACE);
}

int swap_exchange(struct swap *swap)
{
    int fd = swap->folder_fd;
    int rc = os_rename(fd, swap->temporary.name, fd, swap->name, OS_RENAME_EXCHANGE);
    if (!os_lacks_rename(rc))
        return rc;
    struct temporary aside = temporary_beside(&swap->temporary, "aside");
    rc = vacate(swap, aside.name, swap->temporary.name);
    if (rc < 0)
        return rc;
    /* No sync comes between these two, since every moment without the name can mislead a reader. */
    bool linked = false;
    rc = fill(swap, swap->temporary.name, fd, swap->name, &linked);
    if (rc == 0)
        rc = finish_exchange(swap, aside.name);
    swap->torn = rc < 0;
    return rc;
}

int swap_place(struct swap *swap)
{
    const char *own = swap->temporary.name;
    int rc = os_rename(swap->folder_fd, own, swap->destination_fd, swap->destination,
                       OS_RENAME_NO_REPLACE);
    if (!os_lacks_rename(rc))
        return rc;
    rc = try_linking(swap, own);
    return rc < 0 ? rc : hand_over(swap, own, swap->destination_fd, swap->destination);
}

int swap_take_out(struct swap *swap)
{
    return vacate(swap, swap->temporary.name, swap->name);
}

/* On FUSE a writer stays with the old name, where observe_at() finds it only in the same folder. */
static int check_no_writer(const struct swap *swap, const char *name)
{
    bool busy = false;
    int rc =
        swap->destination_fd == swap->folder_fd ? 0 : observe_writer(swap->folder_fd, name, &busy);
    return rc == 0 && busy ? -ETXTBSY : rc;
}

int swap_move(struct swap *swap)
{
    int to_fd = swap->destination_fd;
    int rc = os_rename(swap->folder_fd, swap->name, to_fd, swap->destination, OS_RENAME_NO_REPLACE);
    if (!os_lacks_rename(rc))
        return rc;
    struct os_info info;
    rc = os_stat(swap->folder_fd, swap->name, &info);
    if (rc < 0 || S_ISDIR(info.mode))
        return rc < 0 ? rc : rename_folder(swap->folder_fd, swap->name, to_fd, swap->destination);

    rc = check_vacant(to_fd, swap->destination);
    if (rc == 0)
        rc = check_no_writer(swap, swap->name);
    if (rc == 0)
        rc = swap_take_out(swap);
    if (rc < 0)
        return rc;
    swap->torn = true;
    /* Or the file could keep its old name beside the new one. */
    rc = sync_names(swap, swap->folder_fd);
    if (rc == 0)
        rc = check_no_writer(swap, swap->temporary.name);
    return rc < 0 ? rc : hand_over(swap, swap->temporary.name, to_fd, swap->destination);
}

static int look(const struct swap *swap, int folder_fd, const char *name, struct observation *seen)
{
    *seen = (struct observation){0};
    int rc = folder_fd < 0 ? folder_fd : observe_at(swap->tree, folder_fd, name, NULL, seen);
    return os_is_missing(rc) ? 0 : rc;
}

static bool is_absent(const struct observation *seen)
{
    return seen->version.state.kind == KIND_ABSENT;
}

/* 1 if what we have under `own` is the very file that `other` is, else 0 or a negative errno value.
 */
static int is_second_name(struct swap *swap, const char *own, const struct observation *seen,
                          const struct observation *other)
{
    const struct version *version = &seen->version;
    if (!state_has_content(&version->state))
        return 0;
    if (identity_equal(&version->identity, &other->version.identity))
        return 1;
    if (version->identity.handle != 0 || seen->busy ||
        !state_equal(&version->state, &other->version.state))
        return 0;
    /* Equal files are all that tells where each name has a number of its own. */
    int rc = try_linking(swap, own);
    return rc == 0 ? swap->renumbered : rc == -EOPNOTSUPP ? 0 : rc;
}

static bool is_stored(const struct observation *seen, const struct step *step)
{
    const struct state *state = &seen->version.state;
    return state_has_content(state) && !seen->busy &&
           (state_equal(state, &step->before.state) || state_equal(state, &step->after.state));
}

/* Gives the name its file back, which has been under `own`. -EEXIST if it is another's now. */
static int bring_back(struct swap *swap, const char *own, const struct observation *seen)
{
    struct observation named;
    int rc = look(swap, swap->folder_fd, swap->name, &named);
    if (rc == 0)
        rc = is_second_name(swap, own, seen, &named);
    if (rc != 0)
        return rc < 0 ? rc : drop(swap, own, swap->folder_fd);
    rc = is_absent(&named) ? hand_over(swap, own, swap->folder_fd, swap->name) : -EEXIST;
    return rc == -EOPNOTSUPP ? -EEXIST : rc;
}

static int mend_exchange(struct swap *swap, const struct step *step,
                         const struct observation *temporary, const struct observation *named,
                         struct temporary *stranded)
{
    struct temporary aside = temporary_beside(&swap->temporary, "aside");
    struct observation old;
    int rc = look(swap, swap->folder_fd, aside.name, &old);
    if (rc < 0)
        return rc;
    /* By identity alone: here the temporary may be somebody's save of the bytes that we wrote. */
    if (is_absent(&old))
        return identity_equal(&temporary->version.identity, &named->version.identity)
                   ? drop(swap, swap->temporary.name, swap->folder_fd)
                   : 0;
    rc = is_absent(temporary) ? identity_equal(&named->version.identity, &step->after.identity)
                              : is_second_name(swap, swap->temporary.name, temporary, named);
    if (rc != 0)
        return rc < 0 ? rc : finish_exchange(swap, aside.name);
    rc = bring_back(swap, aside.name, &old);
    if (rc != -EEXIST)
        return rc;

    /* The name's file may be all of `echo line >>name`. With no trace of us, the path is held. */
    rc = is_stored(temporary, step) ? os_unlink(swap->folder_fd, swap->temporary.name) : 0;
    if (rc == 0 && is_stored(&old, step))
        return drop(swap, aside.name, swap->folder_fd);
    *stranded = aside;
    return rc;
}

int swap_mend(struct swap *swap, const struct step *step, struct temporary *stranded)
{
    *stranded = (struct temporary){""};
    swap->torn = false;
    struct temporary trial = temporary_beside(&swap->temporary, "trial");
    int rc = check_vacant(swap->folder_fd, trial.name);
    if (rc == -EEXIST)
        rc = os_unlink(swap->folder_fd, trial.name);

    struct observation temporary = {0};
    struct observation placed = {0};
    if (rc == 0)
        rc = look(swap, swap->folder_fd, swap->temporary.name, &temporary);
    if (rc == 0)
        rc = look(swap, swap->destination_fd, swap->destination, &placed);
    if (rc < 0)
        return rc;
    if (step_action(step) == STEP_REPLACE)
        return mend_exchange(swap, step, &temporary, &placed, stranded);
    rc = is_second_name(swap, swap->temporary.name, &temporary, &placed);
    if (rc != 0)
        return rc < 0 ? rc : drop(swap, swap->temporary.name, swap->destination_fd);
    if (!step->destination || is_absent(&temporary))
        return 0;
    rc = bring_back(swap, swap->temporary.name, &temporary);
    /* Then it is as if they had made a new file just after the move. */
    if (rc == -EEXIST && swap->destination_fd >= 0)
        rc = hand_over(swap, swap->temporary.name, swap->destination_fd, swap->destination);
    if (rc != -EEXIST && rc != -EOPNOTSUPP)
        return rc;
    *stranded = swap->temporary;
    return 0;
}
