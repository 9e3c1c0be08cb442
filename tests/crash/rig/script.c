#include "tests/crash/rig/script.h"

#include "journal/interface/parts.h"
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"
#include "journal/interface/waiting.h"
#include "journal/scope/scope.h"
#include "journal/store/blob.h"
#include "tests/crash/rig/outsider.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

/* Only AddressSanitizer has this. LeakSanitizer cannot run in a traced process. */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

struct actor {
    char id[24];
    enum subtx_mode mode;
    bool is_agent;
    const struct script *script;
    size_t commands; /* that it has begun */
    struct subtx_journal *journal;
    struct subtx_transaction *transaction;
};

struct words {
    char verb[16];
    char first[64];
    char second[64];
};

static struct words words_of(const char *text)
{
    struct words words = {0};
    assert_true(
        sscanf(text, " %15[^ ,;] %63[^ ,;] %63[^ ,;]", words.verb, words.first, words.second) > 0);
    return words;
}

static bool is(const struct words *words, const char *verb)
{
    return strcmp(words->verb, verb) == 0;
}

void script_content(struct buffer *content, const char *word)
{
    buffer_printf(content, "%s\n1\n2\n3\n4\n5\n", word);
}

enum subtx_status script_open_journal(uint64_t history_bytes, struct subtx_journal **journal,
                                      struct subtx_error *err)
{
    struct subtx_journal_options options = {
        .size = sizeof options, .root = ".", .history_bytes = history_bytes};
    return subtx_journal_open(&options, journal, err);
}

static enum subtx_status begin(struct actor *actor, const struct words *words,
                               struct subtx_error *err)
{
    struct subtx_transaction_options options = {.size = sizeof options, .id = actor->id};
    const char *path = words->first;
    options.mode = actor->mode;
    if (actor->mode == SUBTX_MODE_DRAFT)
        options.on_conflict = SUBTX_ON_CONFLICT_MERGE;
    if (is(words, "undo") && words->first[0])
        return parts_undo(actor->journal, NULL, (struct subtx_list){&path, 1}, &options,
                          &actor->transaction, err);
    if (is(words, "undo"))
        return subtx_history_undo(actor->journal, NULL, &options, &actor->transaction, err);
    if (is(words, "redo"))
        return subtx_history_redo(actor->journal, NULL, &options, &actor->transaction, err);
    AUTO(subtx_scope_free_pointer) struct subtx_scope *scope = NULL;
    TRY(subtx_scope_new(&scope, err));
    TRY(subtx_scope_add(scope, SUBTX_RULE_ALL, ".", err));
    options.scope = scope;
    return subtx_transaction_begin(actor->journal, &options, &actor->transaction, err);
}

/* It borrows `words` and `content`. */
static struct exact_change change_of(const struct words *words, struct buffer *content)
{
    struct exact_change exact = {.change = {.size = sizeof exact.change, .path = words->first},
                                 .content_fd = -1,
                                 .has_mode = is(words, "chmod") || is(words, "mode")};
    struct subtx_change *change = &exact.change;
    if (exact.has_mode)
        exact.mode = (uint32_t)strtoul(words->second, NULL, 8);
    if (is(words, "write") || is(words, "large") || is(words, "mode")) {
        script_content(content, exact.has_mode ? words->first : words->second);
        if (is(words, "large"))
            buffer_printf(content, "%*s\n", BLOB_INLINE_BYTES, words->second);
    } else if (is(words, "link")) {
        change->kind = SUBTX_KIND_SYMLINK;
        buffer_append_text(content, words->second);
    } else if (is(words, "delete")) {
        change->kind = SUBTX_KIND_DELETE;
        change->flags = SUBTX_CHANGE_RECURSIVE;
    } else if (is(words, "move")) {
        change->kind = SUBTX_KIND_MOVE;
        change->destination = words->second;
    } else {
        assert_true(is(words, "mkdir") || is(words, "chmod"));
        change->kind = SUBTX_KIND_MKDIR;
    }
    change->content = content->data;
    change->content_size = content->size;
    return exact;
}

/* Without a transaction, the change is an agent's. */
static enum subtx_status queue(struct subtx_transaction *transaction, const struct words *words,
                               struct subtx_error *err)
{
    if (is(words, "spread")) {
        for (unsigned long i = strtoul(words->first, NULL, 10); i-- > 0;) {
            struct words one = {"write", "", "new"};
            snprintf(one.first, sizeof one.first, "%lu/%lu", i / 4, i);
            TRY(queue(transaction, &one, err));
        }
        return SUBTX_OK;
    }
    AUTO(buffer_release) struct buffer content = {0};
    struct exact_change exact = change_of(words, &content);
    if (!transaction)
        return outsider_change(&exact, err);
    return exact.has_mode ? transaction_queue_exact(transaction, &exact, err)
                          : subtx_transaction_queue(transaction, &exact.change, err);
}

/* The text after the next `separator` of this command or act, or NULL. */
static const char *after(const char *text, char separator)
{
    text += strcspn(text, separator == ',' ? ",;" : ";");
    return *text == separator ? text + 1 : NULL;
}

