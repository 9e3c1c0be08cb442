#include "engine/verbs/doctor/checkup.h"

#include "engine/confine/confine.h"
#include "engine/request/runner.h"
#include "engine/vendor/vendors.h"
#include "journal/base/hash.h"
#include "journal/base/path.h"
#include "journal/interface/project.h"

#include <inttypes.h>
#include <string.h>

void checkup_release(struct checkup *checkup)
{
    arena_release(&checkup->arena);
}

void checkup_add(struct checkup *checkup, struct finding finding)
{
    struct finding *copy = arena_alloc(&checkup->arena, sizeof *copy);
    if (list_add(&checkup->findings, &checkup->arena, copy))
        *copy = finding;
}

void checkup_add_error(struct checkup *checkup, const char *subject, enum severity severity,
                       const struct subtx_error *error)
{
    const char *message = arena_text(&checkup->arena, error->message);
    checkup_add(checkup, (struct finding){subject, severity, message, NULL});
}

/* One of a store's databases. */
struct part {
    const char *name;
    const char *loss; /* what setting it aside costs */
};

static const struct part whole_store = {
    "store",
    "The next command starts an empty store. The project's files stay as they are, but\n"
    "earlier work can no longer be undone, and a crashed transaction's changes remain:\n"
    "look the project over, and any file named " PATH_TEMPORARY_PREFIX "* in it.",
};

/* Each is in the store's folder of that name. */
static const struct part annexes[] = {
    {"runs", "Background runs and their output are forgotten. Their work can still be undone."},
    {"board", "The task board starts empty. Nothing else is lost."},
    {"schedules", "The scheduled tasks must be added again, and `subtx serve` makes a new token."},
};

static const char *how_to_set_aside(struct checkup *checkup, const struct part *part,
                                    const char *path, const char *preface)
{
    AUTO(buffer_release) struct buffer quoted = {0};
    for (const char *at = path; *at; at++)
        buffer_append(&quoted, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    checkup->arena.failed |= quoted.failed;
    char tag[7];
    random_hex(tag, sizeof tag);
    return arena_format(&checkup->arena,
                        "%s, let running subtx commands end, then run:\n"
                        "  mv '%s' '%s.damaged-%s'\n%s",
                        preface, buffer_text(&quoted), buffer_text(&quoted), tag, part->loss);
}

static void add_unusable(struct checkup *checkup, const struct part *part, const char *path,
                         const struct subtx_error *error)
{
    struct finding finding = {part->name, SEVERITY_PROBLEM,
                              arena_text(&checkup->arena, error->message), NULL};
    if (error->status == SUBTX_DAMAGED)
        finding.severity = SEVERITY_DAMAGE;
    if (strcmp(error->code, "damaged_store") == 0)
        finding.advice = how_to_set_aside(checkup, part, path, "To set it aside");
    else if (error->condition == CONDITION_STORE_SUSPECT)
        finding.advice =
            how_to_set_aside(checkup, part, path,
                             "If neither the disk nor memory is the cause, the store is damaged.\n"
                             "To set it aside");
    checkup_add(checkup, finding);
}

static enum subtx_status locate_store(struct checkup *checkup, const char *root,
                                      struct subtx_error *err)
{
    AUTO_FREE char *path = NULL;
    TRY(journal_locate(root, &path, err));
    checkup->store = arena_text(&checkup->arena, path);
    return checkup->store ? store_check_outside(path, root, err) : error_memory(err);
}

void checkup_store(struct checkup *checkup, const char *root)
{
    struct subtx_error err;
    if (locate_store(checkup, root, &err) != SUBTX_OK) {
        checkup_add_error(checkup, "store", SEVERITY_PROBLEM, &err);
        return;
    }
    struct audit audit;
    struct finding finding = {.subject = "store", .message = "none yet; the first change makes it"};
    enum subtx_status status = store_audit(checkup->store, &audit, &err);
    if (status != SUBTX_OK && status != SUBTX_NOT_FOUND) {
        add_unusable(checkup, &whole_store, checkup->store, &err);
        return;
    }
    if (status == SUBTX_OK)
        finding.message = arena_format(&checkup->arena,
                                       "intact (transactions: %" PRIu64 ", running: %" PRIu64
                                       ", stored contents: %" PRIu64 "), %.1f MiB on disk",
                                       audit.transactions, audit.running, audit.blobs,
                                       (double)audit.disk_bytes / (1 << 20));
    if (status == SUBTX_OK && audit.for_review > 0)
        finding.advice = arena_format(
            &checkup->arena, "Drafts that wait for review: %" PRIu64 "; see `subtx status`.",
            audit.for_review);
    if (status == SUBTX_OK && audit.waiting > 0) {
        finding.severity = SEVERITY_WARNING;
        finding.advice = "Some work crashed, or waits for an answer: run `subtx recover`.";
    }
    checkup_add(checkup, finding);
}

void checkup_annexes(struct checkup *checkup)
{
    for (size_t i = 0; checkup->store && i < COUNT_OF(annexes); i++) {
        const char *path = arena_format(&checkup->arena, "%s/%s", checkup->store, annexes[i].name);
        if (!path)
            return;
        struct subtx_error err;
        enum subtx_status status = store_audit_database(path, &err);
        if (status == SUBTX_OK)
            checkup_add(checkup, (struct finding){annexes[i].name, SEVERITY_OK, "intact", NULL});
        else if (status != SUBTX_NOT_FOUND)
            add_unusable(checkup, &annexes[i], path, &err);
    }
}

void checkup_sandbox(struct checkup *checkup, const char *root, const char *setting)
{
    struct subtx_error err;
    struct confine_choice choice;
    if (confine_probe(root, confine_wish(setting), &choice, &err) != SUBTX_OK) {
        checkup_add_error(checkup, "sandbox", SEVERITY_WARNING, &err);
        return;
    }
    struct finding finding = {"sandbox", SEVERITY_OK, "commands can run, on an overlay", NULL};
    if (choice.no_overlay.status != SUBTX_OK) {
        finding.message = "commands can run, in a mirror";
        finding.advice =
            arena_format(&checkup->arena, "On an overlay, %s", choice.no_overlay.message);
    } else if (choice.kind == VIEW_MIRROR) {
        finding.message = "commands can run, in a mirror, as the config asks";
    }
    checkup_add(checkup, finding);
}

void checkup_provider(struct checkup *checkup, const struct request *settings)
{
    if (!settings->model || !*settings->model) {
        AUTO(buffer_release) struct buffer agents = {0};
        vendors_name_installed(settings->root, &agents);
        const char *cure = arena_format(&checkup->arena, "Set SUBTX_MODEL to %s for a default.",
                                        agents.size > 0 ? buffer_text(&agents) : "PROTOCOL/NAME");
        checkup_add(checkup,
                    (struct finding){"provider", SEVERITY_WARNING,
                                     "no model is set, so `subtx run` needs --model", cure});
        return;
    }
    struct subtx_error err;
    struct subtx_provider *provider = NULL;
    if (request_open_provider(settings, &provider, &err) != SUBTX_OK) {
        checkup_add_error(checkup, "provider", SEVERITY_PROBLEM, &err);
        return;
    }
    subtx_provider_close(provider);
    const char *message =
        text_starts_with(settings->model, VENDORS_PREFIX)
            ? arena_format(&checkup->arena,
                           "the program for %s is installed; its login was not tried",
                           settings->model)
            : arena_format(&checkup->arena, "the settings for %s are complete; no request was sent",
                           settings->model);
    checkup_add(checkup, (struct finding){"provider", SEVERITY_OK, message, NULL});
}
