/*
 * os.h: every system call that the journal makes on files, apart from LMDB's own.
 *
 * Functions return a negative errno value on failure and retry EINTR. Descriptors are
 * close-on-exec. A `name` is one path component, and is never followed if it is a link.
 */
#ifndef JOURNAL_OS_OS_H
#define JOURNAL_OS_OS_H

#include "journal/base/arena.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>

/* Opening */

MUST_CHECK int os_open(int dir_fd, const char *name, int flags, mode_t mode);
MUST_CHECK int os_open_directory(int dir_fd, const char *name);
/* The folder at a relative `path`, with no link anywhere on the way. "" is `dir_fd` itself. */
MUST_CHECK int os_open_beneath(int dir_fd, const char *path);
/* The same for reading a file, in one call, which old systems refuse. Never blocks on a FIFO. */
MUST_CHECK int os_open_file_beneath(int dir_fd, const char *path);
/* Whether that value means that no folder is there: a link or a file on the way counts as none. */
bool os_is_missing(int rc);
/* Whether it tells nothing of the file: the disk failed, or memory or descriptors ran out. */
bool os_is_breakdown(int rc);
/* The folder at a path that the user gave, following links. */
MUST_CHECK int os_open_path(const char *path);
/* A file in memory that holds `content`, to be read from its start. */
MUST_CHECK int os_open_bytes(struct bytes content);
/* The absolute path without links, for the caller to free. */
MUST_CHECK int os_real_path(const char *path, char **real);
/* Puts /dev/null on whichever of 0, 1 and 2 is closed, so that no store file lands there. */
MUST_CHECK int os_fill_standard_descriptors(void);
MUST_CHECK int os_close_on_exec(int fd);

/* Looking. An empty `name` means `dir_fd` itself. */

struct os_info {
    uint32_t mode;  /* with the type */
    uint32_t names; /* hard links */
    uint32_t owner;
    uint32_t group;
    uint64_t device;
    uint64_t mount;          /* its number, or 0 if the kernel does not tell */
    uint64_t special_device; /* which one it is, if it is a device itself */
    uint64_t inode;
    uint64_t size;
    uint64_t disk_bytes;
    /* Since the epoch. */
    int64_t modified_ns;
    int64_t changed_ns;
    uint64_t birth_ns; /* 0 where the file system keeps none */
    bool is_mount_point;
};

MUST_CHECK int os_stat(int dir_fd, const char *name, struct os_info *info);
/* Appends the kernel's handle for the inode, which outlives reuse of its number. */
MUST_CHECK int os_file_handle(int dir_fd, const char *name, struct buffer *handle);
MUST_CHECK int os_read_link(int dir_fd, const char *name, struct buffer *text);
/* Whether any process has the file open for writing; false where leases cannot tell. */
bool os_has_writer(int fd);
/* Whether this process could give a new file that owner and group. */
bool os_may_own(uid_t owner, gid_t group);
/* An environment variable. NULL if it is unset or empty. */
const char *os_variable(const char *name);
uid_t os_user(void);
gid_t os_group(void);
/* The umask, which this never changes, not even for a moment. */
mode_t os_umask(void);
/* Whether the process is stopped, as by Ctrl-Z. */
bool os_is_stopped(int pid);

struct os_volume {
    bool network;
    bool overlay;
    bool fuse;
    bool read_only;
    uint64_t free_bytes;
};

MUST_CHECK int os_volume(int fd, struct os_volume *volume);

struct os_entry {
    mode_t type; /* S_IFREG, S_IFDIR and so on */
    char name[];
};

/* Adds a struct os_entry for all but "." and "..", sorted by name. */
MUST_CHECK int os_list(int dir_fd, struct arena *arena, struct list *entries);

/* Contents */

/* The number of bytes read; fewer than `size` only at the end of the file. */
MUST_CHECK ssize_t os_read_at(int fd, void *data, size_t size, uint64_t offset);
/* Appends all that is left to read, from a file or a pipe; -EFBIG past `limit` bytes. */
MUST_CHECK int os_read_all(int fd, size_t limit, struct buffer *content);
MUST_CHECK int os_write_all(int fd, struct bytes content);
MUST_CHECK int os_allocate(int fd, uint64_t size);
/* Gives disk space back. The range reads as zeros afterwards, and the size stays. */
int os_punch_hole(int fd, uint64_t offset, uint64_t size);
/* Starts writing a file out without waiting, so that a batch's syncs overlap. */
void os_start_sync(int fd);
MUST_CHECK int os_sync(int fd);

/* Metadata */

MUST_CHECK int os_set_owner(int dir_fd, const char *name, uid_t owner, gid_t group);
MUST_CHECK int os_set_mode(int fd, mode_t mode);
/* Sets the modification time, where that is allowed. 0 is now. */
void os_touch(int dir_fd, const char *name, int64_t modified_ns);
/* False if what is at the absolute `path` surely has no extended attribute. It is not opened. */
bool os_may_have_attributes(const char *path);
/* Appends the NUL-terminated names of the extended attributes; none where there is no support. */
MUST_CHECK int os_attribute_names(int fd, struct buffer *names);
MUST_CHECK int os_attribute_get(int fd, const char *attribute, struct buffer *value);
MUST_CHECK int os_attribute_set(int fd, const char *attribute, struct bytes value);
MUST_CHECK int os_attribute_remove(int fd, const char *attribute);

/* Names */

enum os_rename {
    OS_RENAME_REPLACE,
    OS_RENAME_NO_REPLACE,
    OS_RENAME_EXCHANGE,
};

MUST_CHECK int os_rename(int from_fd, const char *from, int to_fd, const char *to,
                         enum os_rename how);
/* Whether that value means that the file system or the kernel does not know that way to rename. */
bool os_lacks_rename(int rc);
MUST_CHECK int os_make_directory(int dir_fd, const char *name, mode_t mode);
MUST_CHECK int os_make_link(int dir_fd, const char *name, const char *text);
/* Gives a file or a link a second name, which must be vacant. */
MUST_CHECK int os_link(int from_fd, const char *from, int to_fd, const char *to);
MUST_CHECK int os_unlink(int dir_fd, const char *name);
MUST_CHECK int os_remove_directory(int dir_fd, const char *name);
/* For the store's own folders only: removes everything, at any mode or depth. Absence is success.
 */
MUST_CHECK int os_remove_tree(int dir_fd, const char *name);

/* Locks. All belong to the open file description, and so die with the process. */

/* Never waits: -EAGAIN if another description holds any of it. */
MUST_CHECK int os_try_lock_range(int fd, uint64_t start, uint64_t length);
MUST_CHECK int os_try_lock_byte(int fd, uint64_t offset);
/* 1 if another description holds that byte, else 0. Takes nothing. */
MUST_CHECK int os_probe_byte(int fd, uint64_t offset);
void os_unlock_ranges(int fd);
/* The length of the range by which another description holds that byte, or else 0. */
MUST_CHECK int64_t os_locked_length(int fd, uint64_t offset);

#endif
