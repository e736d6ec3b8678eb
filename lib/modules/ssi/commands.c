/* What each command does. A function here returns NULL, or what is wrong with the command. */
#include "modules/ssi/ssi.h"

#include "base/escape.h"
#include "exchange/variables.h"

enum {
    MOST_KNOWN_PARAMETERS = 5
};

#define NO_ROOM "there is no room for it"

/* `values` are in the order of the command's `parameters`, and absent where they are left out. */
typedef const char *command_function(struct ssi_page *page, const struct text *values);

static struct text keep(struct ssi_page *page, struct text text) {
    return arena_copy(&page->edited.exchange->arena, text);
}

static struct text expand(struct ssi_page *page, struct text written, bool is_for_uri) {
    struct composition result;
    composition_begin(&result, page->edited.exchange, 0);
    ssi_expand(page, written, is_for_uri, &result.text);
    result.text.failed = result.text.failed || result.text.length > SSI_LARGEST_TEXT;
    return composition_end(&result);
}

static void write_for_url(struct text text, struct buffer *out) {
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte <= ' ' || byte >= 0x7f || text_contains(TEXT("\"#%'<>\\^`{|}"), (char)byte))
            buffer_format(out, "%%%02X", byte);
        else
            buffer_append_byte(out, (char)byte);
    }
}

static const char *run_echo(struct ssi_page *page, const struct text *values) {
    struct text text = ssi_variable(page, values[0]).plain;
    struct text encoding = values[2].data ? values[2] : TEXT("entity");
    if (!text.data)
        text = values[1].data ? values[1] : TEXT("(none)");
    if (text_equal(encoding, TEXT("entity")))
        escape_markup(text, ssi_output(page));
    else if (text_equal(encoding, TEXT("url")))
        write_for_url(text, ssi_output(page));
    else if (text_equal(encoding, TEXT("none")))
        buffer_append(ssi_output(page), text);
    else
        return "the encoding is not none, url or entity";
    return NULL;
}

static const char *run_set(struct ssi_page *page, const struct text *values) {
    struct ssi_value value = {expand(page, values[1], false), expand(page, values[1], true)};
    return value.plain.data && value.in_uri.data &&
                   ssi_define(&page->request->variables, page->request->arena, values[0], value)
               ? NULL
               : NO_ROOM;
}

static const char *run_config(struct ssi_page *page, const struct text *values) {
    struct text message = values[0].data ? keep(page, values[0]) : page->error_message;
    struct text format = values[1].data ? keep(page, values[1]) : page->time_format;
    if (!message.data || !format.data)
        return NO_ROOM;
    page->error_message = message;
    page->time_format = format;
    page->built_in.count = 0;
    return NULL;
}

/* A target with no leading slash is in the directory of the page that includes it. */
static struct text locate(struct ssi_page *page, struct text written) {
    struct exchange *exchange = page->edited.exchange;
    struct text target = expand(page, written, true);
    if (!target.data || text_starts_with(target, TEXT("/")))
        return target;
    struct composition whole;
    composition_begin(&whole, exchange, target.length);
    size_t slash = text_find_last(exchange->path.text, '/');
    value_encode(value_slice(exchange->path, 0, slash + 1), URI_PATH, &whole.text);
    buffer_append(&whole.text, target);
    return composition_end(&whole);
}

static const char *run_include(struct ssi_page *page, const struct text *values) {
    struct text waits = values[2].data ? values[2] : TEXT("no");
    struct text stub =
        values[3].data ? ssi_find(&page->request->blocks, values[3]).plain : TEXT_NONE;
    struct text variable = values[4].data ? keep(page, values[4]) : TEXT_NONE;
    if (!values[0].data == !values[1].data)
        return "it needs either virtual or file";
    if (!field_name_is_among(waits, EDGE_LIST("yes", "no")))
        return "wait is yes or no";
    if (values[3].data && (!stub.data || values[4].data))
        return "stub must name a block, and can't go with set";
    if (page->depth == SSI_DEEPEST_INCLUDE || page->request->includes == SSI_MOST_INCLUDES)
        return "includes are nested too deeply, or are too many";
    page->request->includes++;
    struct text target = locate(page, values[0].data ? values[0] : values[1]);
    if (!target.data || (values[4].data && !variable.data))
        return NO_ROOM;
    struct ssi_part *part = ssi_include(page, target);
    if (!part)
        return "the URI is invalid, or has \"..\" in it";
    part->stub = stub;
    part->variable = variable;
    part->inclusion.takes_own_errors = stub.data != NULL;
    page->must_drain = variable.data || text_equal_caseless(waits, TEXT("yes"));
    return NULL;
}

static const char *run_block(struct ssi_page *page, const struct text *values) {
    page->block_name = keep(page, values[0]);
    return page->block_name.data ? NULL : NO_ROOM;
}

static const char *run_endblock(struct ssi_page *page, const struct text *values) {
    (void)values;
    struct text name = page->block_name;
    struct text content = buffer_text(&page->block);
    if (!name.data)
        return "no block is open";
    page->block_name = TEXT_NONE;
    bool is_kept = !page->block.failed && ssi_define(&page->request->blocks, page->request->arena,
                                                     name, (struct ssi_value){content, content});
    buffer_clear(&page->block);
    return is_kept ? NULL : NO_ROOM;
}

/* The rest of an `if` is skipped after a fault, so that a mistake shows nothing that it guards. */
static void skip_branches(struct ssi_page *page) {
    page->skipping |= 1;
    page->has_chosen |= 1;
}

