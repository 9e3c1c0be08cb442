/* mounts.h: what it means for a path that other file systems are mounted in the project. */
#ifndef JOURNAL_TREE_MOUNTS_H
#define JOURNAL_TREE_MOUNTS_H

#include "journal/tree/tree.h"

/*
 * These go by the nearest folder above a path that exists. No step moves or removes a mount point,
 * so they hold for paths that earlier steps have yet to make. If it cannot be looked at, they are
 * false, and publishing finds out.
 */
bool mounts_differ(const struct tree *tree, const char *path, const char *other);
bool mounts_is_on_overlay(const struct tree *tree, const char *path);
bool mounts_is_read_only(const struct tree *tree, const char *path);

/* The refusal to replace, remove or move what is mounted at `path`. */
enum subtx_status mounts_refuse(const char *path, bool is_folder, struct subtx_error *err);

#endif
