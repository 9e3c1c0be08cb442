#include "engine/cli/parse.h"

#include "engine/cli/project.h"
#include "engine/text/suggest.h"
#include "engine/verbs/common/terminal.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define ROW(name, type, field, value, help) FLAG(name, type, struct invocation, field, value, help)

const struct flag general_flags[] = {
    {ROW("root", FLAG_TEXT, root_given, "DIR",
         "the project (the nearest folder upwards that has .git, else the current one)")},
    {ROW("json", FLAG_SWITCH, json, NULL, "print exactly one JSON document")},
    {ROW("quiet", FLAG_SWITCH, quiet, NULL, "show no progress")},
    {ROW("no-pager", FLAG_SWITCH, no_pager, NULL, "use no pager for log, diff and show")},
    {ROW("help", FLAG_SWITCH, help, NULL, "show help")},
    {ROW("version", FLAG_SWITCH, version, NULL, "show the version")},
    {0},
};

/* A flag as it was given. Storing it waits until the root is known, as paths depend on that. */
struct given_flag {
    const struct flag *flag;
    void *holder; /* NULL for a parameter of the verb */
    const char *values[2];
};

struct parser {
    struct invocation *invocation;
    struct arena *arena;
    char *const *next;
    struct list words;     /* what is no flag, in order */
    size_t before_dashes;  /* how many of them came before `--` */
    struct list postponed; /* struct given_flag */
};

struct command_name invocation_name(const struct invocation *invocation)
{
    struct command_name name;
    const struct verb *parent = invocation->parent;
    const struct verb *command = invocation->command;
    snprintf(name.text, sizeof name.text, "subtx%s%s%s%s", parent ? " " : "",
             parent ? parent->name : "", command ? " " : "", command ? command->name : "");
    return name;
}

void invocation_release(struct invocation *invocation)
{
    cJSON_Delete(invocation->arguments);
    request_release(&invocation->request);
    config_release(&invocation->config);
}

static bool search_table(const struct flag *flags, void *holder, struct suggestion *suggestion,
                         struct given_flag *given)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        if (!flag->help)
            continue;
        if (bytes_equal(bytes_of(flag->name), suggestion->typed)) {
            *given = (struct given_flag){.flag = flag, .holder = holder};
            return true;
        }
        suggestion_offer(suggestion, flag->name);
    }
    return false;
}

static bool find_flag(struct invocation *invocation, struct suggestion *suggestion,
                      struct given_flag *given)
{
    const struct verb *command = invocation->command;
    if (command && search_table(command->parameters, NULL, suggestion, given))
        return true;
    for (size_t i = 0; command && i < VERB_FLAG_GROUPS_MAX && command->request_flags[i]; i++)
        if (search_table(command->request_flags[i]->flags, &invocation->request, suggestion, given))
            return true;
    return search_table(general_flags, invocation, suggestion, given);
}

static bool is_known_flag(struct invocation *invocation, const char *word)
{
    if (strncmp(word, "--", 2) != 0)
        return false;
    struct suggestion suggestion = {.typed = bytes_of(word + 2)};
    struct given_flag given;
    return find_flag(invocation, &suggestion, &given);
}

static enum subtx_status refuse_unknown(const struct invocation *invocation, const char *what,
                                        const char *word, const char *prefix, const char *meant,
                                        struct subtx_error *err)
{
    struct command_name name = invocation_name(invocation);
    if (meant)
        return error_set(err, SUBTX_INVALID, "usage",
                         "`%s` has no %s `%.200s`; did you mean `%s%s`?", name.text, what, word,
                         prefix, meant);
    return error_set(err, SUBTX_INVALID, "usage", "`%s` has no %s `%.200s`; see `%s --help`",
                     name.text, what, word, name.text);
}

static enum subtx_status take_values(struct parser *parser, const char *attached,
                                     struct given_flag *given, struct subtx_error *err)
{
    const struct flag *flag = given->flag;
    size_t wanted = flag_value_count(flag);
    if (attached && wanted == 0)
        return error_set(err, SUBTX_INVALID, "usage", "--%s takes no value", flag->name);
    given->values[0] = attached;
    for (size_t i = attached ? 1 : 0; i < wanted; i++) {
        /* Otherwise `--protect $UNSET --dry-run` would really commit. */
        if (!*parser->next || is_known_flag(parser->invocation, *parser->next))
            return error_set(err, SUBTX_INVALID, "usage", "--%s must be followed by %s", flag->name,
                             flag->value);
        given->values[i] = *parser->next++;
    }
    return SUBTX_OK;
}

