#include "engine/hooks/words.h"

#include "engine/confine/policy/environment.h"
#include "engine/json/json.h"
#include "engine/secrets/values.h"
#include "journal/base/path.h"
#include "journal/base/utf8.h"

#include <string.h>

enum {
    HEADLINE_BYTES = 200,
    SHORTEST_KEY_BYTES = 16,
    MARGIN_BYTES = 16 << 10, /* so that a key at the place of the cut is still seen whole */
};

#define DIGITS "0123456789"
#define SEPARATORS " \t\r\n\"'`=,;()<>[]{}&?"

static const char *const key_starts[] = {"AKIA", "ASIA", "AIza", "eyJ", "hf_", "npm_", "sk_"};

static bool looks_like_key(const char *word)
{
    if (strlen(word) < SHORTEST_KEY_BYTES)
        return false;
    for (size_t i = 0; i < COUNT_OF(key_starts); i++)
        if (text_starts_with(word, key_starts[i]) && strpbrk(word, DIGITS))
            return true;
    return environment_is_secret("", word);
}

/* `link` is what stands between the two. In "the token expired", nothing is given. */
static bool is_given_to_secret(const char *name, struct bytes link, const char *word)
{
    bool is_value = bytes_start_with(link, bytes_of("=")) || (*name == '-' && *word != '-') ||
                    (strlen(word) >= SHORTEST_SECRET_BYTES && strpbrk(word, DIGITS));
    return is_value && *word && !byte_is_one_of(*word, "$/") &&
           (strcasecmp(name, "Bearer") == 0 || environment_is_secret(name, ""));
}

/* What the words so far say of a password that has no name of its own. */
struct login {
    bool has_short_option; /* a program was named that takes it after -p */
    bool follows_user;     /* as in -u NAME:PASSWORD */
};

static bool is_password(struct login *login, const char *name, struct bytes link, const char *word)
{
    static const char *const programs[] = {"mysql", "mariadb", "sshpass", "login"};
    bool is_paired = login->follows_user && bytes_equal(link, bytes_of(":"));
    login->follows_user = strcmp(name, "-u") == 0 || strcmp(name, "--user") == 0;
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        login->has_short_option |= text_starts_with(path_name(word), programs[i]);
    if (!*word || *word == '$')
        return false;
    return is_paired || (login->has_short_option &&
                         (strcmp(name, "-p") == 0 || (text_starts_with(word, "-p") && word[2])));
}

static void blank_keys(struct arena *arena, const char *text, struct buffer *out)
{
    const char *name = "";
    struct login login = {0};
    while (*text) {
        struct bytes link = {text, strspn(text, SEPARATORS ":")};
        text += link.size;
        /* A URL is one word, with its login, and so is a notice of the redactor's. */
        struct bytes whole = {text, strcspn(text, SEPARATORS)};
        size_t head = strcspn(text, SEPARATORS ":");
        bool is_notice = link.size > 0 && text[-1] == '[' && text_starts_with(text, "secret:");
        bool is_one = is_notice || text_starts_with(text + head, "://");
        const char *word = arena_bytes(arena, (struct bytes){text, is_one ? whole.size : head});
        if (!word)
            return;
        bool is_key = !is_notice && (is_password(&login, name, link, word) ||
                                     looks_like_key(word) || is_given_to_secret(name, link, word));
        buffer_append(out, link.data, link.size);
        buffer_append_text(out, is_key ? "[secret]" : word);
        text += strlen(word);
        name = strcmp(word, "is") == 0 ? name : is_key || is_notice || *word == '$' ? "" : word;
    }
}

const char *words_blank(const struct redactor *redactor, struct arena *arena, const char *text,
                        size_t limit)
{
    AUTO(arena_release) struct arena scratch = {0};
    AUTO(buffer_release) struct buffer joined = {0};
    AUTO(buffer_release) struct buffer known = {0};
    AUTO(buffer_release) struct buffer blanked = {0};
    AUTO(buffer_release) struct buffer cut = {0};
    json_join_pieces(&joined, utf8_cut(bytes_of(text), limit + MARGIN_BYTES));
    redactor_blank(redactor, buffer_bytes(&joined), &known);
    char *private_key = known.data ? strstr(known.data, "PRIVATE KEY-----") : NULL;
    if (private_key) {
        buffer_resize(&known, (size_t)(private_key - known.data));
        buffer_append_text(&known, "[secret]");
    }
    blank_keys(&scratch, buffer_text(&known), &blanked);
    if (utf8_append_bounded(&cut, bytes_trim(buffer_bytes(&blanked), " \t\r\n"), limit))
        buffer_append_text(&cut, "...");
    const char *kept = arena_buffer(arena, &cut);
    return kept ? kept : "";
}

const char *words_headline(struct arena *arena, const char *text)
{
    struct bytes line = utf8_cut((struct bytes){text, strcspn(text, "\r\n")}, HEADLINE_BYTES);
    const char *headline =
        arena_format(arena, "%.*s%s", (int)line.size, line.data, text[line.size] ? "..." : "");
    return headline ? headline : "";
}

void words_learn_secrets(struct redactor *redactor, const char *root)
{
    AUTO(arena_release) struct arena arena = {0};
    for (char **variable = environ; *variable; variable++) {
        struct bytes value = bytes_of(*variable);
        const char *name = arena_bytes(&arena, bytes_take_until(&value, '='));
        if (name && value.size > 0 && environment_is_secret(name, value.data))
            redactor_add_variable(redactor, name, value.data);
    }
    const char *path = arena_format(&arena, "%s/.env", root);
    struct bytes contents = path ? guard_read_secret(&arena, path) : (struct bytes){0};
    if (contents.size > 0)
        redactor_add_file(redactor, contents);
    redactor->arena.failed |= arena.failed;
}
