#include "engine/request/scope_advice.h"

#include "engine/agent/scope_json.h"
#include "engine/text/suggest.h"
#include "journal/base/glob.h"
#include "journal/base/path.h"
#include "journal/interface/transaction.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    RULES_MAX = 32, /* that are looked at */
    DOUBTS_MAX = 4,
    FOLDERS_MAX = 200, /* that are listed for one glob; past that it is taken to match */
};

static bool exists(struct subtx_transaction *transaction, const char *path)
{
    AUTO(opened_file_release) struct opened_file file = OPENED_FILE_NONE;
    struct subtx_error err;
    return !*path ||
           transaction_open_file(transaction, path, INTENT_READ, &file, &err) != SUBTX_NOT_FOUND;
}

static const char *join(struct arena *arena, const char *folder, const char *name)
{
    return name ? arena_format(arena, "%s%s%s", folder, *folder && *name ? "/" : "", name) : NULL;
}

static bool matches_any(struct subtx_transaction *transaction, const struct glob *glob,
                        struct arena *arena)
{
    struct list folders = {0};
    list_add(&folders, arena, "");
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        AUTO(listing_release) struct listing listing = {0};
        struct subtx_error err;
        if (i == FOLDERS_MAX ||
            transaction_list(transaction, *folder ? folder : ".", &listing, &err) != SUBTX_OK)
            return true;
        for (size_t j = 0; j < listing.entries.count; j++) {
            const struct os_entry *entry = listing.entries.items[j];
            const char *path = join(arena, folder, entry->name);
            if (!path || glob_match(glob, path))
                return true;
            if (entry->type == S_IFDIR && !path_in_git(path) && glob_reaches_under(glob, path))
                list_add(&folders, arena, path);
        }
    }
    return arena->failed;
}

static bool names_something(struct subtx_transaction *transaction, const char *pattern)
{
    AUTO(arena_release) struct arena arena = {0};
    struct glob glob = {0};
    struct subtx_error err;
    if (!pattern || glob_compile(&arena, pattern, &glob, &err) != SUBTX_OK)
        return true;
    const struct glob_alternative *only = glob.alternatives.items[0];
    return only->path ? exists(transaction, only->path) : matches_any(transaction, &glob, &arena);
}

/* The name in `folder` that is `typed`, or else nearest to it; or NULL. */
static const char *nearest_name(struct subtx_transaction *transaction, const char *folder,
                                struct bytes typed, struct arena *arena)
{
    AUTO(listing_release) struct listing listing = {0};
    struct subtx_error err;
    if (transaction_list(transaction, *folder ? folder : ".", &listing, &err) != SUBTX_OK)
        return NULL;
    struct suggestion suggestion = {.typed = typed};
    const char *other_case = NULL;
    for (size_t i = 0; i < listing.entries.count; i++) {
        const char *name = ((const struct os_entry *)listing.entries.items[i])->name;
        if (bytes_equal(bytes_of(name), typed))
            return arena_text(arena, name);
        if (strlen(name) == typed.size && strncasecmp(name, typed.data, typed.size) == 0)
            other_case = name;
        if (!path_in_git(name))
            suggestion_offer(&suggestion, name);
    }
    const char *best = other_case ? other_case : suggestion.best;
    return best ? arena_text(arena, best) : NULL;
}

/* A pattern near to this one that names something, or NULL. */
static const char *nearest_pattern(struct subtx_transaction *transaction, const char *pattern,
                                   struct arena *arena)
{
    const char *mended = "";
    const char *rest = pattern;
    while (mended && *rest && strcspn(rest, "*?\\") >= strcspn(rest, "/")) {
        struct bytes typed = {rest, strcspn(rest, "/")};
        const char *name = nearest_name(transaction, mended, typed, arena);
        if (!name)
            break;
        mended = join(arena, mended, name);
        rest += typed.size + (rest[typed.size] == '/');
    }
    if (!mended)
        return NULL;
    /* `*.c` does not reach into folders. */
    const char *choices[] = {join(arena, mended, rest),
                             strchr(rest, '*') ? join(arena, mended, join(arena, "**", rest))
                                               : NULL};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i] && strcmp(choices[i], pattern) != 0 &&
            names_something(transaction, choices[i]))
            return choices[i];
    /* The last name may be that of a file to be made, in a folder that is mistyped. */
    bool is_mended = *mended && !text_starts_with(pattern, mended);
    return is_mended ? choices[0] : NULL;
}

