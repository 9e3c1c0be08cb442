/* Paths here are absolute, and "/" is written "", so that a name always joins on with a slash. */
#include "journal/git/git.h"

#include "journal/base/map.h"
#include "journal/base/path.h"
#include "journal/git/commits.h"
#include "journal/git/ignore_rules.h"
#include "journal/git/repository.h"
#include "journal/os/file.h"

#include <fcntl.h>
#include <string.h>

/* A working tree: the project's, or a submodule or other repository inside it. */
struct tree {
    struct repository repository;
    struct repository_settings settings;
    struct ignore_rules rules; /* the global excludes, then info/exclude */
    struct git_names tracked;
    bool tracked_read;
    struct commits *head; /* against no commit; NULL until it is needed */
    struct tree *next_with_head;
};

struct folder {
    const struct folder *parent; /* NULL at the top of a tree */
    struct tree *tree;
    size_t path_size;
    struct ignore_rules rules;
    bool excluded; /* and with it all that is inside, whatever deeper rules say */
};

struct ignore {
    struct arena arena;
    struct map folders;
    const char *root;
    ignore_reader *read; /* NULL for the files themselves */
    const void *context;
    struct tree redirected; /* without rules */
    struct tree *first_with_head;
};

static bool is_excluded(const struct folder *parent, const char *path, enum ignore_kind kind)
{
    if (parent->excluded)
        return true;
    const struct tree *tree = parent->tree;
    enum ignore_case letters = tree->settings.ignore_case ? IGNORE_CASE_FOLDED : IGNORE_CASE_EXACT;
    enum ignore_verdict verdict = IGNORE_UNDECIDED;
    for (const struct folder *at = parent; at && verdict == IGNORE_UNDECIDED; at = at->parent)
        verdict = ignore_rules_judge(&at->rules, path + at->path_size + 1, kind, letters);
    if (verdict == IGNORE_UNDECIDED)
        verdict = ignore_rules_judge(&tree->rules, path + strlen(tree->repository.top) + 1, kind,
                                     letters);
    return verdict == IGNORE_EXCLUDED;
}

static bool may_be_tracked(struct ignore *ignore, struct tree *tree, const char *path)
{
    if (!tree->tracked_read)
        tree->tracked = git_names_read(&ignore->arena, tree->repository.git_folder);
    tree->tracked_read = true;
    return git_names_include(&tree->tracked, path + strlen(tree->repository.top) + 1);
}

static bool is_ignored(struct ignore *ignore, const struct folder *parent, const char *path,
                       enum ignore_kind kind)
{
    return is_excluded(parent, path, kind) && !may_be_tracked(ignore, parent->tree, path);
}

static enum subtx_status start_tree(struct arena *arena, struct repository repository,
                                    struct folder *folder, struct subtx_error *err)
{
    struct tree *tree = arena_alloc(arena, sizeof *tree);
    if (!tree)
        return error_memory(err);
    tree->repository = repository;
    TRY(repository_read_settings(&repository, arena, &tree->settings, err));
    ignore_rules_parse(&tree->rules, arena, file_read(arena, tree->settings.excludes_file, 0));
    if (repository.common_folder) {
        const char *path = arena_format(arena, "%s/info/exclude", repository.common_folder);
        ignore_rules_parse(&tree->rules, arena, file_read(arena, path, 0));
    }
    *folder = (struct folder){.tree = tree, .path_size = strlen(repository.top)};
    return SUBTX_OK;
}

/* Reads what the folder at `path` has to say. Without a parent it is the top of a tree. */
static enum subtx_status enter(struct ignore *ignore, const struct folder *parent, const char *path,
                               const struct folder **entered, struct subtx_error *err)
{
    struct arena *arena = &ignore->arena;
    struct folder *folder = arena_alloc(arena, sizeof *folder);
    if (!folder || !path)
        return error_memory(err);
    if (parent)
        *folder = (struct folder){parent, parent->tree, strlen(path),
                                  .excluded = is_excluded(parent, path, IGNORE_FOLDER)};

    if (!parent || !is_ignored(ignore, parent, path, IGNORE_FOLDER)) {
        struct repository repository = repository_find(arena, path);
        if (!parent || repository.git_folder)
            TRY(start_tree(arena, repository, folder, err));
    }
    if (!folder->excluded) {
        const char *rules = arena_format(arena, "%s/.gitignore", path);
        bool through = rules && ignore->read && path_within(path, ignore->root);
        ignore_rules_parse(
            &folder->rules, arena,
            through ? ignore->read(ignore->context, arena, rules + strlen(ignore->root) + 1)
                    : file_read(arena, rules, O_NOFOLLOW));
    }
    if (arena->failed || !map_put(&ignore->folders, arena, bytes_of(path), folder))
        return error_memory(err);
    *entered = folder;
    return SUBTX_OK;
}

/* Enters each folder down to `path`, which lies under one that was entered before. */
static enum subtx_status reach(struct ignore *ignore, struct bytes path,
                               const struct folder **reached, struct subtx_error *err)
{
    *reached = map_get(&ignore->folders, path);
    if (*reached)
        return SUBTX_OK;
    const struct folder *parent = NULL;
    TRY(reach(ignore, path_parent(path), &parent, err));
    return enter(ignore, parent, arena_bytes(&ignore->arena, path), reached, err);
}