static enum subtx_status run_batch(struct subtx_transaction *transaction, const char *text,
                                   struct subtx_error *err)
{
    for (; text; text = after(text, ',')) {
        struct words words = words_of(text);
        TRY(queue(transaction, &words, err));
    }
    return transaction ? subtx_transaction_flush(transaction, err) : SUBTX_OK;
}

static enum subtx_status recover(struct actor *actor, const struct words *words,
                                 struct subtx_error *err)
{
    static const char *const choices[] = {[SUBTX_CHOICE_KEEP] = "keep",
                                          [SUBTX_CHOICE_RESTORE] = "restore",
                                          [SUBTX_CHOICE_MERGE] = "merge"};
    struct subtx_recover_options options = {.size = sizeof options,
                                            .keep_id = is(words, "adopt") ? words->first : NULL};
    for (size_t i = SUBTX_CHOICE_KEEP; i < COUNT_OF(choices); i++)
        if (strcmp(words->first, choices[i]) == 0)
            options.choice = (enum subtx_choice)i;
    struct subtx_recovery *recovery = NULL;
    TRY(subtx_recover(actor->journal, &options, &recovery, err));
    size_t retained = recovery->retained.count;
    subtx_recovery_free(recovery);
    return retained ? error_set(err, SUBTX_CONFLICT, "unrecovered", "paths are held") : SUBTX_OK;
}

static enum subtx_status draft(struct actor *actor, const struct words *words)
{
    actor->mode = actor->script->live_commands > 0 ? SUBTX_MODE_LIVE : SUBTX_MODE_DRAFT;
    actor->script->progress->drafting = true;
    if (words->first[0])
        snprintf(actor->id, sizeof actor->id, "%.20s", words->first);
    return SUBTX_OK;
}

static enum subtx_status resume(struct actor *actor, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list active = {0};
    TRY(journal_owners(actor->journal, &arena, &active, err));
    assert_true(active.count > 0);
    const struct active_transaction *oldest = active.items[0];
    return transaction_resume(actor->journal, oldest->number, NULL, &actor->transaction, err);
}

/* Every second item. Of the file `a` it takes the word "half", which is on neither side. */
static enum subtx_status accept_part(struct actor *actor, const char *id, struct subtx_error *err)
{
    AUTO(parts_close_pointer) struct parts *parts = NULL;
    AUTO(buffer_release) struct buffer half = {0};
    struct pick picks[16];
    uint64_t number = 0;
    script_content(&half, "half");
    TRY(history_number(actor->journal, id, &number, err));
    TRY(parts_open(actor->journal, id, &parts, err));
    struct selection selection = {.picks = picks, .digest = parts_digest(parts)};
    assert_true(parts_count(parts) <= 2 * COUNT_OF(picks));
    for (size_t i = 0; i < parts_count(parts); i += 2) {
        const struct item *item = parts_item(parts, i);
        bool is_a = item->edited && S_ISREG(item->before.mode) && S_ISREG(item->after.mode) &&
                    strcmp(item->after.path, "a") == 0;
        picks[selection.pick_count++] =
            (struct pick){.item = i, .has_content = is_a, .content = buffer_bytes(&half)};
    }
    struct subtx_transaction_options options = {.size = sizeof options, .id = actor->id};
    return parts_accept(actor->journal, number, &selection, &options, &actor->transaction, err);
}

static enum subtx_status decide(struct actor *actor, const struct words *words,
                                struct subtx_error *err)
{
    uint64_t number = 0;
    TRY(history_number(actor->journal, words->first, &number, err));
    if (is(words, "accept"))
        return waiting_take(actor->journal, number, NULL, &actor->transaction, err);
    if (is(words, "reject")) {
        AUTO_REPORT report = NULL;
        return waiting_reject(actor->journal, number, "rejected", &report, err);
    }
    struct subtx_transaction_options options = {.size = sizeof options, .id = actor->id};
    TRY(successor_begin(actor->journal, number, &options, "replaced", &actor->transaction, err));
    return successor_copy_work(actor->transaction, err);
}

static enum subtx_status check(struct actor *actor, bool *again, struct subtx_error *err)
{
    struct progress *progress = actor->script->progress;
    AUTO(listing_release) struct listing listing = {0};
    AUTO(buffer_release) struct buffer names = {0};
    TRY(transaction_begin_check(actor->transaction, CHECK_TO_LAND, err));
    TRY(transaction_list(actor->transaction, ".", &listing, err));
    for (size_t i = 0; i < listing.entries.count; i++)
        buffer_printf(&names, "%s ", ((const struct os_entry *)listing.entries.items[i])->name);
    snprintf(progress->seen, sizeof progress->seen, "%s", buffer_text(&names));
    return transaction_end_check(actor->transaction, true, again, err);
}

static enum subtx_status commit(struct actor *actor, bool checked, struct subtx_error *err)
{
    for (;;) {
        for (bool again = checked; again;)
            TRY(check(actor, &again, err));
        actor->script->progress->drafting = false;
        enum subtx_status status = subtx_transaction_commit(actor->transaction, err);
        if (!checked || status != SUBTX_CONFLICT || strcmp(err->code, "unverified") != 0)
            return status;
    }
}

