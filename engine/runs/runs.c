#include "engine/runs/runs.h"

#include "engine/request/events.h"
#include "engine/runs/output_file.h"
#include "engine/runs/registry.h"
#include "engine/text/space.h"
#include "engine/worker/death.h"
#include "journal/base/utf8.h"
#include "journal/os/clock.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

enum {
    LONGEST_CHARACTER_BYTES = 4,
};

/* One run, as one read found it. */
struct lookup {
    struct registry registry;
    const char *id;
    struct list all; /* in place of the rest, if `id` is NULL */
    struct run run;
    size_t waiting;       /* messages */
    bool wants_result;    /* unless the run is in the middle of its work */
    struct result result; /* empty if it has none yet */
    bool settled;         /* by this process */
    const char *message;  /* to be sent */
};

#define LOOKUP(wanted_id)                              \
    {                                                  \
        .registry = REGISTRY_CLOSED, .id = (wanted_id) \
    }

static void lookup_release(struct lookup *lookup)
{
    registry_close(&lookup->registry);
    result_release(&lookup->result);
}

static enum subtx_status read_lookup(struct records *records, void *context,
                                     struct subtx_error *err)
{
    struct lookup *lookup = context;
    if (!lookup->id) {
        lookup->all = (struct list){0};
        return registry_all(&lookup->registry, records, &lookup->all, err);
    }
    struct run *run = &lookup->run;
    TRY(registry_find(&lookup->registry, records, lookup->id, run, err));
    lookup->id = run->id; /* "last" and names may come to mean another */
    TRY(registry_enqueue(records, run, NULL, &lookup->waiting, err));
    result_release(&lookup->result);
    if (!lookup->wants_result || !(run->idle || run_has_ended(run)))
        return SUBTX_OK;
    struct key key = registry_result_key(run);
    struct bytes json = {0};
    TRY(records_get(records, &key, &json, err));
    lookup->result.value = document_parse(json);
    lookup->result.exit_status = run->exit_status;
    return json.size > 0 && !lookup->result.value ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status look_up(struct lookup *lookup, const struct request *project,
                                 struct subtx_error *err)
{
    TRY(registry_open(&lookup->registry, project, STORE_EXISTING, err));
    return database_read(lookup->registry.store.database, read_lookup, lookup, err);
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
    struct lookup *lookup;
    const struct result *result;
    struct buffer *unread;
};

static enum subtx_status write_settlement(struct records *records, void *context,
                                          struct subtx_error *err)
{
    const struct settlement *settlement = context;
    struct lookup *lookup = settlement->lookup;
    struct arena *arena = &lookup->registry.arena;
    struct run *run = &lookup->run;
    TRY(registry_find(&lookup->registry, records, lookup->id, run, err));
    lookup->settled = run->died;
    if (!run->died) /* another was quicker */
        return SUBTX_OK;

    run_take_result(run, arena, settlement->result->value, settlement->result->exit_status);
    /* It may have died between its commit and its record of that. */
    bool done = run->exit_status == EXIT_DONE && run->type != RUN_TEAMMATE;
    run->status = done ? RUN_COMPLETED : RUN_FAILED;
    run->listening = false;
    note_last_output(&lookup->registry, run);
    if (!done)
        run->error = WORKER_DIED_JSON;
    if (arena->failed)
        return error_memory(err);

    TRY(registry_drop_messages(records, run, settlement->unread, err));
    struct key key = registry_result_key(run);
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, settlement->result->value);
    TRY(records_put_buffer(records, &key, &text, err));
    return registry_save(records, run, err);
}

static void list_unread(const struct lookup *lookup, struct bytes unread)
{
    const struct run *run = &lookup->run;
    AUTO_CLOSE int fd = registry_open_file(&lookup->registry, run, "output", O_WRONLY | O_APPEND);
    if (fd >= 0)
        output_file_append(&(struct output_file){.fd = fd, .size = run->output_bytes}, unread);
}

