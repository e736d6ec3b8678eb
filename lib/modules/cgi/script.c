/* Which script a path names: $fastcgi_script_name and $fastcgi_path_info. */
#include "modules/cgi/cgi.h"

#include "http/uri.h"
#include "io/path.h"

struct script {
    struct text name; /* Both are absent on failure. */
    struct text path_info;
};

static struct text group_of(struct text path, struct regex_span span) {
    return span.start == REGEX_UNSET ? TEXT("") : text_skip(text_head(path, span.end), span.start);
}

/* The match leaves $1 and $2 alone, since they may be the location's. */
static struct script split_path(const struct exchange *exchange) {
    const struct regex *split = cgi_settings_of(exchange)->split;
    struct text path = exchange->path.text.data ? exchange->path.text : TEXT("");
    struct regex_span groups[REGEX_GROUPS];
    enum regex_result result =
        split ? regex_match(split, exchange->session.services->regex, path, groups)
              : REGEX_NO_MATCH;
    if (result == REGEX_MATCH)
        return (struct script){group_of(path, groups[1]), group_of(path, groups[2])};
    return result == REGEX_NO_MATCH ? (struct script){path, TEXT("")} : (struct script){0};
}

/* A split may leave ".." in the name, as "^/app(.+)(/.+)" does with "/app../a.php/b". */
int cgi_check_script(struct exchange *exchange) {
    return path_strays(split_path(exchange).name, 0) ? 404 : 0;
}

static struct text script_name(struct exchange *exchange, struct text member) {
    (void)member;
    const char *index = cgi_settings_of(exchange)->fastcgi->index;
    struct text name = split_path(exchange).name;
    return index && text_ends_with(name, TEXT("/"))
               ? arena_join(&exchange->arena, name, text_of(index))
               : name;
}

static struct text path_info(struct exchange *exchange, struct text member) {
    (void)member;
    struct text cut = php_path_info(exchange);
    return cut.data ? cut : split_path(exchange).path_info;
}

const struct variable cgi_variables[] = {
    {"fastcgi_path_info", path_info, .flags = VARIABLE_IS_DECODED | VARIABLE_IS_NOT_RESERVED},
    {"fastcgi_script_name", script_name, .flags = VARIABLE_IS_DECODED | VARIABLE_IS_NOT_RESERVED},
    {0},
};
