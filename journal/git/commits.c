#include "journal/git/commits.h"

#include "journal/git/libgit2.h"

#include <string.h>

struct commits {
    struct libgit2 git;
    git_odb *objects;
    git_repository *repository;
    git_tree *earlier; /* NULL on an unborn branch */
    git_tree *later;
    const char *prefix;
    bool readable;
};

void commits_close(struct commits *commits)
{
    if (!commits)
        return;
    const struct libgit2 *git = &commits->git;
    if (commits->objects) {
        git->git_tree_free(commits->earlier);
        git->git_tree_free(commits->later);
        git->git_repository_free(commits->repository);
        git->git_odb_free(commits->objects);
    }
    libgit2_close(&commits->git);
    free(commits);
}

static bool find_tree(const struct commits *commits, const char *hex, git_tree **tree)
{
    const struct libgit2 *git = &commits->git;
    git_oid id;
    git_commit *commit = NULL;
    if (hex[0] == '\0')
        return true;
    bool found = git->git_oid_fromstrp(&id, hex) == 0 &&
                 git->git_commit_lookup(&commit, commits->repository, &id) == 0 &&
                 git->git_commit_tree(tree, commit) == 0;
    git->git_commit_free(commit);
    return found;
}

enum subtx_status commits_open(const struct checkout *then, const struct checkout *now,
                               struct commits **commits, struct subtx_error *err)
{
    if (!then->known || now->commit[0] == '\0' || strcmp(then->commit, now->commit) == 0) {
        *commits = NULL;
        return SUBTX_OK;
    }
    AUTO(commits_close_pointer) struct commits *made = calloc(1, sizeof *made);
    AUTO_FREE char *folder = text_format("%s/objects", now->repository.common_folder);
    if (!made || !folder)
        return error_memory(err);
    made->prefix = now->prefix;
    const struct libgit2 *git = &made->git;
    struct subtx_error ignored;
    /* Only the objects: libgit2 refuses a repository with an extension that it does not know. */
    made->readable = libgit2_open(&made->git, &ignored) == SUBTX_OK &&
                     git->git_odb_open(&made->objects, folder) == 0 &&
                     git->git_repository_wrap_odb(&made->repository, made->objects) == 0 &&
                     find_tree(made, then->commit, &made->earlier) &&
                     find_tree(made, now->commit, &made->later);
    *commits = take_pointer(&made);
    return SUBTX_OK;
}

bool commits_are_readable(const struct commits *commits)
{
    return commits->readable;
}

struct entry {
    git_oid id;
    git_filemode_t mode; /* 0 if there is none */
};

static bool find_entry(const struct libgit2 *git, const git_tree *tree, const char *path,
                       struct entry *entry)
{
    git_tree_entry *found = NULL;
    int rc = tree ? git->git_tree_entry_bypath(&found, tree, path) : GIT_ENOTFOUND;
    *entry = (struct entry){0};
    if (rc < 0)
        return rc == GIT_ENOTFOUND;
    *entry = (struct entry){*git->git_tree_entry_id(found), git->git_tree_entry_filemode(found)};
    git->git_tree_entry_free(found);
    return true;
}

static git_filemode_t mode_of(const struct state *state)
{
    return state->kind == KIND_LINK ? GIT_FILEMODE_LINK
           : state->mode & 0100     ? GIT_FILEMODE_BLOB_EXECUTABLE
                                    : GIT_FILEMODE_BLOB;
}

static bool entry_is(const struct commits *commits, const struct entry *entry,
                     const struct state *state)
{
    if (!state_has_content(state))
        return state->kind == KIND_ABSENT && entry->mode == 0;
    const struct libgit2 *git = &commits->git;
    git_blob *blob = NULL;
    if (entry->mode != mode_of(state) ||
        git->git_blob_lookup(&blob, commits->repository, &entry->id) < 0)
        return false;
    struct hash content = hash_of(
        (struct bytes){git->git_blob_rawcontent(blob), (size_t)git->git_blob_rawsize(blob)});
    git->git_blob_free(blob);
    return hash_equal(&content, &state->content);
}

bool commits_changed(const struct commits *commits, const char *path, const struct state *except)
{
    AUTO_FREE char *full = text_format("%s%s", commits->prefix, path);
    struct entry earlier;
    struct entry later;
    if (!full || !commits->readable ||
        !find_entry(&commits->git, commits->earlier, full, &earlier) ||
        !find_entry(&commits->git, commits->later, full, &later))
        return true;
    if (earlier.mode == later.mode && memcmp(earlier.id.id, later.id.id, sizeof later.id.id) == 0)
        return false;
    return !except || !entry_is(commits, &later, except);
}

bool commits_read(const struct commits *commits, const char *path, size_t limit,
                  struct buffer *content)
{
    const struct libgit2 *git = &commits->git;
    AUTO_FREE char *full = text_format("%s%s", commits->prefix, path);
    struct entry entry;
    git_blob *blob = NULL;
    content->failed |= !full;
    if (!full || !commits->readable || !find_entry(git, commits->later, full, &entry) ||
        entry.mode == 0 || git->git_blob_lookup(&blob, commits->repository, &entry.id) < 0)
        return false;
    size_t size = (size_t)git->git_blob_rawsize(blob);
    buffer_append(content, git->git_blob_rawcontent(blob), size < limit ? size : limit);
    git->git_blob_free(blob);
    return true;
}
