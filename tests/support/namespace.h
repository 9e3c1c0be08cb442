/* namespace.h: mounts that are this process's alone, and end with it. */
#ifndef TESTS_SUPPORT_NAMESPACE_H
#define TESTS_SUPPORT_NAMESPACE_H

#include <stdbool.h>

/* Becomes root of new user and mount namespaces. False where that is not allowed. */
bool namespace_enter(void);

#endif
