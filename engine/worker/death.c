#include "engine/worker/death.h"

#include "engine/request/recovery.h"
#include "journal/interface/project.h"
#include "recover/recovery.h"

#include <string.h>

enum subtx_status death_result(struct subtx_journal *journal, const char *id, bool *known,
                               struct result *result, struct subtx_error *err)
{
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    enum subtx_status status =
        *id ? subtx_history_find(journal, id, &report, err) : SUBTX_NOT_FOUND;
    if (status != SUBTX_NOT_FOUND)
        TRY(status);
    /* Once the transaction is pruned, its id may be taken for a prefix of another. */
    bool found = status == SUBTX_OK && strcmp(report->id, id) == 0;
    *known = !found || report->outcome != SUBTX_OUTCOME_OPEN;
    if (!found) {
        struct subtx_error death;
        death_fill_error(&death);
        result->value = refusal_json(&death);
        result->exit_status = EXIT_REFUSED;
    } else if (*known) {
        result->value = result_from_history(report, subtx_journal_store(journal));
        result->exit_status = result_exit_status(report->outcome, report->reason);
    }
    return *known ? json_check(result->value, err) : SUBTX_OK;
}

enum subtx_status death_recover(struct subtx_journal *journal, const char *id, bool *known,
                                struct result *result, struct subtx_error *err)
{
    AUTO(subtx_recovery_free_pointer) struct subtx_recovery *recovery = NULL;
    TRY(recovery_run(journal, NULL, &recovery, err));
    return death_result(journal, id, known, result, err);
}

void death_fill_unrecovered(struct subtx_error *error, const char *id, const char *cause)
{
    error_fill(error, SUBTX_IO, "worker_died", NULL,
               "the process of transaction %s died, and recovering it failed (%s); run `subtx "
               "recover`",
               id, cause);
}

void death_fill_error(struct subtx_error *error)
{
    error_fill(error, SUBTX_IO, "worker_died", NULL, WORKER_DIED_MESSAGE);
}
