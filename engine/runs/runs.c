#include "engine/runs/runs.h"

#include "engine/request/events.h"
#include "engine/runs/output_file.h"
#include "engine/runs/registry.h"
#include "engine/text/space.h"
#include "engine/text/utf8.h"
#include "engine/worker/orphan.h"
#include "journal/os/clock.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

enum {
    LONGEST_CHARACTER_BYTES = 4,
};

/* One run, as one read found it. */
struct sighting {
    struct registry registry;
    const char *id;
    struct run run;
    size_t waiting;       /* messages */
    bool wants_result;    /* unless the run is in the middle of its work */
    struct result result; /* empty if it has none yet */
    bool settled;         /* by this process */
    const char *message;  /* to be sent */
};

#define SIGHTING(wanted_id)                            \
    {                                                  \
        .registry = REGISTRY_CLOSED, .id = (wanted_id) \
    }

static void sighting_release(struct sighting *sighting)
{
    registry_close(&sighting->registry);
    result_release(&sighting->result);
}

static enum subtx_status finished(const struct result *result, struct subtx_error *err)
{
    return result->json.failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status read_sighting(struct records *records, void *context,
                                       struct subtx_error *err)
{
    struct sighting *sighting = context;
    struct run *run = &sighting->run;
    TRY(registry_find(&sighting->registry, records, sighting->id, run, err));
    sighting->id = run->id; /* "last" and names may come to mean another */
    TRY(registry_enqueue(records, run, NULL, &sighting->waiting, err));
    result_release(&sighting->result);
    if (!sighting->wants_result || !(run->idle || run_has_ended(run)))
        return SUBTX_OK;
    struct key key = registry_result_key(run);
    struct bytes json = {0};
    TRY(records_get(records, &key, &json, err));
    buffer_append(&sighting->result.json, json.data, json.size);
    sighting->result.exit_status = run->exit_status;
    return finished(&sighting->result, err);
}

static enum subtx_status sight(struct sighting *sighting, const struct request *project,
                               struct subtx_error *err)
{
    TRY(registry_open(&sighting->registry, project, STORE_EXISTING, err));
    struct database *database = sighting->registry.store.database;
    return database ? database_read(database, read_sighting, sighting, err)
                    : read_sighting(NULL, sighting, err);
}

/* Runs whose process died */

/* The last sign of life is the best that is known of when it died. */
static void note_last_output(const struct registry *registry, struct run *run)
{
    AUTO_CLOSE int fd = registry_open_file(registry, run, "output", O_RDONLY);
    struct os_info info;
    run->ended_ms = run->started_ms ? run->started_ms : run->created_ms;
    if (fd < 0 || os_stat(fd, "", &info) < 0)
        return;
    run->output_bytes = info.size;
    uint64_t written_ms = (uint64_t)info.modified_ns / 1000000;
    if (written_ms > run->ended_ms)
        run->ended_ms = written_ms;
}

struct settlement {
    struct sighting *sighting;
    const struct result *result;
    const cJSON *parsed;
    struct buffer *unread;
};

static enum subtx_status write_settlement(struct records *records, void *context,
                                          struct subtx_error *err)
{
    const struct settlement *settlement = context;
    struct sighting *sighting = settlement->sighting;
    struct arena *arena = &sighting->registry.arena;
    struct run *run = &sighting->run;
    TRY(registry_find(&sighting->registry, records, sighting->id, run, err));
    sighting->settled = run->died;
    if (!run->died) /* another was quicker */
        return SUBTX_OK;

    run_take_result(run, arena, settlement->parsed, settlement->result->exit_status);
    /* It may have died between its commit and its record of that. */
    bool done = run->exit_status == EXIT_DONE && run->type != RUN_TEAMMATE;
    run->status = done ? RUN_COMPLETED : RUN_FAILED;
    run->listening = false;
    note_last_output(&sighting->registry, run);
    AUTO(buffer_release) struct buffer error = {0};
    struct subtx_error death;
    run_fill_death(&death);
    json_put_error(&error, NULL, &death);
    if (!done)
        run->error = arena_text(arena, buffer_text(&error));
    if (error.failed || arena->failed)
        return error_memory(err);

