#include "engine/api/access.h"

#include "engine/api/address.h"
#include "engine/text/space.h"
#include "journal/os/os.h"
#include "journal/records/lock.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#define TOKEN_FILE "token"

enum {
    TOKEN_DIGITS = 64,
    TOKEN_LIMIT_BYTES = 4096,
};

enum subtx_status access_set_token(struct access_policy *policy, const char *token,
                                   const char *origin, struct subtx_error *err)
{
    struct bytes kept = text_trim(bytes_of(token));
    bool is_sound = kept.size > 0 && kept.size <= TOKEN_LIMIT_BYTES;
    for (size_t i = 0; is_sound && i < kept.size; i++)
        is_sound = kept.data[i] >= ' ' && kept.data[i] <= '~';
    if (!is_sound)
        return error_set(err, SUBTX_INVALID, "bad_token",
                         "%s must hold from 1 to %d printable ASCII characters; without it, a "
                         "token is made",
                         origin, TOKEN_LIMIT_BYTES);
    policy->token = hash_of(kept);
    return SUBTX_OK;
}

/* The caller holds the file's lock. An empty file is new, or was left by a crash in here. */
static int read_or_make_token(int folder_fd, int fd, struct buffer *token)
{
    int rc = os_set_mode(fd, S_IRUSR | S_IWUSR);
    if (rc == 0)
        rc = os_read_all(fd, TOKEN_LIMIT_BYTES, token);
    if (rc < 0 || token->size > 0)
        return rc;
    char digits[TOKEN_DIGITS + 1];
    random_hex(digits, sizeof digits);
    buffer_printf(token, "%s\n", digits);
    rc = token->failed ? -ENOMEM : os_write_all(fd, buffer_bytes(token));
    /* Otherwise a power cut could void a token that clients have been given. */
    if (rc == 0)
        rc = os_sync(fd);
    return rc < 0 ? rc : os_sync(folder_fd);
}

enum subtx_status access_load_token(struct access_policy *policy, const struct schedules *schedules,
                                    struct buffer *path, struct subtx_error *err)
{
    buffer_printf(path, "%s/" TOKEN_FILE, schedules_path(schedules));
    int folder_fd = schedules_fd(schedules);
    AUTO_CLOSE int fd = os_open(folder_fd, TOKEN_FILE, O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
    AUTO(buffer_release) struct buffer token = {0};
    AUTO(lock_release) struct lock lock = {0};
    TRY(lock_take(&lock, folder_fd, schedules_path(schedules), LOCK_UPKEEP, NULL, err));
    int rc = fd < 0 ? fd : read_or_make_token(folder_fd, fd, &token);
    if (rc < 0)
        return error_io(err, rc, "keep the token in", buffer_text(path));
    return access_set_token(policy, buffer_text(&token), buffer_text(path), err);
}

/* Hashes are compared, so that neither the token's bytes nor its length show in the timing. */
static bool bears_token(const struct access_policy *policy, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    struct hash given = hash_of(text_trim(bytes_of(authorization + strlen(scheme))));
    return sodium_memcmp(given.bytes, policy->token.bytes, sizeof given.bytes) == 0;
}

static bool is_own_origin(const char *origin, const char *host)
{
    static const char scheme[] = "http://";
    return host && strncasecmp(origin, scheme, strlen(scheme)) == 0 &&
           strcasecmp(origin + strlen(scheme), host) == 0;
}

void access_check(const struct access_policy *policy, const struct credentials *credentials,
                  struct api_reply *reply)
{
    if (!policy->is_open) {
        if (!bears_token(policy, credentials->authorization))
            api_refuse(reply, API_UNAUTHORIZED,
                       "the token is missing or wrong; send `Authorization: Bearer TOKEN`");
    } else if (credentials->host && !address_names_loopback(credentials->host)) {
        /* Any other name could be one that a foreign site has pointed at this machine. */
        api_refuse(reply, API_FORBIDDEN,
                   "with --no-auth, `Host` must be localhost or a loopback address");
    } else if (credentials->origin && !is_own_origin(credentials->origin, credentials->host)) {
        api_refuse(reply, API_FORBIDDEN, "with --no-auth, a foreign `Origin` is refused");
    }
}
