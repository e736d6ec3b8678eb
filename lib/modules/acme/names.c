/* The names that a site's certificate is for: host names, wildcards and IP addresses. */
#include "modules/acme/acme.h"

#include "base/cursor.h"
#include "sites/sites.h"

#include <stdlib.h>

/* The names must fit in a certificate request. */
#define LONGEST_NAME_LIST (15 * KIB)
#define WILDCARD TEXT("*.")

enum {
    /* A name and an ending must fit in a file name. */
    LONGEST_NAME = 248,
    LONGEST_LABEL = 63
};

struct collecting {
    struct compiler *compiler;
    const struct acme_spec *spec;
    const edge_site_name_options *written; /* The name that is being read. */
    struct text names[MOST_ACME_NAMES];
    size_t count;
};

static bool is_label_byte(int byte) {
    return ascii_is_alphanumeric(byte) || byte == '-';
}

static bool is_dns_name(struct text name) {
    struct cursor cursor = cursor_of(name);
    do {
        size_t length = cursor_take_while(&cursor, is_label_byte).length;
        if (length == 0 || length > LONGEST_LABEL)
            return false;
    } while (cursor_accept(&cursor, '.'));
    return cursor_at_end(&cursor);
}

static bool refuse(const struct collecting *self, const char *why) {
    return compile_error(self->compiler, self->written->origin,
                         "an automatic certificate can't be for \"%s\": %s", self->written->name,
                         why);
}

static bool add(struct collecting *self, struct text name) {
    if (self->count == MOST_ACME_NAMES)
        return compile_error(self->compiler, self->written->origin,
                             "an automatic certificate has %d names at most", MOST_ACME_NAMES);
    self->names[self->count++] = name;
    return name.data != NULL;
}

static bool add_host(struct collecting *self, struct text name) {
    bool is_wildcard = text_starts_with(name, WILDCARD);
    if (!is_dns_name(text_skip(name, is_wildcard ? WILDCARD.length : 0)) ||
        name.length > LONGEST_NAME)
        return refuse(
            self, "it takes DNS names in ASCII, names that start with \"*.\", and IP addresses");
    if (is_wildcard && self->spec->challenge != EDGE_ACME_DNS)
        return refuse(self, "a wildcard needs DNS-01, and so a way to publish DNS records");
    return add(self, name);
}

static bool add_written(struct collecting *self) {
    struct text name = compile_lower(self->compiler, text_of(self->written->name));
    name.length -= text_ends_with(name, TEXT("."));
    bool has_brackets = text_starts_with(name, TEXT("[")) && text_ends_with(name, TEXT("]"));
    struct address address;
    if (address_parse_ip(has_brackets ? text_skip(text_head(name, name.length - 1), 1) : name,
                         &address))
        return self->spec->challenge == EDGE_ACME_DNS
                   ? refuse(self, "DNS-01 can't prove an address")
                   : add(self, compile_keep(self->compiler, text_of(print_ip(&address).text)));
    if (!text_starts_with(name, TEXT(".")))
        return add_host(self, name);
    /* In nginx's form, a leading dot stands for the name and its wildcard. */
    struct text wildcard = arena_join(self->compiler->arena, TEXT("*"), name);
    return wildcard.data ? add_host(self, wildcard) && add_host(self, text_skip(name, 1))
                         : compile_out_of_memory(self->compiler);
}

static int compare_names(const void *left, const void *right) {
    return text_compare(*(const struct text *)left, *(const struct text *)right);
}

/* Windows has no file with a star or a colon in its name, and no host name has an underscore. */
static struct text file_stem(struct compiler *compiler, struct text name) {
    char storage[LONGEST_NAME];
    for (size_t i = 0; i < name.length; i++)
        storage[i] = (char)(name.data[i] == '*' || name.data[i] == ':' ? '_' : name.data[i]);
    return compile_keep(compiler, (struct text){storage, name.length});
}

bool acme_compile_names(struct compiler *compiler, const struct edge_scope *source,
                        struct acme_spec *spec) {
    struct collecting self = {.compiler = compiler, .spec = spec};
    FOR_EACH_CALL (call, source, &site_name_schema) {
        self.written = call->options;
        if (!add_written(&self))
            return false;
    }
    if (!self.count)
        return compile_error(compiler, spec->origin,
                             "a site needs a name to get a certificate for");
    qsort(self.names, self.count, sizeof *self.names, compare_names);
    struct buffer list = buffer_growing(NULL, 0, compiler->arena->memory, SIZE_MAX / 2);
    for (size_t i = 0; i < self.count; i++)
        if (i == 0 || !text_equal(self.names[i], self.names[i - 1]))
            buffer_format(&list, "%s%.*s", i ? " " : "", TEXT_ARGUMENTS(self.names[i]));
    spec->names = acme_keep_and_release(compiler, &list);
    spec->name = file_stem(compiler, self.names[0]);
    if (spec->names.length > LONGEST_NAME_LIST)
        return compile_error(compiler, spec->origin, "the site's names are over 15 KiB together");
    return spec->names.data && spec->name.data;
}