static enum subtx_status enter_root(struct ignore *ignore, struct subtx_error *err)
{
    const struct folder *folder = NULL;
    TRY(enter(ignore, NULL, repository_around(&ignore->arena, ignore->root).top, &folder, err));
    TRY(reach(ignore, bytes_of(ignore->root), &folder, err));
    /* A repository that ignores the whole project, as one of dotfiles may, is not the project's. */
    if (folder->parent && is_ignored(ignore, folder->parent, ignore->root, IGNORE_FOLDER))
        TRY(enter(ignore, NULL, ignore->root, &folder, err));
    return SUBTX_OK;
}

enum subtx_status ignore_open(const char *root, struct ignore **ignore, struct subtx_error *err)
{
    return ignore_open_through(root, NULL, NULL, ignore, err);
}

enum subtx_status ignore_open_through(const char *root, ignore_reader *read, const void *context,
                                      struct ignore **ignore, struct subtx_error *err)
{
    AUTO(ignore_close_pointer) struct ignore *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    made->root = arena_text(&made->arena, strcmp(root, "/") == 0 ? "" : root);
    if (!made->root)
        return error_memory(err);
    made->read = read;
    made->context = context;
    TRY(enter_root(made, err));
    *ignore = take_pointer(&made);
    return SUBTX_OK;
}

void ignore_close(struct ignore *ignore)
{
    if (!ignore)
        return;
    for (struct tree *tree = ignore->first_with_head; tree; tree = tree->next_with_head)
        commits_close(tree->head);
    arena_release(&ignore->arena);
    free(ignore);
}

enum subtx_status ignore_check(struct ignore *ignore, const char *path, enum ignore_kind kind,
                               bool *ignored, struct subtx_error *err)
{
    if (!*path) {
        *ignored = false;
        return SUBTX_OK;
    }
    AUTO_FREE char *absolute = text_format("%s/%s", ignore->root, path);
    if (!absolute)
        return error_memory(err);
    const struct folder *parent = NULL;
    TRY(reach(ignore, path_parent(bytes_of(absolute)), &parent, err));
    bool verdict = is_ignored(ignore, parent, absolute, kind);
    if (ignore->arena.failed)
        return error_memory(err);
    *ignored = verdict;
    return SUBTX_OK;
}

enum subtx_status ignore_check_discardable(struct ignore *ignore, const char *path,
                                           enum ignore_kind kind, bool *ignored,
                                           struct subtx_error *err)
{
    TRY(ignore_check(ignore, path, kind, ignored, err));
    if (!*ignored)
        return SUBTX_OK;
    struct tree *tree = &ignore->redirected;
    const char *index = NULL;
    if (!tree->tracked_read)
        TRY(repository_redirected(&ignore->arena, ignore->root, &tree->repository, &index, err));
    if (index && tree->repository.git_folder)
        tree->tracked = git_names_read_index(&ignore->arena, tree->repository.git_folder, index);
    else if (!tree->tracked_read)
        tree->tracked = git_names_read(&ignore->arena, tree->repository.git_folder);
    tree->tracked_read = true;
    AUTO_FREE char *absolute = text_format("%s/%s", ignore->root, path);
    if (!absolute || ignore->arena.failed)
        return error_memory(err);
    const char *top = tree->repository.top;
    size_t size = top ? strlen(top) : 0;
    *ignored = !top || strncmp(absolute, top, size) != 0 || absolute[size] != '/' ||
               !may_be_tracked(ignore, tree, absolute);
    return SUBTX_OK;
}

static enum subtx_status open_head(struct ignore *ignore, struct tree *tree,
                                   struct subtx_error *err)
{
    struct checkout none = {true, "", "", .git_folder = tree->repository.git_folder, .prefix = ""};
    struct checkout now = checkout_read(&ignore->arena, ignore->root, &none);
    TRY(commits_open(&none, &now, &tree->head, err));
    if (tree->head) {
        tree->next_with_head = ignore->first_with_head;
        ignore->first_with_head = tree;
    }
    return SUBTX_OK;
}

enum subtx_status ignore_read_committed(struct ignore *ignore, const char *path, size_t limit,
                                        struct buffer *content, bool *committed,
                                        struct subtx_error *err)
{
    AUTO_FREE char *absolute = text_format("%s/%s", ignore->root, path);
    if (!absolute)
        return error_memory(err);
    const struct folder *parent = NULL;
    TRY(reach(ignore, path_parent(bytes_of(absolute)), &parent, err));
    struct tree *tree = parent->tree;
    bool staged = may_be_tracked(ignore, tree, absolute) && !tree->tracked.unknown;
    if (staged && !tree->head)
        TRY(open_head(ignore, tree, err));
    *committed =
        staged && tree->head &&
        commits_read(tree->head, absolute + strlen(tree->repository.top) + 1, limit, content);
    return ignore->arena.failed || content->failed ? error_memory(err) : SUBTX_OK;
}

const struct repository *ignore_repository(const struct ignore *ignore)
{
    const struct folder *root = map_get(&ignore->folders, bytes_of(ignore->root));
    return &root->tree->repository;
}

const char *ignore_hooks_folder(const struct ignore *ignore)
{
    const struct folder *root = map_get(&ignore->folders, bytes_of(ignore->root));
    return root->tree->settings.hooks_folder;
}

bool ignore_covers_all(struct bytes text)
{
    AUTO(arena_release) struct arena arena = {0};
    struct ignore_rules rules = {0};
    ignore_rules_parse(&rules, &arena, text);
    static const char *const samples[] = {".gitignore", "anything"};
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        if (ignore_rules_judge(&rules, samples[i], IGNORE_FILE, IGNORE_CASE_EXACT) !=
            IGNORE_EXCLUDED)
            return false;
    return !arena.failed;
}
