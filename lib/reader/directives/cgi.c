/* What FastCGI, uWSGI and SCGI have beyond the directives that they share with the proxy. */
#include "reader/directives/values.h"

SCOPE_SETTER(fastcgi)
SCOPE_SETTER(uwsgi)
SETTER(cgi_pass, use->directive->family->pass, use->scope)

static void apply_param(const struct use *use) {
    const struct word *words = use->arguments;
    edge_cgi_param_options options =
        *EDGE_CGI_PARAM(.name = words[0].text, .value = words[1].template);
    options.origin = ORIGIN(&words[1]);
    if (use->count == 3 && !take_flag(&words[2], "if_not_empty", &options.if_not_empty))
        refuse_value(use, &words[2], "if_not_empty after its value");
    else
        use->directive->family->add_param(use->scope, &options);
}

static void apply_php(const struct use *use) {
    const struct word *words = use->arguments;
    bool is_off = equal(words[0].text, "off");
    struct word front = {0};
    if (use->count == 2 && !split_parameter(&words[1], "front_controller=", &front))
        refuse_value(use, &words[1], "front_controller=PATH after its address");
    else
        edge_php_fastcgi(use->scope, EDGE_PHP(.origin = ORIGIN(words),
                                              .address = is_off ? NULL : words[0].template,
                                              .front_controller = front.template,
                                              .enabled = is_off ? EDGE_OFF : EDGE_ON));
}

static const struct directive rows[] = {
    {"php_fastcgi", IN_SERVER | IN_LOCATION, TAKES(1, 2), .apply = apply_php},
    {"*_pass", IN_LOCATION, TAKES(1), FIELD(cgi_pass, address, parse_template),
     .families = FOR_CGI},
    {"*_param", IN_HTTP_SCOPES, TAKES(2, 3), .repeats = true, .apply = apply_param,
     .families = FOR_CGI},
    {"fastcgi_index", IN_HTTP_SCOPES, TAKES(1), FIELD(fastcgi, index, parse_string)},
    {"fastcgi_split_path_info", IN_HTTP_SCOPES, TAKES(1),
     FIELD(fastcgi, split_path_info, parse_string)},
    {"fastcgi_catch_stderr", IN_HTTP_SCOPES, TAKES(1), .repeats = true,
     FIELD(fastcgi, catch_stderr, parse_strings)},
    {"fastcgi_keep_conn", IN_HTTP_SCOPES, TAKES(1), FIELD(fastcgi, keep_connections, parse_switch)},
    {"uwsgi_string", IN_HTTP_SCOPES, TAKES(1), FIELD(uwsgi, suffix, parse_string)},
    {"uwsgi_modifier1", IN_HTTP_SCOPES, TAKES(1), FIELD(uwsgi, modifier1, parse_count_or_off)},
    {"uwsgi_modifier2", IN_HTTP_SCOPES, TAKES(1), FIELD(uwsgi, modifier2, parse_count_or_off)},
};
const struct topic cgi_topic = {rows, COUNT_OF(rows)};