static enum subtx_status run_as_agent(struct actor *actor, const char *text,
                                      struct subtx_error *err)
{
    struct words words = words_of(text);
    if (is(&words, "scan"))
        return outsider_scan(actor->journal, err);
    if (is(&words, "before"))
        outsider_keep(actor->journal);
    else if (is(&words, "after"))
        outsider_adopt(actor->journal);
    else
        TRY(run_batch(NULL, text, err));
    return SUBTX_OK;
}

static enum subtx_status run_in_transaction(struct actor *actor, const char *text,
                                            struct subtx_error *err)
{
    const char *mark = text + strspn(text, " ");
    text = mark + (*mark == '>');
    struct words words = words_of(text);
    if (!actor->transaction)
        TRY(begin(actor, &words, err));
    actor->script->progress->marked |= *mark == '>';
    struct subtx_transaction *transaction = actor->transaction;
    if (is(&words, "undo") || is(&words, "redo"))
        return SUBTX_OK;
    if (is(&words, "wait"))
        return transaction_wait(transaction, err);
    if (is(&words, "return"))
        return successor_hand_back(transaction, "the reply", "joined", err);
    if (is(&words, "nest"))
        return subtx_transaction_nest(transaction, NULL, err);
    if (is(&words, "absorb"))
        return subtx_transaction_absorb(transaction, err);
    if (is(&words, "retract"))
        return subtx_transaction_retract(transaction, err);
    if (is(&words, "commit"))
        return commit(actor, words.first[0] != '\0', err);
    if (is(&words, "rollback"))
        return subtx_transaction_rollback(transaction, "cancelled", err);
    if (run_batch(transaction, text, err) != SUBTX_OK)
        TRY(run_batch(transaction, text, err));
    if (actor->script->progress->ended == 0)
        actor->script->progress->flushed = actor->commands;
    return SUBTX_OK;
}

static enum subtx_status run_command(struct actor *actor, const char *text, struct subtx_error *err)
{
    struct words words = words_of(text);
    size_t limit = actor->script->live_commands;
    if (is(&words, "die") || (++actor->commands > limit && limit > 0))
        _exit(0);
    actor->is_agent |= is(&words, "agent");
    if (is(&words, "open") || is(&words, "agent"))
        return SUBTX_OK;
    if (is(&words, "draft"))
        return draft(actor, &words);
    if (is(&words, "resume"))
        return resume(actor, err);
    if (is(&words, "part"))
        return accept_part(actor, words.first, err);
    if (is(&words, "accept") || is(&words, "reject") || is(&words, "succeed"))
        return decide(actor, &words, err);
    if (is(&words, "append"))
        return outsider_append(words.first, words.second, err);
    if (is(&words, "recover") || is(&words, "adopt"))
        return recover(actor, &words, err);
    if (is(&words, "prune"))
        return history_prune(actor->journal, &(struct pruning){.everything = true}, err);
    return actor->is_agent ? run_as_agent(actor, text, err) : run_in_transaction(actor, text, err);
}

static _Noreturn void become_program(const char *arguments, const char *id)
{
    AUTO_FREE char *command = text_format("exec \"$0\" %s >/dev/null 2>&1", arguments);
    setenv("ID", id, 1);
    setenv("ASAN_OPTIONS", "detect_leaks=0", 1);
    execl("/bin/sh", "sh", "-c", command, PROGRAM, NULL);
    abort();
}

static bool run_act(const struct script *script, size_t index)
{
    struct progress *progress = script->progress;
    const char *text = script->acts[index];
    struct actor actor = {.script = script};
    snprintf(actor.id, sizeof actor.id, "%c%zu", script->letter, index);
    if (bytes_start_with(bytes_of(text), bytes_of("subtx ")))
        become_program(text + strlen("subtx "), actor.id);

    enum subtx_status status =
        script_open_journal(script->history_bytes, &actor.journal, &progress->err);
    for (; status == SUBTX_OK && text; text = after(text, ';'))
        status = run_command(&actor, text, &progress->err);

    struct subtx_error ignored;
    if (status == SUBTX_OK)
        progress->ended++;
    else if (actor.transaction)
        progress->rolled_back =
            subtx_transaction_rollback(actor.transaction, "failed", &ignored) == SUBTX_OK;
    subtx_transaction_close(actor.transaction);
    subtx_journal_close(actor.journal);
    return status == SUBTX_OK;
}

static size_t resources_in_use(void)
{
    size_t used =
        __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes() : 0;
    for (int fd = 0; fd < 32; fd++)
        used += fcntl(fd, F_GETFD) >= 0;
    return used;
}

int script_run(const void *context)
{
    const struct script *script = context;
    size_t used = resources_in_use();
    size_t done = 0;
    while (script->acts[done] && run_act(script, done))
        done++;
    script->progress->leaked = resources_in_use() > used;
    return script->acts[done] != NULL;
}