    TRY(registry_drop_messages(records, run, settlement->unread, err));
    struct key key = registry_result_key(run);
    TRY(records_put_buffer(records, &key, &settlement->result->json, err));
    return registry_save(records, run, err);
}

static void list_unread(const struct sighting *sighting, struct bytes unread)
{
    const struct run *run = &sighting->run;
    AUTO_CLOSE int fd = registry_open_file(&sighting->registry, run, "output", O_WRONLY | O_APPEND);
    if (fd >= 0)
        output_file_append(&(struct output_file){.fd = fd, .size = run->output_bytes}, unread);
}

/* The event that the run itself could not write. Nobody waits for a watcher that has gone. */
static void announce_death(const struct sighting *sighting, const cJSON *result)
{
    const struct run *run = &sighting->run;
    AUTO_CLOSE int fd = open(run->events, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return;
    AUTO(buffer_release) struct buffer notification = {0};
    run_put_notification(&notification, run, sighting->registry.store.path, result);
    events_write_notification(fd, *run->transaction ? run->transaction : run->id, result,
                              &notification);
}

/* Records the end of a run that died, if `find_out` knows what became of its transaction. */
static enum subtx_status settle(struct sighting *sighting,
                                enum subtx_status find_out(struct subtx_journal *, const char *,
                                                           bool *, struct result *,
                                                           struct subtx_error *),
                                struct subtx_error *err)
{
    if (!sighting->run.died)
        return SUBTX_OK;
    const struct side_store *store = &sighting->registry.store;
    AUTO(result_release) struct result result = {0};
    bool known = false;
    TRY(find_out(store->journal, sighting->run.transaction, &known, &result, err));
    if (!known) {
        note_last_output(&sighting->registry, &sighting->run);
        return SUBTX_OK;
    }
    AUTO_JSON cJSON *parsed = NULL;
    if (json_parse(buffer_bytes(&result.json), &parsed, err) == SUBTX_IO)
        return SUBTX_IO;
    AUTO(buffer_release) struct buffer unread = {0};
    struct settlement settlement = {sighting, &result, parsed, &unread};
    TRY(database_write(store->database, write_settlement, &settlement, err));
    if (sighting->settled) {
        list_unread(sighting, buffer_bytes(&unread));
        announce_death(sighting, parsed);
    }
    return database_read(store->database, read_sighting, sighting, err);
}

/* Looking */

struct listing {
    struct registry *registry;
    struct list runs;
};

static enum subtx_status read_listing(struct records *records, void *context,
                                      struct subtx_error *err)
{
    struct listing *listing = context;
    listing->runs = (struct list){0};
    return registry_all(listing->registry, records, &listing->runs, err);
}

static enum subtx_status list_runs(struct listing *listing, const struct request *project,
                                   struct subtx_error *err)
{
    TRY(registry_open(listing->registry, project, STORE_EXISTING, err));
    struct database *database = listing->registry->store.database;
    return database ? database_read(database, read_listing, listing, err) : SUBTX_OK;
}

enum subtx_status runs_list(const struct request *project, struct result *list,
                            struct subtx_error *err)
{
    AUTO(sighting_release) struct sighting sighting = SIGHTING(NULL);
    struct listing listing = {.registry = &sighting.registry};
    TRY(list_runs(&listing, project, err));
    json_open_array(&list->json, NULL);
    for (size_t i = 0; i < listing.runs.count; i++) {
        sighting.run = *(const struct run *)listing.runs.items[i];
        sighting.id = sighting.run.id;
        TRY(settle(&sighting, orphan_result, err));
        run_put_json(&list->json, &sighting.run, sighting.registry.store.path);
    }
    json_close_array(&list->json);
    return finished(list, err);
}

enum subtx_status runs_identify(const struct request *project, const char *id, struct arena *arena,
                                const char **whole, struct subtx_error *err)
{
    AUTO(sighting_release) struct sighting sighting = SIGHTING(id);
    TRY(sight(&sighting, project, err));
    const char *copy = arena_text(arena, sighting.run.id);
    if (!copy)
        return error_memory(err);
    *whole = copy;
    return SUBTX_OK;
}

enum subtx_status runs_list_unended(const struct request *project, struct arena *arena,
                                    struct list *ids, struct subtx_error *err)
{
    AUTO(registry_close) struct registry registry = REGISTRY_CLOSED;
    struct listing listing = {.registry = &registry};
    TRY(list_runs(&listing, project, err));
    for (size_t i = 0; i < listing.runs.count; i++) {
        const struct run *run = listing.runs.items[i];
        if (!run_has_ended(run))
            list_add(ids, arena, arena_text(arena, run->id));
    }
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status runs_get(const struct request *project, const char *id, struct result *run,
                           struct subtx_error *err)
{
    AUTO(sighting_release) struct sighting sighting = SIGHTING(id);
    TRY(sight(&sighting, project, err));
    TRY(settle(&sighting, orphan_result, err));
    run_put_json(&run->json, &sighting.run, sighting.registry.store.path);
    return finished(run, err);
}

static enum subtx_status sight_outcome(struct sighting *sighting, const struct request *project,
                                       struct subtx_error *err)
{
    sighting->wants_result = true;
    TRY(sight(sighting, project, err));
    TRY(settle(sighting, orphan_recover, err));
    if (sighting->result.exit_status != EXIT_UNRECOVERED)
        return SUBTX_OK;
    /* Its paths may have had their answers since. */
    AUTO(result_release) struct result present = {0};
    bool known = false;
    TRY(orphan_result(sighting->registry.store.journal, sighting->run.transaction, &known, &present,
                      err));
    if (known && present.exit_status < EXIT_REFUSED) {
        struct result stale = sighting->result;
        sighting->result = present;
        present = stale;
    }
    return SUBTX_OK;
}

static bool has_reached(const struct sighting *sighting, enum run_goal goal)
{
    const struct run *run = &sighting->run;
    bool at_rest = run->idle && !run->died && sighting->waiting == 0;
    return run_has_ended(run) || (goal == RUN_AT_REST && at_rest);
}

/* The store is opened anew for each look, so that a long wait holds nothing. */
static enum subtx_status sight_until(struct sighting *sighting, const struct request *project,
                                     enum run_goal goal, int64_t deadline_ms,
                                     struct subtx_error *err)
{
    const char *id = sighting->id;
    for (int64_t pause_ms = 2;; pause_ms += pause_ms < RUNS_POLL_MS ? 2 : 0) {
        TRY(sight_outcome(sighting, project, err));
        int64_t left_ms = deadline_ms - clock_monotonic_ms();
        if (has_reached(sighting, goal) || left_ms <= 0)
            return SUBTX_OK;
        sighting_release(sighting);
        *sighting = (struct sighting)SIGHTING(id);
        clock_sleep_ms(left_ms < pause_ms ? left_ms : pause_ms);
    }
}

enum subtx_status runs_wait(const struct request *project, const char *id, enum run_goal goal,
                            int64_t deadline_ms, bool *reached, struct result *result,
                            struct subtx_error *err)
{
    AUTO(sighting_release) struct sighting sighting = SIGHTING(id);
    TRY(sight_until(&sighting, project, goal, deadline_ms, err));
    *reached = has_reached(&sighting, goal);
    if (*reached) {
        *result = sighting.result;
        sighting.result = (struct result){0};
    }
    return SUBTX_OK;
}

enum subtx_status runs_wait_stopped(const struct request *project, const char *id,
                                    int64_t deadline_ms, bool *reached, struct result *document,
                                    struct subtx_error *err)
{
    AUTO(sighting_release) struct sighting sighting = SIGHTING(id);
    enum subtx_status status = sight_until(&sighting, project, RUN_ENDED, deadline_ms, err);
    if (status == SUBTX_NOT_FOUND)
        sighting.run = (struct run){.status = RUN_KILLED};
    else
        TRY(status);
    *reached = run_has_ended(&sighting.run);
    if (!*reached)
        return SUBTX_OK;
    AUTO_JSON cJSON *result = NULL;
    if (json_parse(buffer_bytes(&sighting.result.json), &result, err) == SUBTX_IO)
        return SUBTX_IO;
    struct buffer *out = &document->json;
    json_open_object(out, NULL);
    json_put_string(out, "id", sighting.id);
    json_put_string(out, "status", run_status_name(&sighting.run));
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, result)
        json_put_value(out, strcmp(member->string, "id") == 0 ? "transaction" : member->string,
                       member);
    json_close_object(out);
    if (sighting.result.exit_status == EXIT_UNRECOVERED)
        document->exit_status = EXIT_UNRECOVERED;
    return finished(document, err);
}

enum subtx_status runs_notification(const struct request *project, const char *id,
                                    struct result *notification, struct subtx_error *err)
{
    AUTO(sighting_release) struct sighting sighting = SIGHTING(id);
    sighting.wants_result = true;
    TRY(sight(&sighting, project, err));
    TRY(settle(&sighting, orphan_result, err));
    AUTO_JSON cJSON *result = NULL;
    if (json_parse(buffer_bytes(&sighting.result.json), &result, err) == SUBTX_IO)
        return SUBTX_IO;
    run_put_notification(&notification->json, &sighting.run, sighting.registry.store.path, result);
    return finished(notification, err);
}

/* Output */

void run_output_release(struct run_output *output)
{
    buffer_release(&output->text);
}

static int read_output(int fd, uint64_t offset, size_t limit, struct run_output *output)
{
    struct os_info info;
    int rc = os_stat(fd, "", &info);
    if (rc < 0)
        return rc;
    output->size = info.size;
    if (offset >= output->size)
        return 0;
    uint64_t left = output->size - offset;
    limit = limit < LONGEST_CHARACTER_BYTES ? LONGEST_CHARACTER_BYTES : limit;
    /* One byte more shows whether the limit falls inside a character. */
    size_t wanted = left <= limit ? (size_t)left : limit + 1;
    char *room = buffer_reserve(&output->text, wanted);
    ssize_t got = room ? os_read_at(fd, room, wanted, offset) : -ENOMEM;
    if (got < 0)
        return (int)got;
    buffer_resize(&output->text, utf8_cut((struct bytes){room, (size_t)got}, limit).size);
    return 0;
}

enum subtx_status runs_output(const struct request *project, const char *id, uint64_t offset,
                              size_t limit, struct run_output *output, struct subtx_error *err)
{
    AUTO(sighting_release) struct sighting sighting = SIGHTING(id);
    TRY(sight(&sighting, project, err));
    TRY(settle(&sighting, orphan_result, err));
    const struct run *run = &sighting.run;
    /* The state is read first, so that all that a run wrote before its end is seen. */
    AUTO_CLOSE int fd = registry_open_file(&sighting.registry, run, "output", O_RDONLY);
    int rc = fd < 0 ? fd : read_output(fd, offset, limit, output);
    if (rc < 0 && rc != -ENOENT)
        return error_io(err, rc, "read the output of the run", run->id);
    output->next_offset = offset + output->text.size;
    output->status = run_status_name(run);
    output->from_command = run->type == RUN_SHELL;
    output->complete = (run->died || run_has_ended(run)) && output->next_offset >= output->size;
    return SUBTX_OK;
}

void run_output_put_json(struct buffer *out, const char *id, const struct run_output *output)
{
    json_open_object(out, NULL);
    json_put_string(out, "id", id);
    json_put_string(out, "status", output->status);
    json_put_integer(out, "size", (int64_t)output->size);
    if (output->complete)
        json_put_null(out, "next_offset");
    else
        json_put_integer(out, "next_offset", (int64_t)output->next_offset);
    json_put_bytes(out, "output", buffer_bytes(&output->text));
    json_close_object(out);
    out->failed |= output->text.failed;
}

/* Sending and stopping */

static bool listens(const struct run *run)
{
    return run->listening && !run->died;
}

static enum subtx_status write_message(struct records *records, void *context,
                                       struct subtx_error *err)
{
    struct sighting *sighting = context;
    TRY(read_sighting(records, sighting, err));
    const struct run *run = &sighting->run;
    if (run->type == RUN_SHELL && !run->died && !run_has_ended(run))
        return error_set(err, SUBTX_INVALID, "no_inbox",
                         "the run %s has no child agent, so it takes no messages", run->id);
    if (!listens(run))
        return SUBTX_OK;
    if (sighting->waiting >= RUNS_QUEUE_LIMIT)
        return error_set(err, SUBTX_LIMIT, "queue_full",
                         "%d messages already wait for the run %s, which is the limit; send this "
                         "one when it has read them",
                         RUNS_QUEUE_LIMIT, run->id);
    /* Rung first, so that our death cannot leave it asleep. It cannot look until we are done. */
    TRY(registry_ring(&sighting->registry, run, "wake", err));
    return registry_enqueue(records, run, sighting->message, &sighting->waiting, err);
}

enum subtx_status runs_send(const struct request *project, const char *id, const char *message,
                            struct result *answer, struct subtx_error *err)
{
    if (text_is_blank(message))
        return error_set(err, SUBTX_INVALID, "usage", "the message is empty");
    if (strlen(message) > RUNS_MESSAGE_LIMIT_BYTES)
        return error_set(err, SUBTX_LIMIT, "too_large",
                         "the message is over the limit of 256 KiB; put the material in a file of "
                         "the project and name it");
    AUTO(sighting_release) struct sighting sighting = SIGHTING(id);
    sighting.message = message;
    enum subtx_status status = sight(&sighting, project, err);
    if (status == SUBTX_OK)
        status = database_write(sighting.registry.store.database, write_message, &sighting, err);
    if (status != SUBTX_NOT_FOUND)
        TRY(status);

    bool accepted = status == SUBTX_OK && listens(&sighting.run);
    const char *refused = status == SUBTX_OK ? "terminal" : "not_found";
    json_open_object(&answer->json, NULL);
    json_put_string(&answer->json, "status", accepted ? "ok" : refused);
    json_close_object(&answer->json);
    answer->exit_status = accepted ? EXIT_DONE : EXIT_REFUSED;
    return finished(answer, err);
}

enum subtx_status runs_stop(const struct request *project, const char *id, struct subtx_error *err)
{
    AUTO(sighting_release) struct sighting sighting = SIGHTING(id);
    TRY(sight(&sighting, project, err));
    if (sighting.run.died || run_has_ended(&sighting.run))
        return SUBTX_OK;
    return registry_ring(&sighting.registry, &sighting.run, "stop", err);
}
