#include "engine/provider/turn.h"

#include "journal/base/hash.h"

void turn_release(struct subtx_turn *turn)
{
    arena_release(&turn->arena);
    buffer_release(&turn->text);
    *turn = (struct subtx_turn){0};
}

bool turn_failed(const struct subtx_turn *turn)
{
    return turn->arena.failed || turn->text.failed;
}

void subtx_turn_add_text(struct subtx_turn *turn, const char *text, size_t size)
{
    buffer_append(&turn->text, text, size);
}

static const char *text_or(const char *text, const char *fallback)
{
    return text && *text ? text : fallback;
}

void subtx_turn_add_call(struct subtx_turn *turn, const struct subtx_call *call)
{
    struct subtx_call *copy = arena_alloc(&turn->arena, sizeof *copy);
    if (!copy)
        return;
    char fresh_id[10]; /* some servers take nine letters or digits and nothing else */
    random_hex(fresh_id, sizeof fresh_id);
    copy->id = arena_text(&turn->arena, text_or(call->id, fresh_id));
    copy->name = arena_text(&turn->arena, text_or(call->name, ""));
    copy->arguments = arena_text(&turn->arena, text_or(call->arguments, "{}"));
    if (!turn->arena.failed)
        list_add(&turn->calls, &turn->arena, copy);
}

void subtx_turn_set_native(struct subtx_turn *turn, const char *native)
{
    turn->native = native ? arena_text(&turn->arena, native) : NULL;
}

void subtx_turn_set_usage(struct subtx_turn *turn, uint64_t input_tokens, uint64_t output_tokens)
{
    turn->input_tokens = input_tokens;
    turn->output_tokens = output_tokens;
}

void subtx_turn_set_stop(struct subtx_turn *turn, enum subtx_stop stop)
{
    turn->stop = stop;
}

void subtx_provider_close(struct subtx_provider *provider)
{
    if (provider && provider->close)
        provider->close(provider->context);
}
