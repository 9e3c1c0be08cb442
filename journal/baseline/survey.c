#include "journal/baseline/survey.h"

#include "journal/baseline/entry.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

enum {
    SHARE_ENTRIES = 1000, /* at most; and a thread is worth starting for no fewer */
    THREAD_LIMIT = 16,
};

/* Some of one listing's entries. */
struct share {
    struct listing *listing;
    struct bytes encoded;
};

struct survey {
    int root_fd;
    struct list shares;
    atomic_size_t next;
};

static bool is_unchanged(int root_fd, const struct share *share)
{
    struct os_info info;
    AUTO_CLOSE int fd = os_open_beneath(root_fd, share->listing->path);
    if (fd < 0 || os_stat(fd, "", &info) < 0 || stamp_of(&info) != share->listing->stamp)
        return false;
    for (struct decoder encoded = {.rest = share->encoded}; encoded.rest.size > 0;) {
        uint64_t stamp = 0;
        const char *name = listing_take_stamp(&encoded, &stamp);
        if (encoded.failed || os_stat(fd, name, &info) < 0 || stamp_of(&info) != stamp)
            return false;
    }
    return true;
}

static void *work(void *context)
{
    struct survey *survey = context;
    for (size_t i; (i = atomic_fetch_add(&survey->next, 1)) < survey->shares.count;) {
        const struct share *share = survey->shares.items[i];
        if (!share->listing->has_changed && !is_unchanged(survey->root_fd, share))
            share->listing->has_changed = true;
    }
    return NULL;
}

static void share_out(struct survey *survey, struct listing *listing, struct arena *arena)
{
    struct decoder rest = {.rest = listing->encoded};
    for (size_t left = listing->count;; left -= SHARE_ENTRIES) {
        struct share *share = arena_alloc(arena, sizeof *share);
        if (!list_add(&survey->shares, arena, share))
            return;
        *share = (struct share){listing, rest.rest};
        if (left <= SHARE_ENTRIES)
            return;
        for (size_t i = 0; i < SHARE_ENTRIES; i++)
            listing_take_stamp(&rest, &(uint64_t){0});
        share->encoded.size -= rest.rest.size;
    }
}

static size_t count_helpers(size_t entries)
{
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
                                                                       : THREAD_LIMIT;
    size_t threads = entries / SHARE_ENTRIES < cores ? entries / SHARE_ENTRIES : cores;
    return threads > THREAD_LIMIT ? THREAD_LIMIT - 1 : threads - (threads > 0);
}

void survey_listings(int root_fd, const struct list *listings, struct arena *arena)
{
    struct survey survey = {.root_fd = root_fd};
    size_t entries = 0;
    for (size_t i = 0; i < listings->count; i++) {
        struct listing *listing = listings->items[i];
        share_out(&survey, listing, arena);
        entries += listing->count;
    }

    /* Signals are the caller's. Its thread works too, so a helper that cannot start is no loss. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t helpers[THREAD_LIMIT];
    size_t wanted = count_helpers(entries);
    size_t started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, work, &survey) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    work(&survey);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
