#include "engine/cron/cron.h"

#include "journal/base/utf8.h"

#include <string.h>
#include <strings.h>
#include <time.h>

#define SPACES " \t\r\n"

enum {
    MINUTE_S = 60,
    HOUR_S = 60 * MINUTE_S,
    DAY_S = 24 * HOUR_S,
    /* Further than any zone is from UTC, and nearer than two changes of its clocks. */
    NEARBY_S = 26 * HOUR_S,
    EVERY_HOUR = (1 << 24) - 1,
    SUNDAY_AGAIN = 7,
    QUOTED_BYTES = 40,
};

struct field {
    const char *name;
    int lowest;
    int highest;
    const char *const *words; /* from `lowest` on, then NULL */
};

static const struct field fields[CRON_FIELDS] = {
    {"minute", 0, 59, NULL},
    {"hour", 0, 23, NULL},
    {"day of the month", 1, 31, NULL},
    {"month", 1, 12,
     (const char *const[]){"january", "february", "march", "april", "may", "june", "july", "august",
                           "september", "october", "november", "december", NULL}},
    {"day of the week", 0, SUNDAY_AGAIN,
     (const char *const[]){"sunday", "monday", "tuesday", "wednesday", "thursday", "friday",
                           "saturday", NULL}},
};

static const struct {
    const char *name;
    const char *meaning;
} shorthands[] = {
    {"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},   {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
};

#define invalid(err, ...) error_set(err, SUBTX_INVALID, "invalid_schedule", __VA_ARGS__)
/* The arguments for a "%.*s". */
#define QUOTED(text) (int)utf8_cut(text, QUOTED_BYTES).size, (text).data

/* Cuts `text` at the first `separator`. What follows has NULL data if there is none. */
static struct bytes cut_at(struct bytes *text, char separator)
{
    const char *found = memchr(text->data, separator, text->size);
    if (!found)
        return (struct bytes){0};
    size_t before = (size_t)(found - text->data);
    struct bytes rest = {found + 1, text->size - before - 1};
    text->size = before;
    return rest;
}

/* Negative unless `text` is a small decimal number. */
static int read_number(struct bytes text)
{
    int number = text.size > 0 ? 0 : -1;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9' || number > 99)
            return -1;
        number = number * 10 + (text.data[i] - '0');
    }
    return number;
}

static enum subtx_status read_value(const struct field *field, struct bytes text, int *value,
                                    struct subtx_error *err)
{
    *value = read_number(text);
    for (int i = 0; field->words && field->words[i]; i++)
        if (text.size >= 3 && strncasecmp(field->words[i], text.data, text.size) == 0)
            *value = field->lowest + i;
    if (*value < field->lowest || *value > field->highest)
        return invalid(err, "the %s must be a number from %d to %d%s, not \"%.*s\"", field->name,
                       field->lowest, field->highest, field->words ? " or an English name" : "",
                       QUOTED(text));
    return SUBTX_OK;
}

/* One item of a list: `*`, a value or a range, with or without a step. */
static enum subtx_status read_item(const struct field *field, struct bytes item, uint64_t *values,
                                   struct subtx_error *err)
{
    struct bytes start = item;
    struct bytes step_text = cut_at(&start, '/');
    int step = step_text.data ? read_number(step_text) : 1;
    int first = field->lowest;
    int last = field->highest;
    if (step < 1 || step > last - first + 1)
        return invalid(err, "the step in \"%.*s\" must be from 1 to %d for the %s", QUOTED(item),
                       last - first + 1, field->name);

    if (!bytes_equal(start, bytes_of("*"))) {
        struct bytes end = cut_at(&start, '-');
        TRY(read_value(field, start, &first, err));
        if (end.data)
            TRY(read_value(field, end, &last, err));
        else if (!step_text.data)
            last = first;
    }
    if (field == &fields[CRON_WEEKDAY] && last == 0 && first > 0)
        last = SUNDAY_AGAIN;
    if (field == &fields[CRON_WEEKDAY] && first == SUNDAY_AGAIN && last < first)
        first = 0;
    if (first > last)
        return invalid(err, "the range \"%.*s\" runs backwards; write %d-%d,%d-%d", QUOTED(item),
                       first, field->highest, field->lowest, last);
    for (int value = first; value <= last; value += step)
        *values |= UINT64_C(1) << value;
    return SUBTX_OK;
}

static enum subtx_status read_list(const struct field *field, struct bytes list, uint64_t *values,
                                   struct subtx_error *err)
{
    while (list.data) {
        struct bytes rest = cut_at(&list, ',');
        TRY(read_item(field, list, values, err));
        list = rest;
    }
    return SUBTX_OK;
}

static bool has(const struct cron *cron, enum cron_field field, int value)
{
    return cron->values[field] >> value & 1;
}

