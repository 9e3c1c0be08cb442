#include "engine/chat/delivery.h"

#include "engine/chat/chats.h"
#include "engine/chat/sender.h"

#include <pthread.h>
#include <signal.h>

struct delivery {
    struct arena arena;
    struct config config;
    const struct channel *channel;
    struct list chats;
    const char *text;
    struct http_client *client;
    struct subtx_cancel *cancel;
    struct subtx_cancel *ended; /* a flag that can be polled */
    struct buffer failure;
    pthread_t thread;
    bool has_thread;
};

static void *deliver(void *context)
{
    struct delivery *delivery = context;
    for (size_t i = 0; i < delivery->chats.count; i++) {
        const struct chat *chat = delivery->chats.items[i];
        struct subtx_error err;
        enum subtx_status status = sender_send(delivery->client, delivery->channel, chat,
                                               bytes_of(delivery->text), delivery->cancel, &err);
        if (status != SUBTX_OK)
            buffer_printf(&delivery->failure, "%s%s chat %s: %s",
                          delivery->failure.size ? "; " : "", delivery->channel->name, chat->name,
                          status == SUBTX_CANCELLED ? "subtx was stopped" : err.message);
    }
    subtx_cancel_request(delivery->ended);
    return NULL;
}

/* Signals stay with the caller's thread. */
static enum subtx_status start_thread(struct delivery *delivery, struct subtx_error *err)
{
    sigset_t all;
    sigset_t earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    int error = pthread_create(&delivery->thread, NULL, deliver, delivery);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    delivery->has_thread = error == 0;
    return error ? error_io(err, -error, "start", "a thread") : SUBTX_OK;
}

enum subtx_status delivery_start(const char *root, const char *channel, const char *chat,
                                 struct bytes text, struct delivery **delivery,
                                 struct subtx_error *err)
{
    AUTO(delivery_close_pointer) struct delivery *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    made->text = arena_bytes(&made->arena, text);
    if (!made->text)
        return error_memory(err);
    TRY(channel_find(channel, &made->channel, err));
    TRY(config_load(root, &made->config, err));
    TRY(chats_find(&made->config, made->channel, chat, &made->arena, &made->chats, err));
    TRY(http_client_open(&made->client, err));
    TRY(subtx_cancel_new(&made->cancel, err));
    TRY(subtx_cancel_new(&made->ended, err));
    TRY(start_thread(made, err));
    *delivery = take_pointer(&made);
    return SUBTX_OK;
}

void delivery_close(struct delivery *delivery)
{
    if (!delivery)
        return;
    if (delivery->has_thread) {
        delivery_cancel(delivery);
        pthread_join(delivery->thread, NULL);
    }
    buffer_release(&delivery->failure);
    subtx_cancel_free(delivery->ended);
    subtx_cancel_free(delivery->cancel);
    http_client_close(delivery->client);
    config_release(&delivery->config);
    arena_release(&delivery->arena);
    free(delivery);
}

int delivery_fd(const struct delivery *delivery)
{
    return subtx_cancel_fd(delivery->ended);
}

bool delivery_has_ended(const struct delivery *delivery)
{
    return subtx_cancel_requested(delivery->ended);
}

void delivery_cancel(struct delivery *delivery)
{
    subtx_cancel_request(delivery->cancel);
}

const char *delivery_failure(const struct delivery *delivery)
{
    return delivery->failure.failed ? "out of memory" : delivery->failure.data;
}
