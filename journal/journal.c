#include "journal/journal.h"

#include "journal/history/find.h"
#include "journal/store/locate.h"
#include "journal/transaction/transaction.h"

enum subtx_status journal_home(const char *given, char **home, struct subtx_error *err)
{
    const char *named = given ? given : getenv("SUBTX_HOME");
    const char *state = getenv("XDG_STATE_HOME");
    const char *user = getenv("HOME");
    char *found = NULL;
    if (named && named[0])
        found = text_format("%s", named);
    else if (state && state[0] == '/')
        found = text_format("%s/subtx", state);
    else if (user && user[0])
        found = text_format("%s/.local/state/subtx", user);
    else
        return error_set(err, SUBTX_INVALID, "no_home",
                         "there is nowhere to keep the store; set SUBTX_HOME or HOME");
    if (!found)
        return error_memory(err);
    *home = found;
    return SUBTX_OK;
}

static struct subtx_journal *journal_new(void)
{
    struct subtx_journal *journal = malloc(sizeof *journal);
    if (journal)
        *journal = (struct subtx_journal){.tree = TREE_CLOSED, .store = STORE_CLOSED};
    return journal;
}

static enum subtx_status open_store(struct subtx_journal *journal,
                                    const struct subtx_journal_options *options,
                                    struct subtx_error *err)
{
    enum store_mode mode = options->flags & SUBTX_JOURNAL_EXISTING ? STORE_EXISTING : STORE_CREATE;
    AUTO_FREE char *home = NULL;
    AUTO_FREE char *path = NULL;
    TRY(journal_home(options->home, &home, err));
    TRY(store_locate(home, &journal->tree, mode, &path, err));
    return store_open(&journal->store, path, mode, err);
}

enum subtx_status subtx_journal_open(const struct subtx_journal_options *options,
                                     struct subtx_journal **journal, struct subtx_error *err)
{
    struct subtx_journal_options own;
    TRY(options_copy(options, &own, sizeof own, err));
    if (!own.root || (own.flags & ~(uint64_t)SUBTX_JOURNAL_EXISTING))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "opening a journal needs a root, and only flags that subtx %s knows",
                         subtx_version());
    if (sodium_init() < 0)
        return error_set(err, SUBTX_UNSUPPORTED, "missing_library", "libsodium cannot start");

    AUTO(subtx_journal_close_pointer) struct subtx_journal *opened = journal_new();
    if (!opened)
        return error_memory(err);
    opened->history_days = own.history_days;
    opened->history_bytes = own.history_bytes;
    TRY(tree_open(&opened->tree, own.root, err));
    TRY(open_store(opened, &own, err));
    *journal = take_pointer(&opened);
    return SUBTX_OK;
}

void subtx_journal_close(struct subtx_journal *journal)
{
    if (!journal)
        return;
    store_close(&journal->store);
    tree_close(&journal->tree);
    free(journal);
}

const char *subtx_journal_root(const struct subtx_journal *journal)
{
    return journal->tree.path;
}

const char *subtx_journal_store(const struct subtx_journal *journal)
{
    return journal->store.path;
}

int journal_root_fd(const struct subtx_journal *journal)
{
    return journal->tree.fd;
}

int journal_store_fd(const struct subtx_journal *journal)
{
    return journal->store.fd;
}

enum subtx_status journal_resolve(const struct subtx_journal *journal, const char *path,
                                  enum follow follow, char **resolved, struct subtx_error *err)
{
    return tree_resolve(&journal->tree, path, follow, resolved, err);
}

struct roll_call {
    const struct store *store;
    struct arena *arena;
    struct list *active;
};

static enum subtx_status call_roll(struct records *records, void *context, struct subtx_error *err)
{
    const struct roll_call *call = context;
    struct list headers = {0};
    TRY(headers_get_active(records, call->arena, &headers, err));
    for (size_t i = 0; i < headers.count; i++) {
        const struct header *header = headers.items[i];
        struct active_transaction *active = arena_alloc(call->arena, sizeof *active);
        if (!list_add(call->active, call->arena, active))
            return error_memory(err);
        active->number = header->number;
        TRY(store_owner_lives(call->store, records, header->number, &active->alive, err));
    }
    return SUBTX_OK;
}

enum subtx_status journal_owners(struct subtx_journal *journal, struct arena *arena,
                                 struct list *active, struct subtx_error *err)
{
    struct roll_call call = {&journal->store, arena, active};
    return database_read(journal->store.database, call_roll, &call, err);
}

enum subtx_status journal_active(struct subtx_journal *journal, struct arena *arena,
                                 struct list *active, struct subtx_error *err)
{
    struct list found = {0};
    TRY(journal_owners(journal, arena, &found, err));
    for (size_t i = 0; i < found.count; i++) {
        struct active_transaction *one = found.items[i];
        enum subtx_status status = history_report(journal, one->number, arena, &one->report, err);
        if (status == SUBTX_NOT_FOUND)
            continue;
        TRY(status);
        bool ended = one->report->outcome == SUBTX_OUTCOME_COMMITTED ||
                     one->report->outcome == SUBTX_OUTCOME_ROLLED_BACK;
        if (!ended && !list_add(active, arena, one))
            return error_memory(err);
    }
    return SUBTX_OK;
}

static enum subtx_status survey_store(struct project_status *project, struct arena *arena,
                                      struct subtx_error *err)
{
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = journal_new();
    if (!journal)
        return error_memory(err);
    TRY(store_open(&journal->store, project->store, STORE_EXISTING, err));
    return journal_active(journal, arena, &project->active, err);
}

enum subtx_status journal_survey(const char *home, struct arena *arena, struct list *projects,
                                 struct subtx_error *err)
{
    AUTO_FREE char *path = NULL;
    TRY(journal_home(home, &path, err));
    struct list stores = {0};
    TRY(store_list(path, arena, &stores, err));
    for (size_t i = 0; i < stores.count; i++) {
        const struct store_entry *store = stores.items[i];
        struct project_status *project = arena_alloc(arena, sizeof *project);
        if (!project)
            return error_memory(err);
        *project = (struct project_status){.root = store->root, .store = store->path};
        enum subtx_status status = survey_store(project, arena, err);
        if (status != SUBTX_OK)
            project->problem = arena_text(arena, err->message);
        if (status != SUBTX_NOT_FOUND)
            list_add(projects, arena, project);
    }
    return arena->failed ? error_memory(err) : SUBTX_OK;
}
