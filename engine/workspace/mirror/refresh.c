#include "engine/workspace/mirror/refresh.h"

#include "engine/workspace/common/layer.h"
#include "journal/base/sensitive.h"
#include "journal/interface/project.h"
#include "journal/os/clock.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#define SECOND_NS INT64_C(1000000000)

/* Of the few paths that are not simply as on the disk. The folders above them have one too. */
struct mark {
    bool is_hidden;
    bool is_cleaned;
    bool is_drafted; /* or something in it is */
};

struct walk {
    struct refresh *refresh;
    const struct draft_view *view;
    struct map marks;
    struct os_info store;
    struct buffer path; /* of the entry in hand */
    struct copier copier;
    uint64_t keeps_ctime; /* a FUSE device that has shown a ctime other than the mtime */
    struct subtx_error *err;
};

/* A folder of the project, and its copy. */
struct folder {
    struct folder *parent;
    int depth;
    struct os_info original; /* its mode is 0 if the folder is only scratch */
    int real_fd;             /* where its entries are on the disk; negative if nowhere */
    int copy_fd;
    bool is_fuse;
    bool is_moved;
    bool is_marked;
    bool holds_scratch;
    bool is_open;  /* its copy can be written to */
    bool has_gaps; /* something in it is left out for the command's sake */
    bool is_environment;
};

/* One name in such a folder. */
struct entry {
    const char *name;
    const struct mark *mark;
    const struct difference *scratch;
    struct view_entry original;  /* its mode is 0 if there is none */
    struct os_info copy;         /* likewise */
    struct manifest_entry *note; /* NULL if there is none, or is to be none */
};

static const char *path_of(const struct walk *walk)
{
    return buffer_text(&walk->path);
}

static enum subtx_status judge(const struct walk *walk, int rc)
{
    return copier_judge(rc, path_of(walk), walk->err);
}

/* Looking at the project */

static bool is_drafted(const struct entry *entry)
{
    return entry->mark && entry->mark->is_drafted;
}

static bool is_cleaned(const struct entry *entry)
{
    return entry->mark && entry->mark->is_cleaned;
}

static enum subtx_status look_up(struct walk *walk, const struct folder *folder,
                                 struct entry *entry)
{
    int rc = is_drafted(entry) ? draft_view_entry(walk->view, path_of(walk), walk->refresh->arena,
                                                  &entry->original)
                               : os_stat(folder->real_fd, entry->name, &entry->original.info);
    return os_is_missing(rc) || rc == -EACCES ? SUBTX_OK : judge(walk, rc);
}

static bool is_moved(const struct walk *walk, const struct folder *folder,
                     const struct entry *entry)
{
    const char *real = entry->original.real;
    return is_drafted(entry) ? real && strcmp(real, path_of(walk)) != 0 : folder->is_moved;
}

static enum subtx_status may_show(struct walk *walk, const struct folder *folder,
                                  const struct entry *entry, bool *may)
{
    const char *name = entry->name;
    *may = !(entry->mark && entry->mark->is_hidden) &&
           !(name[0] == '.' && (path_in_git(name) || path_is_temporary(name))) &&
           folder->depth < MANIFEST_DEPTH_LIMIT && walk->path.size <= SUBTX_PATH_MAX;
    if (is_cleaned(entry))
        *may &= walk->copier.hooks.clean && S_ISREG(entry->original.info.mode);
    if (!*may || is_cleaned(entry) || !is_moved(walk, folder, entry))
        return SUBTX_OK;
    /* The searches for what is hidden pass over some folders, from which it may have come. */
    enum subtx_status status =
        transaction_check(walk->refresh->transaction, ACCESS_READ, path_of(walk), walk->err);
    *may = status == SUBTX_OK;
    return status == SUBTX_DENIED ? SUBTX_OK : status;
}

static bool is_same_folder(const struct os_info *a, const struct os_info *b)
{
    return a->inode == b->inode && a->device == b->device;
}

