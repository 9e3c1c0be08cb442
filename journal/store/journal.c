#include "journal/store/journal.h"

#include "journal/store/locate.h"
#include "journal/store/migrate.h"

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

struct subtx_journal *journal_new(void)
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
    return store_open_current(&journal->store, path, mode, err);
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

void journal_set_collector(struct subtx_journal *journal, journal_collector *collect)
{
    journal->collect = collect;
}

enum subtx_status journal_locate(const char *root, char **path, struct subtx_error *err)
{
    AUTO_FREE char *home = NULL;
    AUTO(tree_close) struct tree project = TREE_CLOSED;
    TRY(journal_home(NULL, &home, err));
    TRY(tree_open(&project, root, err));
    return store_locate(home, &project, STORE_EXISTING, path, err);
}
