#include "engine/secrets/values.h"

#include <ctype.h>
#include <string.h>

static const char *const settings[] = {
    "production", "development", "localhost", "127.0.0.1", "postgres", "postgresql", "disabled",
};
static const char *const local_addresses[] = {"http://localhost", "http://127.0.0.1"};
static const char *const secret_words[] = {"pass", "pw", "key", "token", "secret", "pin"};

struct finder {
    value_visit *visit;
    void *context;
};

static struct bytes between(const char *start, const char *end)
{
    return (struct bytes){start, (size_t)(end - start)};
}

static const char *end_of(struct bytes text)
{
    return text.data + text.size;
}

static bool is_secret_name(struct bytes name)
{
    for (size_t i = 0; i < COUNT_OF(secret_words); i++)
        for (size_t at = 0, size = strlen(secret_words[i]); at + size <= name.size; at++)
            if (strncasecmp(name.data + at, secret_words[i], size) == 0)
                return true;
    return false;
}

static bool is_setting(struct bytes value)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (bytes_equal(value, bytes_of(settings[i])))
            return true;
    for (size_t i = 0; i < COUNT_OF(local_addresses); i++) {
        struct bytes address = bytes_of(local_addresses[i]);
        if (bytes_start_with(value, address) &&
            bytes_skip(between(value.data + address.size, end_of(value)), ":0123456789/").size == 0)
            return true;
    }
    return false;
}

/* Empty if `value` has no URL with a password. */
static struct bytes password_in(struct bytes value)
{
    const char *user = memmem(value.data, value.size, "//", 2);
    const char *end = user ? memrchr(user, '@', between(user, end_of(value)).size) : NULL;
    const char *colon = end ? memchr(user, ':', between(user, end).size) : NULL;
    return colon ? between(colon + 1, end) : (struct bytes){0};
}

static void found(const struct finder *finder, struct bytes name, struct bytes value)
{
    if (value.size == 0)
        return;
    if (value.size >= SHORTEST_SECRET_BYTES && !is_setting(value))
        finder->visit(finder->context, name, value, value);
    else if (is_secret_name(name))
        finder->visit(finder->context, name, between(name.data, end_of(value)), value);
    struct bytes password = password_in(value);
    if (password.size >= SHORTEST_SECRET_BYTES && !is_setting(password))
        finder->visit(finder->context, name, password, password);
}

/* Takes a quoted value up to its closing quote, and any other up to a comment. */
static struct bytes take_value(struct bytes *rest)
{
    const char *start = rest->data;
    const char *end = end_of(*rest);
    if (start < end && byte_is_one_of(*start, "\"'`")) {
        const char *at = start + 1;
        while (at < end && *at != *start)
            at += *at == '\\' && at + 1 < end ? 2 : 1;
        *rest = between(at < end ? at + 1 : end, end);
        return between(start + 1, at);
    }
    const char *comment = memmem(start, rest->size, " #", 2);
    *rest = between(end, end);
    return bytes_trim(between(start, comment ? comment : end), " \t,;");
}

/* False if `rest` does not start with a name and `=` or `:`. */
static bool take_name(struct bytes *rest, struct bytes *name)
{
    struct bytes text = bytes_skip(*rest, " \t{}[],\"'");
    if (bytes_take_prefix(&text, "export "))
        text = bytes_skip(text, " ");
    size_t size = 0;
    while (size < text.size &&
           (isalnum((unsigned char)text.data[size]) || byte_is_one_of(text.data[size], "_-.")))
        size++;
    struct bytes after = bytes_skip(between(text.data + size, end_of(text)), " \t\"'");
    if (size == 0 || after.size == 0 || !byte_is_one_of(after.data[0], "=:"))
        return false;
    *name = (struct bytes){text.data, size};
    *rest = bytes_skip(between(after.data + 1, end_of(after)), " \t");
    return true;
}

/* The last line of a key ends in `=`, and so could pass for a name with no value. */
static bool is_base64(struct bytes line)
{
    struct bytes body = bytes_trim(line, "=\"'");
    bool has_lower_case = false;
    for (size_t i = 0; i < body.size; i++) {
        if (!isalnum((unsigned char)body.data[i]) && !byte_is_one_of(body.data[i], "+/"))
            return false;
        has_lower_case |= islower((unsigned char)body.data[i]) != 0;
    }
    return has_lower_case;
}

static void find_in_line(const struct finder *finder, struct bytes line)
{
    struct bytes rest = bytes_skip(line, "#"); /* an old key is often only commented out */
    struct bytes name = {line.data, 0};
    bool has_name = false;
    bool is_key_line = is_base64(line);
    while (!is_key_line && take_name(&rest, &name)) {
        has_name = true;
        if (rest.size > 0 && rest.data[0] != '{')
            found(finder, name, take_value(&rest));
    }
    if (has_name || byte_is_one_of(line.data[0], "#;[") ||
        bytes_start_with(line, bytes_of("-----")))
        return;
    found(finder, name, bytes_trim(line, "\"',"));
    /* As in `machine example.com password VALUE` and `//registry/:_authToken=VALUE`. */
    struct bytes body = bytes_trim(line, "=\"',");
    size_t start = body.size;
    while (start > 0 && !byte_is_one_of(body.data[start - 1], " \t=:\"'"))
        start--;
    if (start > 0)
        found(finder, name, between(body.data + start, end_of(body)));
}

void values_find(struct bytes file, value_visit *visit, void *context)
{
    const struct finder finder = {visit, context};
    while (file.size > 0) {
        struct bytes line = bytes_trim(bytes_take_until(&file, '\n'), " \t\r");
        if (line.size > 0)
            find_in_line(&finder, line);
    }
}
