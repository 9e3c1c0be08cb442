/*
 * tally.c: collecting branch counts from processes that are forked, confined, traced or killed.
 *
 * gcov writes a file for each source file at exit(). A sandbox's helpers never get there, since
 * they end by _exit(), exec or SIGKILL, and the crash suites would fail those writes like any
 * others. So each program maps one file, TALLIES/NAME, over its counters, and all its processes
 * count straight into it. Run with SUBTX_WRITE_COUNTS=1, the program hands that sum to gcov and
 * does nothing else.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void real_gcov_exit(void) __asm__("__real___gcov_exit");
void wrap_gcov_exit(void) __asm__("__wrap___gcov_exit");

/* See counters.ld. */
extern char counters_start[];
extern char counters_end[];

/* A copy of the program that has another name, or cannot see TALLIES, counts for nothing. */
__attribute__((constructor)) static void map_tally(void)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, TALLIES "/%s", basename(program));
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return;
    size_t size = (uintptr_t)counters_end - (uintptr_t)counters_start;
    if (size > 0 && mmap(counters_start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
                         0) == MAP_FAILED)
        abort();
    close(fd);

    if (getenv("SUBTX_WRITE_COUNTS")) {
        real_gcov_exit();
        _exit(EXIT_SUCCESS);
    }
}

void wrap_gcov_exit(void)
{
}
