#include "engine/request/flag.h"

#include "engine/text/locate.h"
#include "engine/text/name.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    PARAMETERS_MAX = 24,
};

#define SMALLEST_SIZE 0x1p20 /* less is surely a number that lacks its unit */
#define LARGEST_SIZE 0x1p49

#define FIELD(type, flag, holder) (*(type *)((char *)(holder) + (flag)->offset))

size_t flag_value_count(const struct flag *flag)
{
    if (flag->type == FLAG_SWITCH)
        return 0;
    return flag->type == FLAG_MOVE ? 2 : 1;
}

bool flag_is_set(const struct flag *flag, const void *holder)
{
    switch (flag->type) {
    case FLAG_SWITCH:
        return FIELD(bool, flag, holder);
    case FLAG_TEXT:
    case FLAG_CHOICE:
    case FLAG_FILE:
        return FIELD(const char *, flag, holder) != NULL;
    case FLAG_COUNT:
    case FLAG_SECONDS:
    case FLAG_SIZE:
        return FIELD(uint64_t, flag, holder) != 0;
    case FLAG_TEXTS:
    case FLAG_FILES:
    case FLAG_PATTERNS:
        return FIELD(struct list, flag, holder).count != 0;
    default:
        return FIELD(struct subtx_scope *, flag, holder) != NULL;
    }
}

struct flag_key flag_key(const struct flag *flag)
{
    struct flag_key key;
    snprintf(key.text, sizeof key.text, "%s", flag->key ? flag->key : flag->name);
    for (char *dash = key.text; (dash = strchr(dash, '-'));)
        *dash = '_';
    return key;
}

/* `label` is the flag as the user wrote it: with dashes, or as a key. */
static enum subtx_status store_number(const struct flag *flag, const char *label, double number,
                                      void *holder, struct subtx_error *err)
{
    uint64_t maximum = flag->maximum ? flag->maximum : INT32_MAX;
    bool fits = (number > 0 || (number == 0 && flag->allows_zero)) && number <= (double)maximum;
    if (flag->type == FLAG_COUNT) {
        if (!fits || number != (double)(uint64_t)number)
            return error_set(err, SUBTX_INVALID, "usage",
                             "%s takes a whole number from %d to %" PRIu64, label,
                             !flag->allows_zero, maximum);
        FIELD(uint64_t, flag, holder) = (uint64_t)number;
        return SUBTX_OK;
    }
    if (!fits)
        return error_set(err, SUBTX_INVALID, "usage",
                         "%s takes a number of seconds%s, such as 30 or 0.5", label,
                         flag->allows_zero ? "" : " above zero");
    /* Rounded up, because zero would mean "not given". */
    uint64_t milliseconds = (uint64_t)(number * 1000 + 0.5);
    FIELD(uint64_t, flag, holder) = milliseconds == 0 && number > 0 ? 1 : milliseconds;
    return SUBTX_OK;
}

/* Negative unless `text` is plain decimal. */
static double parse_number(const char *text)
{
    char *end = NULL;
    double number = strtod(text, &end);
    return *text && !*end && !text[strspn(text, "0123456789.")] ? number : -1;
}

/* Negative unless `text` is such as 1048576, 512M, 1.5g or 2 GiB. */
static double parse_size(const char *text)
{
    static const char units[] = "KMGT";
    char *end = NULL;
    double number = strtod(text, &end);
    if (end != text + strspn(text, "0123456789."))
        return -1;
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        number *= (double)((uint64_t)1024 << 10 * (unit - units));
        end++;
    }
    return !*end || strcasecmp(end, "B") == 0 || strcasecmp(end, "iB") == 0 ? number : -1;
}

static enum subtx_status store_size(const struct flag *flag, const char *label, double bytes,
                                    void *holder, struct subtx_error *err)
{
    if (bytes < SMALLEST_SIZE || bytes > LARGEST_SIZE)
        return error_set(err, SUBTX_INVALID, "usage",
                         "%s takes a size from 1M to 512T, such as 512M or 4G", label);
    FIELD(uint64_t, flag, holder) = (uint64_t)bytes;
    return SUBTX_OK;
}

static bool is_choice(const char *choices, const char *text)
{
    for (const char *word = choices;; word += strcspn(word, "|") + 1) {
        size_t size = strcspn(word, "|");
        if (bytes_equal((struct bytes){word, size}, bytes_of(text)))
            return true;
        if (!word[size])
            return false;
    }
}

/* `text` is the arena's already, or NULL if that failed. */
static enum subtx_status store_text(const struct flag *flag, const char *label, const char *text,
                                    struct arena *arena, void *holder, struct subtx_error *err)
{
    if (!text)
        return error_memory(err);
    if (flag->type == FLAG_CHOICE && !is_choice(flag->value, text))
        return error_set(err, SUBTX_INVALID, "usage", "%s takes %s, not `%s`", label, flag->value,
                         text);
    if (flag->check)
        TRY(flag->check(label, text, err));
    if (flag->type < FLAG_TEXTS)
        FIELD(const char *, flag, holder) = text;
    else if (!list_add(&FIELD(struct list, flag, holder), arena, text))
        return error_memory(err);
    return SUBTX_OK;
}