/* Not if it holds the kernel's own files, or if copying it would never end. */
static bool may_enter(const struct walk *walk, struct folder *folder)
{
    static const uint32_t kernels_own[] = {
        PROC_SUPER_MAGIC,    SYSFS_MAGIC,       DEVPTS_SUPER_MAGIC, CGROUP_SUPER_MAGIC,
        CGROUP2_SUPER_MAGIC, DEBUGFS_MAGIC,     TRACEFS_MAGIC,      SECURITYFS_MAGIC,
        BPF_FS_MAGIC,        AUTOFS_SUPER_MAGIC};
    const struct os_info *info = &folder->original;
    const struct folder *above = folder->parent;
    struct statfs volume = {0};
    folder->is_fuse = above->is_fuse;
    if (info->device != above->original.device && fstatfs(folder->real_fd, &volume) == 0)
        folder->is_fuse = volume.f_type == FUSE_SUPER_MAGIC;
    for (size_t i = 0; i < COUNT_OF(kernels_own); i++)
        if ((uint32_t)volume.f_type == kernels_own[i])
            return false;
    for (; above && info->is_mount_point; above = above->parent)
        if (is_same_folder(info, &above->original))
            return false;
    return !is_same_folder(info, &walk->store);
}

/* Some FUSE file systems give the mtime for the ctime, and then only the bytes can tell. */
static bool has_own_ctime(struct walk *walk, const struct folder *folder,
                          const struct view_entry *original)
{
    const struct os_info *info = &original->info;
    if (!folder->is_fuse || original->drafted)
        return true;
    if (info->changed_ns != info->modified_ns)
        walk->keeps_ctime = info->device;
    return walk->keeps_ctime == info->device;
}

/* Where times are whole seconds, or even ones, a change in the same tick would leave no trace. */
static void await_next_tick(const struct walk *walk, int64_t changed_ns)
{
    if (changed_ns % SECOND_NS != 0 || changed_ns >= walk->refresh->since_ns)
        return;
    int64_t next_ns = changed_ns + (changed_ns % (2 * SECOND_NS) == 0 ? 2 : 1) * SECOND_NS;
    for (int64_t left_ns;
         (left_ns = next_ns - clock_ns(CLOCK_REALTIME_COARSE)) > 0 && left_ns <= 2 * SECOND_NS;)
        clock_sleep_ms(left_ns / 1000000 + 1);
}

/* Changing the mirror */

static void open_up(struct folder *folder)
{
    if (!folder->is_open)
        fchmod(folder->copy_fd, S_IRWXU);
    folder->is_open = true;
}

static enum subtx_status remove_copy(struct walk *walk, struct folder *folder, struct entry *entry)
{
    if (!entry->copy.mode)
        return SUBTX_OK;
    open_up(folder);
    entry->copy.mode = 0;
    return judge(walk, os_remove_tree(folder->copy_fd, entry->name));
}

/* Notes the entry as it is now. What the note had inside stays only for a folder. */
static enum subtx_status take_note(struct walk *walk, struct entry *entry, bool is_doubtful)
{
    struct refresh *refresh = walk->refresh;
    struct arena *arena = &refresh->manifest->arena;
    const struct os_info *copy = entry->copy.mode ? &entry->copy : &(struct os_info){0};
    struct manifest_entry *note = entry->note;
    uint64_t original = manifest_stamp(&entry->original);
    if (note && note->original == original && note->is_doubtful == is_doubtful &&
        (copy->mode ? manifest_is_intact(note, copy) : note->mode == 0))
        return SUBTX_OK;
    if (!note && (note = arena_alloc(arena, sizeof *note)))
        note->name = arena_text(arena, entry->name);
    if (!note || !note->name)
        return error_memory(walk->err);
    *note = (struct manifest_entry){note->name,
                                    original,
                                    is_doubtful,
                                    copy->mode,
                                    copy->inode,
                                    copy->changed_ns,
                                    S_ISDIR(copy->mode) ? copy->birth_ns : copy->size,
                                    S_ISDIR(copy->mode) ? note->inside : (struct list){0}};
    entry->note = note;
    refresh->has_changed = true;
    if (copy->changed_ns > refresh->newest_ns)
        refresh->newest_ns = copy->changed_ns;
    return SUBTX_OK;
}

static enum subtx_status leave_out(struct walk *walk, struct folder *folder, struct entry *entry)
{
    TRY(remove_copy(walk, folder, entry));
    if (entry->original.info.mode)
        return take_note(walk, entry, false);
    entry->note = NULL;
    return SUBTX_OK;
}

