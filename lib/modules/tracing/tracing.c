/* Giving a request its span on arrival, in the header that every gateway then passes on. */
#include "modules/tracing/tracing.h"

#include "exchange/respond.h"
#include "exchange/variables.h"
#include "modules/tracing/traceparent.h"

struct tracing_settings {
    const edge_tracing_options *options;
};

struct span {
    struct traceparent trace; /* Its `parent_id` is empty if the trace began here. */
    struct text id;
};

static bool is_traceparent(const struct field *field) {
    return text_equal_caseless(field->name, TEXT("traceparent"));
}

static bool is_trace_context(const struct field *field) {
    return is_traceparent(field) || text_equal_caseless(field->name, TEXT("tracestate"));
}

static bool find_trace(const struct fields *fields, struct traceparent *trace) {
    size_t count = 0;
    VECTOR_FOR_EACH (const struct field, field, fields)
        count += is_traceparent(field);
    return count == 1 && traceparent_parse(fields_get_named(fields, TEXT("traceparent")), trace);
}

static bool add_header(struct exchange *exchange, const struct span *span) {
    char storage[sizeof "00---00" + TRACE_ID_DIGITS + SPAN_ID_DIGITS];
    struct buffer value = buffer_over(storage, sizeof storage);
    buffer_format(&value, "00-%.*s-%.*s-%02x", TEXT_ARGUMENTS(span->trace.trace_id),
                  TEXT_ARGUMENTS(span->id), (unsigned)span->trace.flags);
    struct field field = {TEXT("traceparent"), arena_copy(&exchange->arena, buffer_text(&value)),
                          FIELD_OTHER};
    return field.value.data && fields_add(&exchange->request.fields, &exchange->arena, field);
}

static bool begin_span(struct exchange *exchange) {
    struct span span = {.id = text_head(exchange_random_hex(exchange), SPAN_ID_DIGITS)};
    bool continues = find_trace(&exchange->request.fields, &span.trace);
    /* A new trace is marked as sampled, or else most upstreams would record none of it. */
    if (!continues)
        span.trace = (struct traceparent){exchange_random_hex(exchange), TEXT(""), TRACE_SAMPLED};
    fields_remove_if(&exchange->request.fields, continues ? is_traceparent : is_trace_context);
    struct span *kept = span.id.data && span.trace.trace_id.data
                            ? exchange_new_state(exchange, MODULE_TRACING, sizeof span, NULL)
                            : NULL;
    if (kept)
        *kept = span;
    return kept && add_header(exchange, kept);
}

/* A subrequest has a copy of its parent's headers, and so is in the same span. */
static enum step on_arrival(struct exchange *exchange, const void *data) {
    (void)data;
    return exchange->parent || exchange_state(exchange, MODULE_TRACING) || begin_span(exchange)
               ? STEP_NEXT
               : respond_error(exchange, 500);
}

static void compile(struct compiler *compiler, struct scope *scope) {
    const struct tracing_settings *settings = scope->module_settings[MODULE_TRACING];
    if (scope_has_call(scope->source, &tracing_schema)) {
        struct tracing_settings *own = compile_own_settings(compiler, scope, MODULE_TRACING);
        if (!own)
            return;
        own->options = compile_options(compiler, scope->source, &tracing_schema, own->options);
        settings = own;
    }
    if (settings->options && settings->options->enabled == EDGE_ON)
        compile_add_action(compiler, scope, ON_ARRIVAL, (struct action){.run = on_arrival});
}

static const struct span *span_of(const struct exchange *exchange) {
    return exchange_state(exchange->parent ? exchange->parent : exchange, MODULE_TRACING);
}

static struct text trace_id(struct exchange *exchange, struct text member) {
    (void)member;
    return span_of(exchange) ? span_of(exchange)->trace.trace_id : TEXT("");
}

static struct text span_id(struct exchange *exchange, struct text member) {
    (void)member;
    return span_of(exchange) ? span_of(exchange)->id : TEXT("");
}

static struct text parent_span_id(struct exchange *exchange, struct text member) {
    (void)member;
    return span_of(exchange) ? span_of(exchange)->trace.parent_id : TEXT("");
}

static struct text trace_sampled(struct exchange *exchange, struct text member) {
    (void)member;
    const struct span *span = span_of(exchange);
    return !span ? TEXT("") : span->trace.flags & TRACE_SAMPLED ? TEXT("1") : TEXT("0");
}

/* Configs that make their own `$trace_id` from the header keep their meaning. */
static const struct variable variables[] = {
    {"parent_span_id", parent_span_id, .flags = VARIABLE_IS_NOT_RESERVED},
    {"span_id", span_id, .flags = VARIABLE_IS_NOT_RESERVED},
    {"trace_id", trace_id, .flags = VARIABLE_IS_NOT_RESERVED},
    {"trace_sampled", trace_sampled, .flags = VARIABLE_IS_NOT_RESERVED},
    {0},
};

const struct module tracing_module = {
    .variables = variables, .settings_size = sizeof(struct tracing_settings), .compile = compile};