static enum subtx_status store_scope(const struct flag *flag, const char *const *values,
                                     const struct flag_context *context, struct subtx_scope **scope,
                                     struct subtx_error *err)
{
    if (!*scope)
        TRY(subtx_scope_new(scope, err));
    if (flag->type == FLAG_RULE) {
        AUTO(buffer_release) struct buffer pattern = {0};
        TRY(pattern_from_folder(context->root, context->folder, values[0], &pattern, err));
        return subtx_scope_add(*scope, flag->rule, buffer_text(&pattern), err);
    }
    AUTO_FREE char *source = NULL;
    AUTO_FREE char *destination = NULL;
    TRY(path_from_folder(context->root, context->folder, values[0], &source, err));
    TRY(path_from_folder(context->root, context->folder, values[1], &destination, err));
    return subtx_scope_add_move(*scope, source, destination, err);
}

enum subtx_status flag_set(const struct flag *flag, const char *const *values,
                           const struct flag_context *context, void *holder,
                           struct subtx_error *err)
{
    char label[sizeof(struct flag_key) + 2];
    snprintf(label, sizeof label, "--%s", flag->name);
    AUTO(buffer_release) struct buffer text = {0};
    switch (flag->type) {
    case FLAG_SWITCH:
        FIELD(bool, flag, holder) = true;
        return SUBTX_OK;
    case FLAG_COUNT:
    case FLAG_SECONDS:
        return store_number(flag, label, parse_number(values[0]), holder, err);
    case FLAG_SIZE:
        return store_size(flag, label, parse_size(values[0]), holder, err);
    case FLAG_RULE:
    case FLAG_MOVE:
        return store_scope(flag, values, context, &FIELD(struct subtx_scope *, flag, holder), err);
    case FLAG_PATTERNS:
        TRY(pattern_from_folder(context->root, context->folder, values[0], &text, err));
        break;
    case FLAG_FILE:
    case FLAG_FILES:
        if (values[0][0] != '/')
            buffer_printf(&text, "%s/", context->folder);
        buffer_append_text(&text, values[0]);
        break;
    default:
        buffer_append_text(&text, values[0]);
    }
    const char *stored = arena_buffer(context->arena, &text);
    return store_text(flag, label, stored, context->arena, holder, err);
}

void flag_add_json(cJSON *object, const struct flag *flag, const void *holder)
{
    if (flag->type >= FLAG_RULE || !flag_is_set(flag, holder))
        return;
    struct flag_key key = flag_key(flag);
    if (flag->type == FLAG_SWITCH)
        json_add_bool(object, key.text, true);
    else if (flag->type == FLAG_COUNT || flag->type == FLAG_SIZE)
        json_add_integer(object, key.text, (int64_t)FIELD(uint64_t, flag, holder));
    else if (flag->type == FLAG_SECONDS)
        json_add(object, key.text,
                 cJSON_CreateNumber((double)FIELD(uint64_t, flag, holder) / 1000));
    else if (flag->type >= FLAG_TEXTS)
        json_add_paths(object, key.text, list_view(&FIELD(struct list, flag, holder)));
    else
        json_add_path(object, key.text, FIELD(const char *, flag, holder));
}

enum subtx_status flag_read_json(const struct flag *flag, const cJSON *object, struct arena *arena,
                                 void *holder, struct subtx_error *err)
{
    struct flag_key key = flag_key(flag);
    const cJSON *member = json_member(object, key.text);
    if (flag->type >= FLAG_RULE || !member || cJSON_IsNull(member))
        return SUBTX_OK;
    if (flag->type == FLAG_SWITCH)
        return json_get_bool(object, key.text, JSON_REQUIRED, &FIELD(bool, flag, holder), err);
    if (flag->type == FLAG_SIZE) {
        const char *text = cJSON_GetStringValue(member);
        return store_size(flag, key.text, text ? parse_size(text) : member->valuedouble, holder,
                          err);
    }
    bool is_numeric = flag->type == FLAG_COUNT || flag->type == FLAG_SECONDS;
    if (is_numeric && !cJSON_IsNumber(member))
        return error_set(err, SUBTX_INVALID, "invalid_argument", "\"%s\" must be a number, not %s",
                         key.text, json_type_name(member));
    if (is_numeric)
        return store_number(flag, key.text, member->valuedouble, holder, err);

    struct list texts = {0};
    if (flag->type >= FLAG_TEXTS) {
        TRY(json_get_strings(object, key.text, JSON_REQUIRED, arena, &texts, err));
    } else {
        const char *text = NULL;
        TRY(json_get_string(object, key.text, JSON_REQUIRED, &text, err));
        if (!list_add(&texts, arena, arena_text(arena, text)))
            return error_memory(err);
    }
    for (size_t i = 0; i < texts.count; i++)
        TRY(store_text(flag, key.text, name_parse(arena, texts.items[i]), arena, holder, err));
    return SUBTX_OK;
}