static void add_doubt(const char *pattern, const char *nearest, enum subtx_rule rule,
                      struct arena *arena, struct list *doubts)
{
    /* It is common to protect or hide what might appear, as `.env` beside `.envrc`. */
    if (rule >= SUBTX_RULE_PROTECT && (!nearest || strlen(nearest) > strlen(pattern) + 1))
        return;
    struct scope_doubt *doubt = arena_alloc(arena, sizeof *doubt);
    const char *cure = nearest ? arena_format(arena, "did you mean `%s`?", nearest)
                               : "unless it is to be made, check the path";
    if (!doubt || !cure)
        return;
    doubt->pattern = rule == SUBTX_RULE_HIDE ? NULL : pattern;
    doubt->message =
        arena_format(arena, "`%s` in the scope names nothing that exists; %s", pattern, cure);
    if (doubt->message)
        list_add(doubts, arena, doubt);
}

/* The transaction does not tell whether a hidden path is there, and a model is not to learn it. */
static bool hides_nothing(const struct request *request, const char *path, struct arena *arena)
{
    const char *whole = path && !request->for_model ? join(arena, request->root, path) : NULL;
    struct stat info;
    return whole && lstat(whole, &info) != 0 && errno == ENOENT;
}

void scope_find_doubts(struct subtx_transaction *transaction, const struct request *request,
                       struct arena *arena, struct list *doubts)
{
    const struct subtx_scope *scope = request->scope;
    size_t left = RULES_MAX;
    for (size_t i = 0; scope && i < scope_rule_count(scope) && left > 0; i++) {
        struct scope_rule rule = scope_rule_at(scope, i);
        struct glob glob = {0};
        struct subtx_error err;
        if (glob_compile(arena, rule.pattern, &glob, &err) != SUBTX_OK)
            continue;
        for (size_t j = 0; j < glob.alternatives.count && left > 0 && doubts->count < DOUBTS_MAX;
             j++, left--) {
            const struct glob_alternative *each = glob.alternatives.items[j];
            if (rule.rule == SUBTX_RULE_HIDE ? hides_nothing(request, each->path, arena)
                                             : !names_something(transaction, each->text))
                add_doubt(each->text, nearest_pattern(transaction, each->text, arena), rule.rule,
                          arena, doubts);
        }
    }
    for (size_t i = 0;
         scope && i < scope_move_count(scope) && i < left && doubts->count < DOUBTS_MAX; i++) {
        AUTO(buffer_release) struct buffer escaped = {0};
        glob_escape(&escaped, scope_move_at(scope, i).source);
        const char *source = arena_buffer(arena, &escaped);
        if (source && !names_something(transaction, source))
            add_doubt(source, nearest_pattern(transaction, source, arena), SUBTX_RULE_DELETE, arena,
                      doubts);
    }
}

void scope_note_doubts(struct subtx_transaction *transaction, const struct list *doubts)
{
    for (size_t i = 0; i < doubts->count; i++) {
        const struct scope_doubt *doubt = doubts->items[i];
        if (!doubt->pattern || !names_something(transaction, doubt->pattern))
            transaction_note(transaction, "%s", doubt->message);
    }
}

const char *scope_missing_note(const struct request *request)
{
    if (scope_grants_anything(request->scope))
        return NULL;
    if (!request->for_model)
        return "a change was refused because no scope was given; name what may change, as in "
               "--scope src";
    return request->kind == REQUEST_RUN
               ? "a change was refused because `scope` allows none; name what may change, as in "
                 "{\"all\":[\"src\"]}"
               : NULL;
}