/* The event that the run itself could not write. Nobody waits for a watcher that has gone. */
static void announce_death(const struct lookup *lookup, const cJSON *result)
{
    const struct run *run = &lookup->run;
    AUTO_CLOSE int fd = open(run->events, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return;
    AUTO(buffer_release) struct buffer notification = {0};
    run_print_notification(&notification, run, lookup->registry.store.path, result);
    events_write_notification(fd, *run->transaction ? run->transaction : run->id, result,
                              &notification);
}

/* Records the end of a run that died, if `find_out` knows what became of its transaction. */
static enum subtx_status settle(struct lookup *lookup,
                                enum subtx_status find_out(struct subtx_journal *, const char *,
                                                           bool *, struct result *,
                                                           struct subtx_error *),
                                struct subtx_error *err)
{
    if (!lookup->run.died)
        return SUBTX_OK;
    const struct store *store = &lookup->registry.store;
    AUTO(result_release) struct result result = {0};
    bool known = false;
    TRY(find_out(lookup->registry.journal, lookup->run.transaction, &known, &result, err));
    if (!known) {
        note_last_output(&lookup->registry, &lookup->run);
        return SUBTX_OK;
    }
    AUTO(buffer_release) struct buffer unread = {0};
    struct settlement settlement = {lookup, &result, &unread};
    TRY(database_write(store->database, write_settlement, &settlement, err));
    if (lookup->settled) {
        list_unread(lookup, buffer_bytes(&unread));
        announce_death(lookup, result.value);
    }
    return database_read(store->database, read_lookup, lookup, err);
}

/* Looking */

enum subtx_status runs_list(const struct request *project, struct result *list,
                            struct subtx_error *err)
{
    AUTO(lookup_release) struct lookup lookup = LOOKUP(NULL);
    TRY(look_up(&lookup, project, err));
    AUTO_JSON cJSON *runs = cJSON_CreateArray();
    for (size_t i = 0; i < lookup.all.count; i++) {
        lookup.run = *(const struct run *)lookup.all.items[i];
        lookup.id = lookup.run.id;
        TRY(settle(&lookup, death_result, err));
        json_add(runs, NULL, run_json(&lookup.run, lookup.registry.store.path));
    }
    return result_take(list, take_pointer(&runs), err);
}

enum subtx_status runs_identify(const struct request *project, const char *id, struct arena *arena,
                                const char **whole, struct subtx_error *err)
{
    AUTO(lookup_release) struct lookup lookup = LOOKUP(id);
    TRY(look_up(&lookup, project, err));
    const char *copy = arena_text(arena, lookup.run.id);
    if (!copy)
        return error_memory(err);
    *whole = copy;
    return SUBTX_OK;
}

enum subtx_status runs_list_unended(const struct request *project, struct arena *arena,
                                    struct list *ids, struct subtx_error *err)
{
    AUTO(lookup_release) struct lookup lookup = LOOKUP(NULL);
    TRY(look_up(&lookup, project, err));
    for (size_t i = 0; i < lookup.all.count; i++) {
        const struct run *run = lookup.all.items[i];
        if (!run_has_ended(run))
            list_add(ids, arena, arena_text(arena, run->id));
    }
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status runs_get(const struct request *project, const char *id, struct result *run,
                           struct subtx_error *err)
{
    AUTO(lookup_release) struct lookup lookup = LOOKUP(id);
    TRY(look_up(&lookup, project, err));
    TRY(settle(&lookup, death_result, err));
    return result_take(run, run_json(&lookup.run, lookup.registry.store.path), err);
}

static enum subtx_status look_up_outcome(struct lookup *lookup, const struct request *project,
                                         struct subtx_error *err)
{
    lookup->wants_result = true;
    TRY(look_up(lookup, project, err));
    TRY(settle(lookup, death_recover, err));
    if (lookup->result.exit_status != EXIT_UNRECOVERED)
        return SUBTX_OK;
    /* Its paths may have had their answers since. */
    AUTO(result_release) struct result present = {0};
    bool known = false;
    TRY(death_result(lookup->registry.journal, lookup->run.transaction, &known, &present, err));
    if (known && present.exit_status < EXIT_REFUSED) {
        struct result stale = lookup->result;
        lookup->result = present;
        present = stale;
    }
    return SUBTX_OK;
}

static bool has_reached(const struct lookup *lookup, enum run_goal goal)
{
    const struct run *run = &lookup->run;
    bool at_rest = run->idle && !run->died && lookup->waiting == 0;
    return run_has_ended(run) || (goal == RUN_AT_REST && at_rest);
}

/* The store is opened anew for each look, so that a long wait holds nothing. */
static enum subtx_status look_until(struct lookup *lookup, const struct request *project,
                                    enum run_goal goal, int64_t deadline_ms,
                                    struct subtx_error *err)
{
    const char *id = lookup->id;
    for (int64_t pause_ms = 2;; pause_ms += pause_ms < RUNS_POLL_MS ? 2 : 0) {
        TRY(look_up_outcome(lookup, project, err));
        int64_t left_ms = deadline_ms - clock_monotonic_ms();
        if (has_reached(lookup, goal) || left_ms <= 0)
            return SUBTX_OK;
        lookup_release(lookup);
        *lookup = (struct lookup)LOOKUP(id);
        clock_sleep_ms(left_ms < pause_ms ? left_ms : pause_ms);
    }
}

enum subtx_status runs_wait(const struct request *project, const char *id, enum run_goal goal,
                            int64_t deadline_ms, bool *reached, struct result *result,
                            struct subtx_error *err)
{
    AUTO(lookup_release) struct lookup lookup = LOOKUP(id);
    TRY(look_until(&lookup, project, goal, deadline_ms, err));
    *reached = has_reached(&lookup, goal);
    if (*reached) {
        *result = lookup.result;
        lookup.result = (struct result){0};
    }
    return SUBTX_OK;
}

enum subtx_status runs_wait_stopped(const struct request *project, const char *id,
                                    int64_t deadline_ms, bool *reached, struct result *document,
                                    struct subtx_error *err)
{
    AUTO(lookup_release) struct lookup lookup = LOOKUP(id);
    enum subtx_status status = look_until(&lookup, project, RUN_ENDED, deadline_ms, err);
    if (status == SUBTX_NOT_FOUND)
        lookup.run = (struct run){.status = RUN_KILLED};
    else
        TRY(status);
    *reached = run_has_ended(&lookup.run);
    if (!*reached)
        return SUBTX_OK;
    const cJSON *result = lookup.result.value;
    cJSON *out = cJSON_CreateObject();
    json_add_string(out, "id", lookup.id);
    json_add_string(out, "status", run_status_name(&lookup.run));
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, result)
        json_add_copy(out, strcmp(member->string, "id") == 0 ? "transaction" : member->string,
                      member);
    if (lookup.result.exit_status == EXIT_UNRECOVERED)
        document->exit_status = EXIT_UNRECOVERED;
    return result_take(document, out, err);
}

enum subtx_status runs_notification(const struct request *project, const char *id,
                                    struct buffer *notification, struct subtx_error *err)
{
    AUTO(lookup_release) struct lookup lookup = LOOKUP(id);
    lookup.wants_result = true;
    TRY(look_up(&lookup, project, err));
    TRY(settle(&lookup, death_result, err));
    const cJSON *result = lookup.result.value;
    run_print_notification(notification, &lookup.run, lookup.registry.store.path, result);
    return notification->failed ? error_memory(err) : SUBTX_OK;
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
    AUTO(lookup_release) struct lookup lookup = LOOKUP(id);
    TRY(look_up(&lookup, project, err));
    TRY(settle(&lookup, death_result, err));
    const struct run *run = &lookup.run;
    /* The state is read first, so that all that a run wrote before its end is seen. */
    AUTO_CLOSE int fd = registry_open_file(&lookup.registry, run, "output", O_RDONLY);
    int rc = fd < 0 ? fd : read_output(fd, offset, limit, output);
    if (rc < 0 && rc != -ENOENT)
        return error_io(err, rc, "read the output of the run", run->id);
    output->next_offset = offset + output->text.size;
    output->status = run_status_name(run);
    output->from_command = run->type == RUN_SHELL;
    output->complete = (run->died || run_has_ended(run)) && output->next_offset >= output->size;
    return SUBTX_OK;
}

cJSON *run_output_json(const char *id, const struct run_output *output)
{
    cJSON *out = cJSON_CreateObject();
    json_add_string(out, "id", id);
    json_add_string(out, "status", output->status);
    json_add_integer(out, "size", (int64_t)output->size);
    if (output->complete)
        json_add_null(out, "next_offset");
    else
        json_add_integer(out, "next_offset", (int64_t)output->next_offset);
    json_add_bytes(out, "output", buffer_bytes(&output->text));
    if (output->text.failed)
        json_fail(out);
    return out;
}

/* Sending and stopping */

static bool listens(const struct run *run)
{
    return run->listening && !run->died;
}

static enum subtx_status write_message(struct records *records, void *context,
                                       struct subtx_error *err)
{
    struct lookup *lookup = context;
    TRY(read_lookup(records, lookup, err));
    const struct run *run = &lookup->run;
    if (run->type == RUN_SHELL && !run->died && !run_has_ended(run))
        return error_set(err, SUBTX_INVALID, "no_inbox",
                         "the run %s has no child agent, so it takes no messages", run->id);
    if (!listens(run))
        return SUBTX_OK;
    if (lookup->waiting >= RUNS_QUEUE_LIMIT)
        return error_set(err, SUBTX_LIMIT, "queue_full",
                         "%d messages already wait for the run %s, which is the limit; send this "
                         "one when it has read them",
                         RUNS_QUEUE_LIMIT, run->id);
    /* Rung first, so that our death cannot leave it asleep. It cannot look until we are done. */
    TRY(registry_ring(&lookup->registry, run, "wake", err));
    return registry_enqueue(records, run, lookup->message, &lookup->waiting, err);
}

enum subtx_status runs_send(const struct request *project, const char *id, const char *message,
                            struct result *document, struct subtx_error *err)
{
    if (text_is_blank(message))
        return error_set(err, SUBTX_INVALID, "usage", "the message is empty");
    if (strlen(message) > RUNS_MESSAGE_LIMIT_BYTES)
        return error_set(err, SUBTX_LIMIT, "too_large",
                         "the message is over the limit of 256 KiB; put the material in a file of "
                         "the project and name it");
    AUTO(lookup_release) struct lookup lookup = LOOKUP(id);
    lookup.message = message;
    enum subtx_status status = look_up(&lookup, project, err);
    if (status == SUBTX_OK)
        status = database_write(lookup.registry.store.database, write_message, &lookup, err);
    if (status != SUBTX_NOT_FOUND)
        TRY(status);

    bool accepted = status == SUBTX_OK && listens(&lookup.run);
    const char *refused = status == SUBTX_OK ? "terminal" : "not_found";
    cJSON *out = cJSON_CreateObject();
    json_add_string(out, "status", accepted ? "ok" : refused);
    document->exit_status = accepted ? EXIT_DONE : EXIT_REFUSED;
    return result_take(document, out, err);
}

enum subtx_status runs_stop(const struct request *project, const char *id, struct subtx_error *err)
{
    AUTO(lookup_release) struct lookup lookup = LOOKUP(id);
    TRY(look_up(&lookup, project, err));
    if (lookup.run.died || run_has_ended(&lookup.run))
        return SUBTX_OK;
    return registry_ring(&lookup.registry, &lookup.run, "stop", err);
}
