#include "engine/request/patch_document.h"

#include "engine/request/overview.h"
#include "engine/text/utf8.h"
#include "journal/interface/project.h"

#include <sodium.h>

static enum subtx_status open_history(const struct request *project, struct subtx_journal **journal,
                                      struct subtx_error *err)
{
    TRY(overview_open_journal(project, journal, err));
    if (!*journal)
        return error_set(err, SUBTX_NOT_FOUND, "unknown_transaction",
                         "there is nothing to show: subtx has no history for %s", project->root);
    return SUBTX_OK;
}

enum subtx_status patch_stream(const struct request *project, const char *id,
                               const struct subtx_scope *visible, const struct sink *sink,
                               struct subtx_error *err)
{
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(open_history(project, &journal, err));
    return history_diff(journal, id, visible, sink, err);
}

static void put_base64(struct buffer *out, const char *key, struct bytes data)
{
    size_t size = sodium_base64_encoded_len(data.size, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *text = malloc(size);
    if (text)
        sodium_bin2base64(text, size, (const unsigned char *)data.data, data.size,
                          sodium_base64_VARIANT_ORIGINAL);
    json_put_string(out, key, text);
    out->failed |= !text;
}

void patch_put_json(struct buffer *out, struct bytes patch)
{
    json_put_bytes(out, "patch", patch);
    if (!utf8_is_valid(patch))
        put_base64(out, "patch_base64", patch);
}

enum subtx_status patch_document(const struct request *project, const char *id,
                                 const struct subtx_scope *visible, struct result *result,
                                 struct subtx_error *err)
{
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    AUTO(buffer_release) struct buffer patch = {0};
    struct sink sink = sink_to_buffer(&patch);
    TRY(open_history(project, &journal, err));
    TRY(subtx_history_find(journal, id, &report, err));
    TRY(history_diff(journal, report->id, visible, &sink, err));

    struct buffer *out = &result->json;
    json_open_object(out, NULL);
    json_put_string(out, "id", report->id);
    json_put_string(out, "outcome", outcome_name(report->outcome));
    patch_put_json(out, buffer_bytes(&patch));
    json_close_object(out);
    return out->failed ? error_memory(err) : SUBTX_OK;
}
