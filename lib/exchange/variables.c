/* Giving a variable its value: a built-in one, a regex's group, or one that the config defines. */
#include "exchange/variables.h"

struct text exchange_client_ip(struct exchange *exchange) {
    char storage[ADDRESS_TEXT_SIZE];
    struct buffer ip = buffer_over(storage, sizeof storage);
    address_write_ip(&exchange->session.client, &ip);
    return arena_copy(&exchange->arena, buffer_text(&ip));
}

struct text exchange_random_hex(struct exchange *exchange) {
    struct io *io = exchange_loop(exchange)->io;
    char random[16];
    char storage[2 * sizeof random];
    struct buffer digits = buffer_over(storage, sizeof storage);
    if (!io->backend->random(io, random, sizeof random))
        return TEXT_NONE;
    buffer_append_hex(&digits, (struct text){random, sizeof random});
    return arena_copy(&exchange->arena, buffer_text(&digits));
}

static struct value built_in_value(struct exchange *exchange, const struct template_part *part) {
    const struct variable *variable = part->variable;
    if ((variable->flags & VARIABLE_IS_PATH) && exchange->path.text.data)
        return exchange->path;
    if ((variable->flags & VARIABLE_IS_LATE) && exchange->outcome.is_provisional)
        return (struct value){0};
    if (variable->get)
        return (struct value){.text = variable->get(exchange, part->text),
                              .decoded = variable->flags & VARIABLE_IS_DECODED};
    struct composition value;
    /* A request line may be longer than what variables are allowed to add. */
    composition_begin(&value, exchange, exchange->request.target.length);
    if (variable->write)
        variable->write(exchange, &value.text);
    else
        variable->write_session(&exchange->session, &value.text);
    return (struct value){.text = composition_end(&value)};
}

static struct value slot_value(struct exchange *exchange, const struct template_part *part) {
    const struct slot *slot = part->slot;
    struct value assigned = variable_get(exchange, slot);
    if (assigned.text.data)
        return assigned;
    if (slot->map)
        return map_evaluate(exchange, slot);
    bool shows_through = slot->is_assigned && part->text.data;
    return shows_through ? built_in_value(exchange, part) : (struct value){.text = TEXT("")};
}

bool variable_value(struct exchange *exchange, const struct template_part *part,
                    struct value *value) {
    if (part->kind == PART_LITERAL)
        *value = (struct value){.text = part->text};
    else if (part->kind == PART_GROUP && part->group < exchange->group_count)
        *value = value_slice(exchange->captured, exchange->groups[part->group].start,
                             exchange->groups[part->group].end);
    else if (part->kind == PART_GROUP)
        *value = (struct value){.text = TEXT("")};
    else if (part->slot && part->slot->defined)
        *value = slot_value(exchange, part);
    else
        *value = built_in_value(exchange, part);
    return value->text.data != NULL;
}
