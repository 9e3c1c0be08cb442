/* values.h: picking the secret values out of a file such as `.env`, a key or a JSON login. */
#ifndef ENGINE_SECRETS_VALUES_H
#define ENGINE_SECRETS_VALUES_H

#include "journal/base/buffer.h"

enum {
    SHORTEST_SECRET_BYTES = 8, /* anything shorter turns up in innocent text */
};

/*
 * `name` may be empty. `value` is at the end of `text`, which is what to look for: a short value is
 * told from innocent text only by its name, as in `PIN=1234`.
 */
typedef void value_visit(void *context, struct bytes name, struct bytes text, struct bytes value);

/*
 * Visits each value of `NAME=VALUE`, `NAME: VALUE` and `"NAME": "VALUE"`, the password in a URL,
 * and each line of any other form. Values that are plainly settings, such as `production`, are left
 * out.
 */
void values_find(struct bytes file, value_visit *visit, void *context);

#endif