/* Parameters */

static enum subtx_status parse_object(const struct flag *flag, const char *word, cJSON **value,
                                      struct subtx_error *err)
{
    if (json_parse(bytes_of(word), value, err) != SUBTX_OK)
        return error_set(err, SUBTX_INVALID, "invalid_json", "--%s: %s", flag->name, err->message);
    if (!cJSON_IsObject(*value))
        return error_set(err, SUBTX_INVALID, "usage", "--%s takes an object, and not %s",
                         flag->name, json_type_name(*value));
    return SUBTX_OK;
}

enum subtx_status flag_add_word(const struct flag *flag, const char *word, cJSON *arguments,
                                struct subtx_error *err)
{
    struct flag_key key = flag_key(flag);
    if (flag->type == FLAG_TEXTS) {
        cJSON *list = cJSON_GetObjectItemCaseSensitive(arguments, key.text);
        json_add(list ? list : json_add_array(arguments, key.text), NULL, cJSON_CreateString(word));
        return SUBTX_OK;
    }
    AUTO_JSON cJSON *value = NULL;
    if (flag->type == FLAG_OBJECT) {
        TRY(parse_object(flag, word, &value, err));
    } else {
        /* It is checked as any flag is; a parameter's offset is 0. */
        AUTO(arena_release) struct arena arena = {0};
        union {
            bool on;
            const char *text;
            uint64_t number;
        } field;
        TRY(flag_set(flag, &word, &(struct flag_context){.arena = &arena}, &field, err));
        bool is_numeric = flag->type == FLAG_COUNT || flag->type == FLAG_SECONDS;
        value = !word        ? cJSON_CreateTrue()
                : is_numeric ? cJSON_CreateNumber(parse_number(word))
                             : cJSON_CreateString(word);
    }
    cJSON_DeleteItemFromObjectCaseSensitive(arguments, key.text);
    json_add(arguments, key.text, take_pointer(&value));
    return SUBTX_OK;
}

static enum subtx_status check_argument(const struct flag *flag, const char *key,
                                        const cJSON *arguments, struct subtx_error *err)
{
    enum json_need need = flag->required ? JSON_REQUIRED : JSON_OPTIONAL;
    const cJSON *value = json_member(arguments, key);
    AUTO(arena_release) struct arena arena = {0};
    const char *text = NULL;
    switch (flag->type) {
    case FLAG_SWITCH:
        return json_get_bool(arguments, key, need, &(bool){false}, err);
    case FLAG_COUNT:
        return json_get_integer(arguments, key, need, !flag->allows_zero,
                                flag->maximum ? (int64_t)flag->maximum : INT32_MAX, &(int64_t){0},
                                err);
    case FLAG_SECONDS:
        if (!value || cJSON_IsNull(value) || (cJSON_IsNumber(value) && value->valuedouble >= 0))
            return SUBTX_OK;
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "`%s` must be a number of seconds, 0 or more", key);
    case FLAG_OBJECT:
        return json_get_object(arguments, key, need, &value, err);
    case FLAG_ARRAY:
        return json_get_array(arguments, key, need, &value, err);
    case FLAG_TEXTS:
        return json_get_strings(arguments, key, need, &arena, &(struct list){0}, err);
    default:
        TRY(json_get_string(arguments, key, need, &text, err));
        if (text && flag->type == FLAG_CHOICE && !is_choice(flag->value, text))
            return error_set(err, SUBTX_INVALID, "invalid_argument", "`%s` must be one of %s", key,
                             flag->value);
        return SUBTX_OK;
    }
}

enum subtx_status flags_check_arguments(const struct flag *flags, const cJSON *arguments,
                                        struct subtx_error *err)
{
    static const cJSON none = {.type = cJSON_Object};
    if (!arguments)
        arguments = &none;
    struct flag_key keys[PARAMETERS_MAX];
    const char *known[PARAMETERS_MAX + 1] = {0};
    size_t count = 0;
    for (const struct flag *flag = flags; flag && flag->name && count < PARAMETERS_MAX; flag++) {
        keys[count] = flag_key(flag);
        if (flag->tool_help) {
            known[count] = keys[count].text;
            count++;
        }
    }
    TRY(json_check_fields(arguments, known, err));
    for (const struct flag *flag = flags; flag && flag->name; flag++)
        if (flag->tool_help)
            TRY(check_argument(flag, flag_key(flag).text, arguments, err));
    return SUBTX_OK;
}
