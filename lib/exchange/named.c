/* Sending a request to a named location. */
#include "exchange/named.h"

#include "exchange/respond.h"

enum step exchange_enter(struct exchange *exchange, const struct scope *named) {
    exchange->scope = named;
    exchange->internal = true;
    return STEP_ENTER;
}

enum step exchange_enter_by_name(struct exchange *exchange, struct text name) {
    const struct scope *named = site_find_named(exchange->site, name);
    if (named)
        return exchange_enter(exchange, named);
    exchange_log(exchange, EDGE_LOG_ERROR, "there is no location \"%.*s\"", TEXT_ARGUMENTS(name));
    return respond_error(exchange, 500);
}
