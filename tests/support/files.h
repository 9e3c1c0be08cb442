/*
 * files.h: making and checking files without going through the code under test.
 *
 * Paths are absolute or relative to the current folder, which under a fixture is the project.
 * Every failure fails the test.
 */
#ifndef TESTS_SUPPORT_FILES_H
#define TESTS_SUPPORT_FILES_H

#include "journal/base/buffer.h"

/* These make missing parents. An existing file is rewritten in place, and so keeps its inode. */
void write_file(const char *path, const char *text);
void write_bytes(const char *path, struct bytes content);
void make_folder(const char *path);
void make_link(const char *path, const char *text);
/* A folder with folders and files in it whose paths are longer than any path may be. */
void make_too_deep(const char *path);

/* The caller releases the buffer. */
struct buffer read_file(const char *path);
/* A dangling link exists. */
bool file_exists(const char *path);
/* Whatever its modes. Absence is success. */
void remove_tree(const char *path);

/* Runs a shell command and returns its exit status, or 128 plus the signal that ended it. */
PRINTF_LIKE(1, 2) int run_shell(const char *format, ...);

#define assert_shell(command) assert_int_equal(run_shell("%s", command), 0)
#define assert_file(path, text) files_check(path, bytes_of(text), __FILE__, __LINE__)
#define assert_file_bytes(path, bytes) files_check(path, bytes, __FILE__, __LINE__)
#define assert_absent(path) assert_false(file_exists(path))

void files_check(const char *path, struct bytes expected, const char *file, int line);

#endif