static enum subtx_status take_flag(struct parser *parser, const char *word, struct subtx_error *err)
{
    struct invocation *invocation = parser->invocation;
    const char *name = word + strspn(word, "-");
    const char *end = strchrnul(name, '=');
    struct suggestion suggestion = {.typed = {name, (size_t)(end - name)}};
    struct given_flag *given = arena_alloc(parser->arena, sizeof *given);
    if (!given)
        return error_memory(err);
    bool found = find_flag(invocation, &suggestion, given);
    if (!found || name != word + 2)
        return refuse_unknown(invocation, "flag", word, "--",
                              found ? given->flag->name : suggestion.best, err);
    TRY(take_values(parser, *end ? end + 1 : NULL, given, err));
    if (given->holder == invocation)
        return flag_set(given->flag, given->values, &(struct flag_context){.arena = parser->arena},
                        invocation, err);
    return list_add(&parser->postponed, parser->arena, given) ? SUBTX_OK : error_memory(err);
}

static enum subtx_status change_folder(struct parser *parser, const char *attached,
                                       struct subtx_error *err)
{
    if (!*attached && !*parser->next)
        return error_set(err, SUBTX_INVALID, "usage", "-C must be followed by a folder");
    const char *folder = *attached ? attached : *parser->next++;
    if (chdir(folder) != 0)
        return error_path(err, SUBTX_NOT_FOUND, "no_project", folder, "cannot enter `%s`: %s",
                          folder, strerror(errno));
    return SUBTX_OK;
}

static enum subtx_status take_command(struct parser *parser, const char *word,
                                      struct subtx_error *err)
{
    struct invocation *invocation = parser->invocation;
    if (strcmp(word, "help") == 0) {
        invocation->help = true;
        return SUBTX_OK;
    }
    struct suggestion suggestion = {.typed = bytes_of(word)};
    const struct verb *const *choice =
        invocation->command ? invocation->command->subcommands : command_table;
    for (; *choice && !((*choice)->name && strcmp((*choice)->name, word) == 0); choice++)
        if ((*choice)->name && (*choice)->group != GROUP_HIDDEN)
            suggestion_offer(&suggestion, (*choice)->name);
    if (!*choice)
        return refuse_unknown(invocation, "command", word, "", suggestion.best, err);

    invocation->parent = invocation->command;
    invocation->command = *choice;
    return SUBTX_OK;
}

/* The program that an `exec` has named so far, with no `--` to come; or NULL. */
static const char *undelimited_program(const struct parser *parser)
{
    const struct verb *command = parser->invocation->command;
    for (char *const *word = parser->next; *word; word++)
        if (strcmp(*word, "--") == 0)
            return NULL;
    for (size_t i = 0; command && parser->words.count > 0 && i < VERB_FLAG_GROUPS_MAX; i++)
        if (command->request_flags[i] == &request_exec_flags)
            return parser->words.items[0];
    return NULL;
}

/* Flags may follow arguments, so in `exec git -C lib status` the -C is ours, which surprises. */
static enum subtx_status check_flag_owner(const struct parser *parser, const char *word,
                                          struct subtx_error *err)
{
    const char *program = undelimited_program(parser);
    if (!program)
        return SUBTX_OK;
    AUTO_FREE char *name = strndup(word, strcspn(word, "="));
    if (!name)
        return error_memory(err);
    if (!is_known_flag(parser->invocation, name) && word[1] != 'C' && strcmp(word, "-h") != 0)
        return error_set(err, SUBTX_INVALID, "usage",
                         "`subtx exec` has no flag `%.200s`; if it is for %.200s, put `--` before "
                         "the command: subtx exec [FLAGS] -- %.200s ...",
                         word, program, program);
    print_format(STDERR_FILENO, STYLE_WARNING,
                 "subtx: `%s` is taken as subtx's own flag; if it is for %s, put `--` before the "
                 "command\n",
                 name, program);
    return SUBTX_OK;
}