static enum subtx_status refresh_file(struct walk *walk, struct folder *folder, struct entry *entry)
{
    struct refresh *refresh = walk->refresh;
    const struct os_info *info = &entry->original.info;
    const struct manifest_entry *note = entry->note;
    if (sensitive_secrecy(path_of(walk)) != SECRET_NEVER)
        list_add(&refresh->secret_like, refresh->arena, arena_text(refresh->arena, path_of(walk)));
    if (has_own_ctime(walk, folder, &entry->original) && manifest_is_intact(note, &entry->copy) &&
        note->size_or_birth == entry->copy.size && !note->is_doubtful && !is_cleaned(entry) &&
        note->original == manifest_stamp(&entry->original))
        return SUBTX_OK;

    TRY(copier_step(&walk->copier, walk->err));
    TRY(remove_copy(walk, folder, entry));
    open_up(folder);
    await_next_tick(walk, info->changed_ns);
    struct copy_order order = {path_of(walk), &entry->original,
                               is_drafted(entry) ? -1 : folder->real_fd, folder->copy_fd,
                               is_cleaned(entry)};
    TRY(copier_copy(&walk->copier, order, walk->err));
    int rc = os_stat(folder->copy_fd, entry->name, &entry->copy);
    TRY(judge(walk, rc == -ENOENT ? 0 : rc));
    bool may_change_unseen = info->changed_ns >= refresh->since_ns || walk->copier.had_writer;
    return take_note(walk, entry, may_change_unseen || order.is_cleaned);
}

/* Folders */

static enum subtx_status refresh_entry(struct walk *walk, struct folder *folder,
                                       struct entry *entry, bool is_listed, bool is_present);

static const char *name_at(const struct list *entries, size_t index)
{
    return index < entries->count ? ((const struct os_entry *)entries->items[index])->name : NULL;
}

static const char *earlier_name(const char *a, const char *b)
{
    return !a || (b && strcmp(b, a) < 0) ? b : a;
}

/* Goes through three sorted lists at once. `present` is NULL if the notes have all its names. */
static enum subtx_status merge(struct walk *walk, struct folder *folder, const struct list *listed,
                               const struct list *present, struct list *notes)
{
    struct refresh *refresh = walk->refresh;
    struct list next = {0};
    for (size_t i = 0, j = 0, k = 0;;) {
        struct manifest_entry *note = k < notes->count ? notes->items[k] : NULL;
        const char *names[] = {name_at(listed, i), present ? name_at(present, j) : NULL,
                               note ? note->name : NULL};
        struct entry entry = {.name = earlier_name(earlier_name(names[0], names[1]), names[2])};
        if (!entry.name)
            break;
        bool has[COUNT_OF(names)];
        for (size_t n = 0; n < COUNT_OF(names); n++)
            has[n] = names[n] && (names[n] == entry.name || strcmp(names[n], entry.name) == 0);
        i += has[0];
        j += has[1];
        k += has[2];
        entry.note = has[2] ? note : NULL;

        size_t size = walk->path.size;
        buffer_append(&walk->path, "/", size > 0);
        buffer_append_text(&walk->path, entry.name);
        if (walk->path.failed)
            return error_memory(walk->err);
        TRY(refresh_entry(walk, folder, &entry, has[0], present ? has[1] : has[2]));
        buffer_resize(&walk->path, size);
        refresh->entries++;
        refresh->has_changed |= has[2] && !entry.note;
        if (entry.note && !list_add(&next, &refresh->manifest->arena, entry.note))
            return error_memory(walk->err);
    }
    *notes = next;
    return SUBTX_OK;
}

static int list_original(const struct walk *walk, struct folder *folder, const struct entry *entry,
                         struct arena *arena, struct list *listed)
{
    const char *real = entry->original.real;
    int root_fd = journal_root_fd(transaction_journal(walk->refresh->transaction));
    if (!folder->original.mode)
        return 0;
    int rc = folder->real_fd = !is_drafted(entry)
                                   ? os_open_directory(folder->parent->real_fd, entry->name)
                               : real ? os_open_beneath(root_fd, real)
                                      : -ENOENT;
    if (rc >= 0 && !may_enter(walk, folder))
        return 0;
    if (is_drafted(entry))
        rc = draft_view_list(walk->view, path_of(walk), arena, listed);
    else if (rc >= 0)
        rc = os_list(folder->real_fd, arena, listed);
    return folder->depth > 0 && (os_is_missing(rc) || rc == -EACCES) ? 0 : rc;
}