/* Every date that exists falls on every day of the week sooner or later. */
static bool can_fire(const struct cron *cron)
{
    static const int longest[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (int month = 1; month <= 12; month++)
        for (int day = 1; day <= longest[month - 1]; day++)
            if (has(cron, CRON_MONTH, month) && has(cron, CRON_DAY, day))
                return true;
    return cron->either_day;
}

/* Keeps the first few words, and counts them all. */
static size_t split_words(const char *text, struct bytes words[CRON_FIELDS])
{
    size_t count = 0;
    for (text += strspn(text, SPACES); *text; text += strspn(text, SPACES), count++) {
        size_t size = strcspn(text, SPACES);
        if (count < CRON_FIELDS)
            words[count] = (struct bytes){text, size};
        text += size;
    }
    return count;
}

static enum subtx_status parse_shorthand(struct bytes word, struct cron *cron,
                                         struct subtx_error *err)
{
    for (size_t i = 0; i < COUNT_OF(shorthands); i++)
        if (strlen(shorthands[i].name) == word.size &&
            strncasecmp(shorthands[i].name, word.data, word.size) == 0)
            return cron_parse(shorthands[i].meaning, cron, err);
    return invalid(err, "\"%.*s\" is not @hourly, @daily, @midnight, @weekly, @monthly or @yearly",
                   QUOTED(word));
}

enum subtx_status cron_parse(const char *text, struct cron *cron, struct subtx_error *err)
{
    struct bytes words[CRON_FIELDS];
    size_t count = split_words(text, words);
    if (count == 1 && words[0].data[0] == '@')
        return parse_shorthand(words[0], cron, err);
    if (count != CRON_FIELDS)
        return invalid(err,
                       "cron takes five fields (minute, hour, day of the month, month, day of the "
                       "week), not %zu; \"0 9 * * *\" is every day at nine",
                       count);

    struct cron parsed = {
        .either_day = words[CRON_DAY].data[0] != '*' && words[CRON_WEEKDAY].data[0] != '*',
    };
    for (size_t i = 0; i < CRON_FIELDS; i++)
        TRY(read_list(&fields[i], words[i], &parsed.values[i], err));
    if (has(&parsed, CRON_WEEKDAY, SUNDAY_AGAIN))
        parsed.values[CRON_WEEKDAY] = (parsed.values[CRON_WEEKDAY] | 1) & ~(1U << SUNDAY_AGAIN);
    if (!can_fire(&parsed))
        return invalid(err, "it would never fire: month \"%.*s\" has no day \"%.*s\"",
                       QUOTED(words[CRON_MONTH]), QUOTED(words[CRON_DAY]));
    *cron = parsed;
    return SUBTX_OK;
}

/* Below, a "reading" is what the local clock shows, counted in seconds as if it were UTC. */

static bool date_matches(const struct cron *cron, const struct tm *date)
{
    bool day = has(cron, CRON_DAY, date->tm_mday);
    bool weekday = has(cron, CRON_WEEKDAY, date->tm_wday);
    return has(cron, CRON_MONTH, date->tm_mon + 1) &&
           (cron->either_day ? day || weekday : day && weekday);
}

static time_t next_reading(const struct cron *cron, time_t reading)
{
    for (reading++;;) {
        struct tm shown;
        gmtime_r(&reading, &shown);
        int into_hour = shown.tm_min * MINUTE_S + shown.tm_sec;
        if (!date_matches(cron, &shown))
            reading += DAY_S - shown.tm_hour * HOUR_S - into_hour;
        else if (!has(cron, CRON_HOUR, shown.tm_hour))
            reading += HOUR_S - into_hour;
        else if (!has(cron, CRON_MINUTE, shown.tm_min) || shown.tm_sec > 0)
            reading += MINUTE_S - shown.tm_sec;
        else
            return reading;
    }
}

static time_t offset_at(time_t instant)
{
    struct tm local;
    return localtime_r(&instant, &local) ? local.tm_gmtoff : 0;
}

/* The first instant up to `late` that has its offset, which `early` has not. */
static time_t find_jump(time_t early, time_t late)
{
    time_t offset = offset_at(late);
    while (late - early > 1) {
        time_t middle = early + (late - early) / 2;
        *(offset_at(middle) == offset ? &late : &early) = middle;
    }
    return late;
}

/* When the clock shows a reading. Usually that is once, and the two are equal. */
struct showings {
    time_t first;
    time_t last;
    bool skipped; /* never: both are the moment when the clock jumps past it */
};

static struct showings find_showings(time_t reading)
{
    time_t by_old = reading - offset_at(reading - NEARBY_S);
    time_t by_new = reading - offset_at(reading + NEARBY_S);
    bool old_holds = by_old + offset_at(by_old) == reading;
    bool new_holds = by_new + offset_at(by_new) == reading;
    if (old_holds || new_holds)
        return (struct showings){old_holds ? by_old : by_new, new_holds ? by_new : by_old, false};
    time_t jump = find_jump(by_new, by_old);
    return (struct showings){jump, jump, true};
}

int64_t cron_next_ms(const struct cron *cron, int64_t after_ms)
{
    tzset();
    time_t after = after_ms / 1000;
    bool follows_clock = cron->values[CRON_HOUR] == EVERY_HOUR;
    /* If the clock is about to go back, readings that it has shown already will come again. */
    time_t present = offset_at(after);
    time_t coming = offset_at(after + NEARBY_S);
    time_t reading = after + (coming < present ? coming : present);
    time_t repeat = 0;
    for (;;) {
        reading = next_reading(cron, reading);
        struct showings showings = find_showings(reading);
        if (showings.skipped && follows_clock)
            continue;
        if (showings.first > after)
            return (int64_t)(repeat && repeat < showings.first ? repeat : showings.first) * 1000;
        if (follows_clock && !repeat && showings.last > after)
            repeat = showings.last;
    }
}
