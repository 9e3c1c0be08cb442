/* Foretelling other transactions' temporaries. */
#include "journal/publish/temporaries.h"
#include "journal/transaction/siblings.h"
#include "journal/transaction/transaction.h"

enum {
    STEPS_AHEAD_MAX = 128,
    FORETOLD_MAX = 1024, /* each costs a command's start some microseconds */
};

/* A folder in which a transaction has worked. */
struct site {
    const struct header *header;
    struct bytes folder;
};

struct survey {
    uint64_t own_number;
    struct arena *arena;
    struct list *paths;
    struct list sites;
};

static void add_path(const struct survey *survey, struct site site, size_t index)
{
    list_add(survey->paths, survey->arena,
             arena_format(survey->arena, "%.*s%s%s", (int)site.folder.size, site.folder.data,
                          site.folder.size ? "/" : "",
                          temporary_of(site.header->nonce, index).name));
}

static void add_site(struct survey *survey, struct map *known, struct site site)
{
    if (map_get(known, site.folder))
        return;
    struct site *copy = arena_alloc(survey->arena, sizeof *copy);
    if (list_add(&survey->sites, survey->arena, copy) &&
        map_put(known, survey->arena, site.folder, copy))
        *copy = site;
}

static enum subtx_status take_survey(struct records *records, void *context,
                                     struct subtx_error *err)
{
    struct survey *survey = context;
    struct list headers = {0};
    TRY(headers_get_active(records, survey->arena, &headers, err));
    for (size_t i = 0; i < headers.count; i++) {
        const struct header *header = headers.items[i];
        struct list steps = {0};
        struct map known = {0};
        if (header->number != survey->own_number && header->phase != PHASE_UNRECOVERED)
            TRY(steps_get(records, header, survey->arena, &steps, err));
        for (size_t j = 0; j < steps.count; j++) {
            const struct step *step = steps.items[j];
            struct site site = {header, path_parent(bytes_of(step->path))};
            if (step->status == STEP_PENDING)
                add_path(survey, site, step->index);
            add_site(survey, &known, site);
            if (step->destination)
                add_site(survey, &known,
                         (struct site){header, path_parent(bytes_of(step->destination))});
        }
    }
    return survey->arena->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status temporaries_foretell(const struct subtx_transaction *transaction,
                                       struct arena *arena, struct temporaries *temporaries,
                                       struct subtx_error *err)
{
    struct survey survey = {transaction->header.number, arena, &temporaries->paths, {0}};
    TRY(database_read(transaction->journal->store.database, take_survey, &survey, err));
    size_t share = survey.sites.count ? FORETOLD_MAX / survey.sites.count : STEPS_AHEAD_MAX;
    temporaries->steps_ahead = share < STEPS_AHEAD_MAX ? share : STEPS_AHEAD_MAX;
    for (size_t i = 0; i < survey.sites.count; i++) {
        const struct site *site = survey.sites.items[i];
        for (size_t j = 0; j < temporaries->steps_ahead; j++)
            add_path(&survey, *site, (size_t)site->header->step_count + j);
    }
    return arena->failed ? error_memory(err) : SUBTX_OK;
}