/* Last, since its mode may forbid writing, and each change in it sets its mtime. */
static int dress_folder(const struct folder *folder, struct entry *entry, bool was_intact)
{
    const struct os_info *wanted = folder->original.mode ? &folder->original : &entry->copy;
    const struct os_info *was = &entry->copy;
    if (!folder->is_open && (was_intact || !folder->original.mode) && was->mode == wanted->mode &&
        (was->modified_ns == wanted->modified_ns || !wanted->modified_ns))
        return 0;
    if (folder->original.mode) {
        layer_strip(folder->copy_fd);
        os_touch(folder->parent->copy_fd, entry->name, wanted->modified_ns);
    }
    int rc = layer_dress(folder->copy_fd, wanted->mode, geteuid(), getegid());
    return rc < 0 ? rc : os_stat(folder->copy_fd, "", &entry->copy);
}

static enum subtx_status refresh_inside(struct walk *walk, struct folder *folder,
                                        struct entry *entry)
{
    struct refresh *refresh = walk->refresh;
    AUTO(arena_release) struct arena arena = {0};
    struct list listed = {0};
    struct list present = {0};
    struct list notes =
        entry->note && folder->original.mode ? entry->note->inside : (struct list){0};
    bool is_intact = !folder->holds_scratch && manifest_is_intact(entry->note, &entry->copy);
    TRY(copier_step(&walk->copier, walk->err));
    TRY(judge(walk, list_original(walk, folder, entry, &arena, &listed)));
    TRY(judge(walk, is_intact ? 0 : os_list(folder->copy_fd, &arena, &present)));
    TRY(merge(walk, folder, &listed, is_intact ? NULL : &present, &notes));
    TRY(judge(walk, dress_folder(folder, entry, is_intact)));

    folder->parent->has_gaps |= folder->has_gaps;
    if (folder->is_environment && !folder->has_gaps && !entry->mark && !folder->is_moved)
        list_add(&refresh->environments, refresh->arena, arena_text(refresh->arena, path_of(walk)));
    if (!folder->original.mode) {
        /* Only scratch keeps it, so it is to differ as a new folder. */
        entry->copy.mode = 0;
        return leave_out(walk, folder->parent, entry);
    }
    if (folder->holds_scratch)
        entry->copy.changed_ns = 0;
    TRY(take_note(walk, entry, false));
    entry->note->inside = notes;
    return SUBTX_OK;
}

static enum subtx_status refresh_folder(struct walk *walk, struct folder *parent,
                                        struct entry *entry)
{
    const struct os_info *original = &entry->original.info;
    if (!S_ISDIR(entry->copy.mode)) {
        TRY(remove_copy(walk, parent, entry));
        open_up(parent);
        TRY(judge(walk, os_make_directory(parent->copy_fd, entry->name, 0700)));
        TRY(judge(walk, os_stat(parent->copy_fd, entry->name, &entry->copy)));
    }
    AUTO_CLOSE int fd = layer_open_folder(parent->copy_fd, entry->name, &entry->copy);
    TRY(judge(walk, fd));
    struct folder folder = {
        parent,
        parent->depth + 1,
        S_ISDIR(original->mode) ? *original : (struct os_info){0},
        .real_fd = -1,
        .copy_fd = fd,
        .is_moved = is_moved(walk, parent, entry),
        .is_marked = entry->mark,
        .holds_scratch = entry->scratch,
        .is_open = layer_is_shut(&entry->copy),
    };
    enum subtx_status status = refresh_inside(walk, &folder, entry);
    cleanup_close(&folder.real_fd);
    return status;
}

/* A folder above scratch goes, with that scratch, once the project has removed or replaced it. */
static bool stays_for_scratch(const struct entry *entry)
{
    bool was_folder = entry->note && S_ISDIR(entry->note->mode);
    return entry->scratch && S_ISDIR(entry->copy.mode) &&
           (entry->scratch->is_own || (!entry->original.info.mode && !was_folder));
}

