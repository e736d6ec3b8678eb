/* The call that makes a self-signed certificate. */
#include "modules/self_signed/self_signed.h"

#include "http/https_url.h"

static bool check_self_signed(const void *given, struct problem *problem) {
    const edge_self_signed_options *options = given;
    size_t count = options->names ? string_list_length(options->names) : 0;
    if (count > MOST_CERTIFICATE_NAMES || (options->names && !count))
        return problem_set(problem, "`names` takes 1 to %d names", MOST_CERTIFICATE_NAMES);
    for (size_t i = 0; i < count; i++) {
        struct text name = text_of(options->names[i]);
        if (!url_host_is_valid(text_skip(name, text_starts_with(name, TEXT("*.")) ? 2 : 0)))
            return problem_set(problem, "\"%s\" is not a host name or an IP address", name.data);
    }
    return !options->storage || options->for_webtransport != EDGE_ON ||
           problem_set(problem, "a certificate for WebTransport expires, so it takes no `storage`");
}

#define OPTIONS_TYPE edge_self_signed_options
static const struct option self_signed_options[] = {OPTION(names, LIST), OPTION(storage, STRING),
                                                    OPTION(for_webtransport, SWITCH)};
static const struct schema self_signed_schema = {
    SCHEMA(edge_certificate_generate, SCOPE_SERVER | SCOPE_SITE | SCOPES_RELAY,
           self_signed_options),
    .module = MODULE_SELF_SIGNED,
    .check = check_self_signed,
};
#undef OPTIONS_TYPE

int edge_certificate_generate(edge_scope *scope, const edge_self_signed_options *options,
                              edge_certificate_info *info) {
    int status = draft_call(scope, &self_signed_schema, options ? options : EDGE_SELF_SIGNED());
    if (status != EDGE_OK || !HAS_MODULE_SELF_SIGNED)
        return status;
    return self_signed_generate(scope, scope->last_call->options, info);
}
