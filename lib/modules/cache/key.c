/*
 * What a response is stored under. The key is the text that purges name. The variant is what else
 * keeps two requests apart, each part with its length, so that no two can run together.
 */
#include "modules/cache/request.h"

#include "exchange/path.h"
#include "exchange/variables.h"

static void write_part(struct text part, struct buffer *variant) {
    buffer_append_integer(variant, sizeof(uint32_t), part.length);
    buffer_append(variant, part);
}

static struct text host_of(const struct exchange *exchange) {
    return exchange->host.length ? exchange->host : exchange->site->name;
}

static struct text url_of(struct exchange *exchange) {
    return arena_join(&exchange->arena, host_of(exchange), exchange->request.target);
}

/* A trusted proxy's word on the scheme and the host goes upstream. */
static void write_forwarded(const struct exchange *exchange, struct buffer *variant) {
    VECTOR_FOR_EACH (const struct field, field, &exchange->request.fields) {
        if (field->id != FIELD_X_FORWARDED_HOST && field->id != FIELD_X_FORWARDED_PROTO)
            continue;
        buffer_append_byte(variant, field->id == FIELD_X_FORWARDED_HOST ? 'h' : 'p');
        write_part(field->value, variant);
    }
}

/* An upstream that is told who the client is often answers for that client, and omits Vary. */
static void write_identities(const struct cache_request *self, struct buffer *variant) {
    VECTOR_FOR_EACH (const struct template_part *const, part, &self->location->identities) {
        struct value identity = {0};
        if (!variable_value(self->exchange, *part, &identity))
            variant->failed = true;
        buffer_append_byte(variant, 'i');
        write_part(identity.text, variant);
    }
}

static void write_default_variant(const struct cache_request *self, struct buffer *variant) {
    struct exchange *exchange = self->exchange;
    const struct declared_caches *caches = exchange->session.lease->snapshot->modules[MODULE_CACHE];
    buffer_append(variant, text_of_bytes(&self->location->identity, sizeof(uint64_t)));
    buffer_append_byte(variant, exchange_is_secure(exchange) ? 's' : '-');
    write_part(exchange->request.authority, variant);
    if (caches->has_namesakes) {
        buffer_append_byte(variant, 'l');
        write_part(exchange->session.binding->name, variant);
    }
    if (!exchange->target_is_current) {
        buffer_append_byte(variant, 'u');
        write_part(exchange->path.text, variant);
        write_part(exchange->query, variant);
    }
    if (self->location->destination) {
        struct text destination =
            template_expand(exchange, self->location->destination, CONTEXT_URI);
        variant->failed = variant->failed || !destination.data;
        buffer_append_byte(variant, 'd');
        write_part(destination, variant);
    }
    if (exchange->chosen_upstream) {
        buffer_append_byte(variant, 'c');
        write_part(address_ip_bytes(exchange->chosen_upstream), variant);
        buffer_append_integer(variant, sizeof(uint16_t), exchange->chosen_upstream->port);
    }
    if (exchange->sender_is_trusted)
        write_forwarded(exchange, variant);
    write_identities(self, variant);
}

/* Whether the site has names, and has the request only for being the listener's default. */
static bool is_unknown_host(const struct exchange *exchange) {
    const struct binding *binding = exchange->session.binding;
    struct text name = exchange->site->name;
    if (exchange->site != binding->default_site || !name.length || text_equal(name, TEXT("_")) ||
        host_names_find(&binding->names, exchange->host))
        return false;
    return !binding_match_site(binding, exchange->host, exchange->session.services->regex).pattern;
}

/*
 * A written key may let the configured names share entries. But the upstream is told the host and
 * port that the client gave, and one that a client has made up must not end up in others' pages.
 */
static void write_odd_authority(const struct exchange *exchange, struct buffer *variant) {
    struct text host, port = TEXT_NONE;
    uint64_t number = 0;
    struct text authority = exchange->request.authority;
    bool has_odd_port = authority.length && address_split(authority, &host, &port) && port.length &&
                        (!text_to_number(port, &number) || number != exchange->session.local.port);
    if (has_odd_port || is_unknown_host(exchange))
        write_part(authority, variant);
}

/* A fill fetches the whole response, so a key for each range would store it over and over. */
static bool is_clients_range(const struct template_part *part) {
    return part_is_field(part, TEXT("range")) || part_is_field(part, TEXT("if_range"));
}