static enum subtx_status refresh_entry(struct walk *walk, struct folder *folder,
                                       struct entry *entry, bool is_listed, bool is_present)
{
    struct bytes path = buffer_bytes(&walk->path);
    entry->mark = folder->is_marked ? map_get(&walk->marks, path) : NULL;
    entry->scratch = folder->holds_scratch ? map_get(&walk->refresh->kept->by_path, path) : NULL;
    int rc = is_present ? os_stat(folder->copy_fd, entry->name, &entry->copy) : 0;
    TRY(judge(walk, rc == -ENOENT ? 0 : rc));
    bool may = true;
    if (is_listed) {
        TRY(look_up(walk, folder, entry));
        TRY(may_show(walk, folder, entry, &may));
    }
    folder->has_gaps |= !may;
    if (!may && strcmp(entry->name, ".git") == 0)
        list_add(&walk->refresh->repositories, walk->refresh->arena,
                 arena_bytes(walk->refresh->arena, path));
    /* A command may have made a stand-in for a secret file that git ignores. */
    bool stands_in =
        entry->mark && entry->mark->is_hidden && entry->scratch && entry->scratch->is_own;
    if (!may && !stands_in)
        return leave_out(walk, folder, entry);
    if (!may)
        entry->original = (struct view_entry){0};

    uint32_t mode = entry->original.info.mode;
    const struct difference *scratch = entry->scratch = is_cleaned(entry) ? NULL : entry->scratch;
    /* Its note stays too, so that it differs again, and from the version that it masks. */
    if (scratch && scratch->is_own && (!S_ISDIR(entry->copy.mode) || scratch->is_unlisted)) {
        entry->note = mode || entry->copy.mode ? entry->note : NULL;
        return SUBTX_OK;
    }
    if (S_ISDIR(mode) || stays_for_scratch(entry))
        return refresh_folder(walk, folder, entry);
    folder->is_environment |= folder->depth > 0 && mode && strcmp(entry->name, "pyvenv.cfg") == 0;
    return S_ISREG(mode) || S_ISLNK(mode) ? refresh_file(walk, folder, entry)
                                          : leave_out(walk, folder, entry);
}

/* The whole */

static void mark_all(struct walk *walk, const struct list *paths, struct mark how)
{
    for (size_t i = 0; i < paths->count; i++) {
        struct mark added = how;
        for (struct bytes at = bytes_of(paths->items[i]); at.size > 0; at = path_parent(at)) {
            struct mark *mark = map_ensure(&walk->marks, walk->refresh->arena, at, sizeof *mark);
            if (!mark)
                return;
            mark->is_hidden |= added.is_hidden;
            mark->is_cleaned |= added.is_cleaned;
            mark->is_drafted |= added.is_drafted;
            added.is_hidden = added.is_cleaned = false;
        }
    }
}

static enum subtx_status refresh_top(struct walk *walk)
{
    struct refresh *refresh = walk->refresh;
    struct list drafted = {0};
    draft_view_changes(walk->view, refresh->arena, &drafted);
    mark_all(walk, &drafted, (struct mark){.is_drafted = true});
    mark_all(walk, &refresh->hidden.absent, (struct mark){.is_hidden = true});
    mark_all(walk, &refresh->hidden.cleaned, (struct mark){.is_cleaned = true});
    if (refresh->arena->failed)
        return error_memory(walk->err);

    const struct differences *kept = refresh->kept;
    struct folder parent = {.depth = -1, .real_fd = -1, .copy_fd = refresh->parent_fd};
    struct entry top = {path_name(kept->ends.mirror), &(struct mark){.is_drafted = true},
                        map_get(&kept->by_path, bytes_of("")), .note = &refresh->manifest->top};
    top.note->name = "";
    int store_fd = journal_store_fd(transaction_journal(refresh->transaction));
    TRY(judge(walk, os_stat(store_fd, "", &walk->store)));
    TRY(judge(walk, draft_view_entry(walk->view, "", refresh->arena, &top.original)));
    int rc = os_stat(parent.copy_fd, top.name, &top.copy);
    TRY(judge(walk, rc == -ENOENT ? 0 : rc));
    TRY(refresh_folder(walk, &parent, &top));
    return refresh->arena->failed ? error_memory(walk->err) : SUBTX_OK;
}

enum subtx_status refresh_mirror(struct refresh *refresh, struct subtx_error *err)
{
    struct walk walk = {refresh, transaction_view(refresh->transaction), .err = err};
    walk.copier = (struct copier){walk.view, refresh->kept->ends, .hooks = refresh->hooks};
    enum subtx_status status = refresh_top(&walk);
    buffer_release(&walk.path);
    return status;
}
