/* command.h: how a command relates to this process's own standard streams. */
#ifndef ENGINE_CONFINE_COMMAND_H
#define ENGINE_CONFINE_COMMAND_H

/* An attached command gets this process's input, and a terminal where its output goes to one. */
enum attachment {
    DETACHED,
    ATTACHED,          /* its descriptors 1 and 2 are shown on ours */
    ATTACHED_TO_ERROR, /* both are shown on our standard error */
};

#endif