static struct text expand_key(const struct cache_request *self, struct buffer *variant) {
    struct composition key;
    composition_begin(&key, self->exchange, self->exchange->request.target.length);
    VECTOR_FOR_EACH (const struct template_part, part, &self->caching->key->parts) {
        struct value value = {0};
        if (!is_clients_range(part) && !variable_value(self->exchange, part, &value))
            key.text.failed = true;
        buffer_append(&key.text, value.text);
        if (variant && value.text.length)
            buffer_append_integer(variant, sizeof(uint32_t), key.text.length);
        if (variant)
            buffer_append_byte(variant, value.text.length ? '+' : '-');
    }
    return composition_end(&key);
}

/* Slices and bodies are many, so each has a key of its own. No URL has a line break. */
static struct text with_suffix(struct arena *arena, struct text key, struct text suffix) {
    struct text start = key.data && suffix.data ? arena_join(arena, key, TEXT("\n")) : key;
    return start.data && suffix.data ? arena_join(arena, start, suffix) : start;
}

static bool expand_set_fields(struct cache_request *self) {
    struct exchange *exchange = self->exchange;
    self->query.set_fields = (struct fields){0};
    VECTOR_FOR_EACH (const struct header_rule, rule, &self->location->set_fields) {
        struct field field = {rule->name, template_expand(exchange, rule->value, CONTEXT_HEADER),
                              rule->id};
        if (!field.value.data || !field_value_is_valid(field.value) ||
            !fields_add(&self->query.set_fields, &exchange->arena, field))
            return false;
    }
    return true;
}

bool key_build(struct cache_request *self) {
    struct exchange *exchange = self->exchange;
    struct query *query = &self->query;
    struct text suffix = self->slice_range.data ? self->slice_range : self->posted;
    struct composition variant;
    composition_begin(&variant, exchange, exchange->request.target.length);
    buffer_append(&variant.text, self->slice_range.data ? TEXT("S")
                                 : self->posted.data    ? TEXT("P")
                                                        : TEXT("G"));
    if (suffix.data)
        buffer_append_integer(&variant.text, sizeof(uint32_t), suffix.length);
    if (self->posted.data)
        write_part(fields_get(&exchange->request.fields, FIELD_CONTENT_TYPE), &variant.text);
    self->url = query->key = url_of(exchange);
    if (self->caching->key) {
        query->key = expand_key(self, &variant.text);
        write_odd_authority(exchange, &variant.text);
    } else {
        write_default_variant(self, &variant.text);
    }
    query->key = with_suffix(&exchange->arena, query->key, suffix);
    query->variant = composition_end(&variant);
    query->request = &exchange->request.fields;
    query->has_credentials = fields_get(query->request, FIELD_AUTHORIZATION).data != NULL;
    return self->url.data && query->key.data && query->variant.data && expand_set_fields(self);
}

bool query_copy(struct query *copy, const struct query *query, struct arena *arena) {
    *copy = *query;
    copy->key = arena_copy(arena, query->key);
    copy->variant = arena_copy(arena, query->variant);
    copy->set_fields = (struct fields){0};
    VECTOR_FOR_EACH (const struct field, field, &query->set_fields) {
        struct field own = {field->name, arena_copy(arena, field->value), field->id};
        if (!own.value.data || !fields_add(&copy->set_fields, arena, own))
            return false;
    }
    return copy->key.data && copy->variant.data;
}

struct text key_for_target(struct cache_request *self, struct text target) {
    struct exchange *exchange = self->exchange;
    const struct request request = exchange->request;
    const struct value path = exchange->path;
    const struct text query = exchange->query, found_path = exchange->found_path;
    const bool target_is_current = exchange->target_is_current, internal = exchange->internal;

    request_set_method(&exchange->request, TEXT("GET"));
    exchange->request.target = target.data ? target : request.target;
    struct text key = TEXT_NONE;
    if (!target.data || exchange_replace_target(exchange, target) == 0)
        key = self->caching->key ? expand_key(self, NULL) : url_of(exchange);

    exchange->request = request;
    exchange->path = path;
    exchange->query = query;
    exchange->found_path = found_path;
    exchange->target_is_current = target_is_current;
    exchange->internal = internal;
    return key;
}
