#include "journal/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_fill(struct subtx_error *err, enum subtx_status status, const char *code,
                const char *path, const char *format, ...)
{
    struct subtx_error filled = {.status = status};
    snprintf(filled.code, sizeof filled.code, "%s", code);
    snprintf(filled.path, sizeof filled.path, "%s", path ? path : "");

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(filled.message, sizeof filled.message, format, arguments);
    va_end(arguments);
    *err = filled;
}

void error_mark(struct subtx_error *err, enum condition condition, const char *transaction)
{
    err->condition = condition;
    snprintf(err->transaction, sizeof err->transaction, "%s", transaction ? transaction : "");
}

void error_fill_io(struct subtx_error *err, int rc, const char *operation, const char *path)
{
    const char *code = "io";
    const char *cure = "";
    if (rc == -ENOSPC || rc == -EDQUOT) {
        code = "disk_full";
        cure = "; free some space and try again";
    } else if (rc == -EROFS) {
        code = "permission";
        cure = "; leave it alone, or mount it for writing";
    } else if (rc == -EACCES || rc == -EPERM) {
        code = "permission";
        cure = "; check its permissions and those of its folder";
    } else if (rc == -ENOMEM) {
        code = "out_of_memory";
    }
    error_fill(err, SUBTX_IO, code, path, "cannot %s %.1500s: %s%s", operation, path, strerror(-rc),
               cure);
    err->system_error = -rc;
}

void error_fill_sync(struct subtx_error *err, int rc, const char *path)
{
    error_fill_io(err, rc, "sync", path);
    snprintf(err->code, sizeof err->code, "sync_failed");
}

void error_fill_memory(struct subtx_error *err)
{
    error_fill(err, SUBTX_IO, "out_of_memory", NULL, "out of memory");
    err->system_error = ENOMEM;
}

enum subtx_status options_copy(const void *given, void *options, size_t size,
                               struct subtx_error *err)
{
    size_t given_size = 0;
    if (given) {
        memcpy(&given_size, given, sizeof given_size);
        if (given_size < sizeof given_size)
            return error_set(err, SUBTX_INVALID, "invalid_argument",
                             "a struct's `size` field is not set; set it to the struct's sizeof");
    }
    for (size_t i = size; i < given_size; i++)
        if (((const unsigned char *)given)[i] != 0)
            return error_set(err, SUBTX_UNSUPPORTED, "newer_caller",
                             "the caller sets a field that subtx %s lacks; upgrade the library",
                             subtx_version());
    memset(options, 0, size);
    if (given)
        memcpy(options, given, given_size < size ? given_size : size);
    return SUBTX_OK;
}
