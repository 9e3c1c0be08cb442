/* libgit2.h: the functions of libgit2 that this folder calls, loaded on first use. */
#ifndef JOURNAL_GIT_LIBGIT2_H
#define JOURNAL_GIT_LIBGIT2_H

#include "journal/os/library.h"

#include <git2.h>

/* clang-format off */
#define LIBGIT2_FUNCTIONS(X)      \
    X(git_blob_free)              \
    X(git_blob_lookup)            \
    X(git_blob_rawcontent)        \
    X(git_blob_rawsize)           \
    X(git_buf_dispose)            \
    X(git_commit_free)            \
    X(git_commit_lookup)          \
    X(git_commit_tree)            \
    X(git_config_add_file_ondisk) \
    X(git_config_free)            \
    X(git_config_get_bool)        \
    X(git_config_get_string_buf)  \
    X(git_config_new)             \
    X(git_diff_buffers)           \
    X(git_error_last)             \
    X(git_libgit2_init)           \
    X(git_libgit2_shutdown)       \
    X(git_merge_file)             \
    X(git_merge_file_result_free) \
    X(git_odb_exists)             \
    X(git_odb_free)               \
    X(git_odb_hash)               \
    X(git_odb_object_data)        \
    X(git_odb_object_free)        \
    X(git_odb_object_size)        \
    X(git_odb_open)               \
    X(git_odb_read)               \
    X(git_oid_fromstrp)           \
    X(git_oid_tostr)              \
    X(git_patch_free)             \
    X(git_patch_from_buffers)     \
    X(git_patch_to_buf)           \
    X(git_repository_free)        \
    X(git_repository_open_bare)   \
    X(git_repository_wrap_odb)    \
    X(git_tree_entry_bypath)      \
    X(git_tree_entry_filemode)    \
    X(git_tree_entry_free)        \
    X(git_tree_entry_id)          \
    X(git_tree_free)
/* clang-format on */

struct libgit2 {
    LIBGIT2_FUNCTIONS(LIBRARY_FIELD)
    int users; /* the library's own count, once it was opened */
};

/* `git` starts zeroed, and may be closed whether or not this succeeds. */
MUST_CHECK enum subtx_status libgit2_open(struct libgit2 *git, struct subtx_error *err);
void libgit2_close(struct libgit2 *git);

/* "cannot OPERATION: CAUSE", from the library's last error. */
#define libgit2_error(git, operation, err) (libgit2_fill_error(git, operation, err), SUBTX_IO)

void libgit2_fill_error(const struct libgit2 *git, const char *operation, struct subtx_error *err);

#endif
