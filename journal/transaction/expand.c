#include "journal/transaction/expand.h"

#include "journal/transaction/claims.h"

static enum subtx_status check_hash(const char *path, const char *if_hash, const struct state *now,
                                    struct subtx_error *err)
{
    struct hash expected;
    if (!hash_parse(if_hash, &expected))
        return error_path(err, SUBTX_INVALID, "invalid_argument", path,
                          "if_hash must be 64 hex digits, as `b2sum -l 256` prints them");
    if (state_has_content(now) && hash_equal(&expected, &now->content))
        return SUBTX_OK;
    return error_path(err, SUBTX_CONFLICT, "stale", path,
                      "%s has changed since it was read%s; read it again first", path,
                      now->kind == KIND_ABSENT ? ", and is gone" : "");
}

enum subtx_status expand_look(const struct expansion *expansion, const char *path,
                              const char *if_hash, struct observation *seen,
                              struct subtx_error *err)
{
    struct subtx_transaction *transaction = expansion->transaction;
    TRY(claims_prepare(transaction, path, false, err));
    TRY(observe_path(&transaction->journal->tree, path, NULL, seen, err));
    TRY(observation_check_readable(seen, path, err));
    const struct state *now = &seen->version.state;
    if (if_hash)
        TRY(check_hash(path, if_hash, now, err));

    int64_t since_ns = expansion->wanted.unchanged_since_ns;
    if (since_ns != 0 && state_has_content(now) && seen->changed_ns >= since_ns)
        return error_path(err, SUBTX_CONFLICT, "conflict", path,
                          "somebody else changed %s while the command ran; run it again", path);
    return queue_check_known(transaction, path, if_hash || since_ns != 0, now, err);
}