static const char *enter_branch(struct ssi_page *page, struct text expression) {
    bool holds = !(page->has_chosen & 1) && !(page->skipping >> 1);
    const char *fault = holds && expression.data ? ssi_evaluate(page, expression, &holds) : NULL;
    page->skipping = (page->skipping & ~UINT64_C(1)) | !holds;
    page->has_chosen |= holds;
    if (fault)
        skip_branches(page);
    return fault;
}

static const char *run_if(struct ssi_page *page, const struct text *values) {
    if (page->open_ifs == SSI_DEEPEST_IF) {
        page->has_failed = true;
        return "it is nested too deeply";
    }
    page->open_ifs++;
    page->skipping <<= 1;
    page->has_chosen <<= 1;
    page->is_in_else <<= 1;
    return enter_branch(page, values[0]);
}

static const char *run_elif_or_else(struct ssi_page *page, const struct text *values) {
    if (!page->open_ifs || (page->is_in_else & 1))
        return "it doesn't follow an if";
    page->is_in_else |= !values[0].data;
    return enter_branch(page, values[0]);
}

static const char *run_endif(struct ssi_page *page, const struct text *values) {
    (void)values;
    if (!page->open_ifs)
        return "it doesn't follow an if";
    page->open_ifs--;
    page->skipping >>= 1;
    page->has_chosen >>= 1;
    page->is_in_else >>= 1;
    return NULL;
}

static const struct known_command {
    const char *name;
    command_function *run;
    const char *parameters[MOST_KNOWN_PARAMETERS];
    size_t required; /* How many of the first parameters must be given. */
    bool is_conditional;
} known_commands[] = {
    {"block", run_block, {"name"}, .required = 1},
    {"config", run_config, .parameters = {"errmsg", "timefmt"}},
    {"echo", run_echo, {"var", "default", "encoding"}, .required = 1},
    {"elif", run_elif_or_else, {"expr"}, .required = 1, .is_conditional = true},
    {"else", run_elif_or_else, .is_conditional = true},
    {"endblock", .run = run_endblock},
    {"endif", run_endif, .is_conditional = true},
    {"if", run_if, {"expr"}, .required = 1, .is_conditional = true},
    {"include", run_include, .parameters = {"virtual", "file", "wait", "stub", "set"}},
    {"set", run_set, {"var", "value"}, .required = 2},
};

static const struct known_command *find_command(struct text name) {
    for (size_t i = 0; i < COUNT_OF(known_commands); i++)
        if (text_equal(name, text_of(known_commands[i].name)))
            return &known_commands[i];
    return NULL;
}

static const char *sort_parameters(const struct ssi_page *page, const struct known_command *known,
                                   const struct ssi_command *command, struct text *values) {
    for (size_t given = 0; given < command->count; given++) {
        const struct ssi_parameter *parameter = &command->parameters[given];
        size_t i = 0;
        while (i < MOST_KNOWN_PARAMETERS &&
               !text_equal(parameter->name, text_of(known->parameters[i])))
            i++;
        if (i == MOST_KNOWN_PARAMETERS || values[i].data)
            return "a parameter is unknown, or is given twice";
        if (parameter->value.length > (size_t)page->options->value_bytes)
            return "a value is longer than ssi_value_length";
        values[i] = parameter->value;
    }
    for (size_t i = 0; i < known->required; i++)
        if (!values[i].data)
            return "a parameter is missing";
    return NULL;
}

/* It still opens, divides or closes its `if`, or the commands after it would pair up wrongly. */
static void run_faulty_conditional(struct ssi_page *page, const struct known_command *known) {
    const struct text none[MOST_KNOWN_PARAMETERS] = {{0}};
    if (known->run != run_elif_or_else)
        (void)known->run(page, none);
    if (known->run != run_endif && page->open_ifs)
        skip_branches(page);
}

static const char *run_command(struct ssi_page *page, struct text text, bool is_too_long) {
    struct ssi_command command;
    struct text values[MOST_KNOWN_PARAMETERS] = {{0}};
    bool is_parsed = ssi_parse(text, &command);
    const char *fault = is_too_long ? "it is too long" : is_parsed ? NULL : "it is malformed";
    const struct known_command *known = find_command(command.name);
    if (!known)
        return fault ? fault : "there is no such command";
    if (page->block_name.data && known->run != run_endblock) {
        if (fault)
            return fault;
        buffer_append(&page->block, TEXT("<!--#"));
        buffer_append(&page->block, text);
        buffer_append(&page->block, TEXT("-->"));
        return NULL;
    }
    if (page->skipping && !known->is_conditional)
        return NULL;
    fault = fault ? fault : sort_parameters(page, known, &command, values);
    if (fault && known->is_conditional)
        run_faulty_conditional(page, known);
    return fault ? fault : known->run(page, values);
}

void ssi_run(struct ssi_page *page, struct text text, bool is_too_long) {
    enum {
        LONGEST_LOGGED = 100,
        MOST_LOGGED = 16
    };
    page->work++;
    bool was_skipping = page->skipping;
    const char *fault = run_command(page, text, is_too_long);
    if (!fault || (was_skipping && page->skipping))
        return;
    if (page->request->faults++ < MOST_LOGGED)
        exchange_log(page->edited.exchange, EDGE_LOG_ERROR, "SSI: %s: <!--#%.*s-->", fault,
                     TEXT_ARGUMENTS(text_head(text, LONGEST_LOGGED)));
    if (page->options->silent_errors != EDGE_ON)
        buffer_append(&page->parts[page->last].text, page->error_message);
}