static enum subtx_status take_words(struct parser *parser, struct subtx_error *err)
{
    struct invocation *invocation = parser->invocation;
    bool flags_ended = false;
    while (*parser->next) {
        const char *word = *parser->next++;
        /* A lone dash is standard input, and a dash and a space start a list in an instruction. */
        bool is_flag = !flags_ended && word[0] == '-' && word[1] && word[1] != ' ';
        if (is_flag && strcmp(word, "--") != 0)
            TRY(check_flag_owner(parser, word, err));
        if (is_flag && strcmp(word, "--") == 0)
            flags_ended = true;
        else if (is_flag && strcmp(word, "-h") == 0)
            invocation->help = true;
        else if (is_flag && word[1] == 'C')
            TRY(change_folder(parser, word + 2, err));
        else if (is_flag)
            TRY(take_flag(parser, word, err));
        else if (!invocation->command || invocation->command->subcommands)
            TRY(take_command(parser, word, err));
        else if (!list_add(&parser->words, parser->arena, word))
            return error_memory(err);
        if (!flags_ended)
            parser->before_dashes = parser->words.count;
    }
    return SUBTX_OK;
}

/* Gives each word to the verb's parameter in that place. */
static enum subtx_status place_words(const struct parser *parser, struct subtx_error *err)
{
    struct invocation *invocation = parser->invocation;
    const struct verb *command = invocation->command;
    struct command_name name = invocation_name(invocation);
    if (!command || command->subcommands)
        return error_set(err, SUBTX_INVALID, "usage", "a command is missing; see `%s --help`",
                         name.text);
    bool has_list = false;
    for (const struct flag *flag = command->parameters; flag && flag->name; flag++)
        has_list |= flag->place != PLACE_NAMED && flag->type == FLAG_TEXTS;

    size_t next = 0;
    for (const struct flag *flag = command->parameters; flag && flag->name; flag++) {
        bool is_list = flag->type == FLAG_TEXTS;
        size_t end = has_list && !is_list ? parser->before_dashes : parser->words.count;
        if (flag->place == PLACE_REQUIRED && next >= end)
            return error_set(err, SUBTX_INVALID, "usage", "an argument is missing; usage: %s %s",
                             name.text, command->synopsis);
        for (bool wants = flag->place != PLACE_NAMED; wants && next < end; wants = is_list)
            TRY(flag_add_word(flag, parser->words.items[next++], invocation->arguments, err));
    }
    if (next < parser->words.count)
        return error_set(err, SUBTX_INVALID, "usage",
                         "unexpected argument `%.200s`%s; usage: %s %s",
                         (const char *)parser->words.items[next],
                         next > 0 ? " (put quotes around globs and around text with spaces)" : "",
                         name.text, command->synopsis);
    return SUBTX_OK;
}

static bool mentions_json(char *const *words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--json") == 0)
            return true;
    return false;
}

enum subtx_status invocation_parse(char *const *words, struct invocation *invocation,
                                   struct subtx_error *err)
{
    struct request *request = &invocation->request;
    struct parser parser = {.invocation = invocation, .arena = &request->arena, .next = words};
    invocation->json = mentions_json(words);
    TRY(take_words(&parser, err));
    if (invocation->help || invocation->version)
        return SUBTX_OK;
    invocation->arguments = cJSON_CreateObject();
    TRY(place_words(&parser, err));
    if (invocation->command->has_no_project)
        return json_check(invocation->arguments, err);
    TRY(project_find(invocation->root_given, request, err));

    struct flag_context context = {&request->arena, request->root, request->folder};
    for (size_t i = 0; i < parser.postponed.count; i++) {
        const struct given_flag *given = parser.postponed.items[i];
        TRY(given->holder
                ? flag_set(given->flag, given->values, &context, given->holder, err)
                : flag_add_word(given->flag, given->values[0], invocation->arguments, err));
    }
    TRY(json_check(invocation->arguments, err));
    if (invocation->command->skips_config)
        return SUBTX_OK;
    TRY(config_load(request->root, &invocation->config, err));
    if (invocation->command->stores_flags)
        return SUBTX_OK;
    return config_fill_request(&invocation->config, request, err);
}
