#include "tests/crash/rig/site.h"

#include "journal/publish/wave.h"
#include "tests/support/test.h"

#include <link.h>

int __real_os_sync(int fd);
int __wrap_os_sync(int fd);
enum subtx_status __real_wave_sync_folders(const struct wave *wave, struct subtx_error *err);
enum subtx_status __wrap_wave_sync_folders(const struct wave *wave, struct subtx_error *err);

static volatile uintptr_t current_site;

int __wrap_os_sync(int fd)
{
    uintptr_t outer = current_site;
    if (outer == SITE_NONE)
        current_site = (uintptr_t)__builtin_return_address(0);
    int rc = __real_os_sync(fd);
    current_site = outer;
    return rc;
}

enum subtx_status __wrap_wave_sync_folders(const struct wave *wave, struct subtx_error *err)
{
    current_site = (uintptr_t)__builtin_return_address(0);
    enum subtx_status status = __real_wave_sync_folders(wave, err);
    current_site = SITE_NONE;
    return status;
}

uintptr_t site_of(const struct tracee *tracee)
{
    uintptr_t site = SITE_NONE;
    tracee_read(tracee, (uintptr_t)&current_site, &site, sizeof site);
    return site;
}

static int note_load_address(struct dl_phdr_info *program, size_t size, void *address)
{
    (void)size;
    *(uintptr_t *)address = program->dlpi_addr;
    return 1;
}

const char *site_name(uintptr_t site, struct arena *arena)
{
    if (site == SITE_LMDB_PAGES || site == SITE_LMDB_META)
        return site == SITE_LMDB_PAGES ? "LMDB's pages" : "LMDB's meta page";
    uintptr_t loaded_at = 0;
    dl_iterate_phdr(note_load_address, &loaded_at);
    size_t call = site - loaded_at - 1;

    assert_int_equal(run_shell("addr2line -e /proc/%d/exe %zx >\"$HOME/site\"", getpid(), call), 0);
    AUTO(buffer_release)
    struct buffer line = read_file(arena_format(arena, "%s/site", getenv("HOME")));
    /* What comes before that folder depends on the build: ccache makes it relative. */
    const char *name = strstr(buffer_text(&line), "journal/");
    if (!name)
        return arena_format(arena, "the call at %#zx", call);
    return arena_bytes(arena, (struct bytes){name, strcspn(name, " \n")});
}
