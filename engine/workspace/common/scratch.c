#include "engine/workspace/common/scratch.h"

#include "engine/workspace/common/source.h"
#include "journal/base/glob.h"
#include "journal/base/limits.h"
#include "journal/base/path.h"

enum {
    RULES_LIMIT_BYTES = 64 << 10,
};

void scratch_rules_release(struct scratch_rules *rules)
{
    ignore_close(take_pointer(&rules->ignore));
}

bool scratch_is_declared(const struct scratch_rules *rules, const char *path)
{
    for (size_t i = 0; i < rules->globs->count; i++)
        if (glob_covers(rules->globs->items[i], path))
            return true;
    return false;
}

enum subtx_status scratch_is_ignored(struct scratch_rules *rules, const char *path,
                                     enum ignore_kind kind, bool *ignored, struct subtx_error *err)
{
    if (!rules->ignore)
        TRY(transaction_open_ignore(rules->transaction, &rules->ignore, err));
    return ignore_check_discardable(rules->ignore, path, kind, ignored, err);
}

bool scratch_ignores_itself(int folder_fd)
{
    struct os_info info;
    if (os_stat(folder_fd, ".gitignore", &info) < 0 || !S_ISREG(info.mode))
        return false;
    AUTO_CLOSE int fd = os_open(folder_fd, ".gitignore", O_RDONLY, 0);
    AUTO(buffer_release) struct buffer text = {0};
    return fd >= 0 && os_read_all(fd, RULES_LIMIT_BYTES, &text) == 0 &&
           ignore_covers_all(buffer_bytes(&text));
}

struct question {
    const char *top;
    const char *top_pattern;
    const char *path;
    bool named;
    bool named_below;
};

static void consider_path(struct question *question, const char *named)
{
    if (!path_within(named, question->top))
        return;
    question->named |= path_within(question->path, named);
    question->named_below |= path_within(named, question->path);
}

/* A glob names an ignored path only if it spells that out before any wildcard. */
static enum subtx_status consider_rule(struct question *question, struct scope_rule rule,
                                       struct subtx_error *err)
{
    if (rule.rule == SUBTX_RULE_PROTECT || rule.rule == SUBTX_RULE_HIDE)
        return SUBTX_OK;
    if (rule.path) {
        consider_path(question, rule.path);
    } else if (path_within(rule.pattern, question->top_pattern)) {
        AUTO(arena_release) struct arena arena = {0};
        struct glob glob = {0};
        TRY(glob_compile(&arena, rule.pattern, &glob, err));
        question->named |= glob_match(&glob, question->path);
        question->named_below |= glob_reaches_under(&glob, question->path);
    }
    return SUBTX_OK;
}

enum subtx_status scratch_judge_ignored(const struct scratch_rules *rules, const char *top,
                                        const char *path, enum ignore_kind kind, enum access access,
                                        enum scratch_verdict *verdict, struct subtx_error *err)
{
    bool by_scope = rules->ignored == IGNORED_WORK_IF_IN_SCOPE;
    top = by_scope ? "" : top; /* which every rule spells out */
    AUTO(buffer_release) struct buffer top_pattern = {0};
    if (*top)
        glob_escape(&top_pattern, top);
    if (top_pattern.failed)
        return error_memory(err);
    /* Only the innermost scope can name: a nested child that did not ask gets scratch as usual. */
    const struct subtx_scope *scope = NULL;
    for (size_t level = 0; transaction_scope_at(rules->transaction, level); level++)
        scope = transaction_scope_at(rules->transaction, level);
    struct question question = {top, buffer_text(&top_pattern), .path = path};
    for (size_t i = 0; i < scope_move_count(scope); i++) {
        consider_path(&question, scope_move_at(scope, i).source);
        consider_path(&question, scope_move_at(scope, i).destination);
    }
    bool is_moved = question.named;
    for (size_t i = 0; i < scope_rule_count(scope); i++)
        TRY(consider_rule(&question, scope_rule_at(scope, i), err));
    if (by_scope) {
        enum subtx_status status = transaction_check(rules->transaction, access, path, err);
        if (status != SUBTX_DENIED)
            TRY(status);
        /* One end of a move that the scope allows is enough. */
        question.named = status == SUBTX_OK || is_moved;
    }
    *verdict = question.named                                  ? SCRATCH_NAMED
               : question.named_below && kind == IGNORE_FOLDER ? SCRATCH_NAMED_BELOW
                                                               : SCRATCH_WHOLE;
    return SUBTX_OK;
}

bool scratch_may_be_work(struct scratch_rules *rules, const char *path)
{
    struct subtx_error err;
    if (scratch_is_declared(rules, path) ||
        transaction_check(rules->transaction, ACCESS_WRITE, path, &err) != SUBTX_OK)
        return false;
    struct bytes top = {0};
    AUTO(arena_release) struct arena arena = {0};
    bool ignored = rules->ignored == IGNORED_WORK_IF_NAMED;
    for (struct bytes at = bytes_of(path); ignored && at.size > 0; at = path_parent(at)) {
        const char *part = arena_bytes(&arena, at);
        if (!part || scratch_is_ignored(rules, part, top.data ? IGNORE_FOLDER : IGNORE_FILE,
                                        &ignored, &err) != SUBTX_OK)
            return false;
        top = ignored ? bytes_of(part) : top;
    }
    enum scratch_verdict verdict = SCRATCH_NAMED;
    return (!top.data || scratch_judge_ignored(rules, top.data, path, IGNORE_FILE, ACCESS_WRITE,
                                               &verdict, &err) == SUBTX_OK) &&
           verdict == SCRATCH_NAMED;
}
