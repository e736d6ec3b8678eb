/*
 * The work that compiling attaches to a scope. A request runs only the actions of its own scope,
 * so it pays nothing for a feature that its location doesn't use.
 */
#pragma once

#include <edge/proxy.h>

#include <stdbool.h>

struct exchange;
struct header_rules;

/* What the pipeline does after a phase or an action. */
enum step {
    STEP_NEXT,
    STEP_WAIT,      /* Runs the same action again when the exchange's task is next scheduled. */
    STEP_RESPOND,   /* The response is set. */
    STEP_HOLD,      /* The response is set, but is sent only if the scope's guards allow it. */
    STEP_RELOCATE,  /* The path has changed, so a location is chosen again. */
    STEP_RESTART,   /* The whole URI has changed, so the site's rules run again. */
    STEP_ENTER,     /* The scope has been replaced, and the request goes on from its rules. */
    STEP_ABORT,     /* The request gets no response. */
    STEP_EXPLAINED, /* edge_explain() has described what would answer, and stops. */
};

/* A scope's lists of actions, in the order that a request meets them. */
enum action_list {
    ON_ARRIVAL,   /* The site is known and its rules have not run. May answer or wait. */
    GUARDS,       /* Added by compile_add_guard(). */
    ON_REFUSAL,   /* A guard has refused, and no error page has been chosen yet. May wait or log. */
    ON_ADMISSION, /* The guards have let the request in. May answer or wait. */
    BEFORE_HANDLER, /* May answer in the handler's place, wait, or send the request elsewhere. */
    ON_RESPONSE,    /* Sees the response before any filter does. May replace it or wait. */
    FILTERS,        /* Edits the head and may wrap the body. Never waits. */
    LOGGERS,        /* The request is over, and the step is ignored. */
    ACTION_LISTS
};

typedef enum step action_function(struct exchange *exchange, const void *data);

struct action {
    action_function *run;
    /* Called by edge_explain() in place of `run`. Without it, the action is skipped there. */
    action_function *explain;
    const void *data;
};

/* A capacity of zero means that the items are shared with the parent scope. */
struct actions {
    struct action *items;
    uint32_t count, capacity;
};

/* What a handler speaks, for the modules that have separate settings for each. */
enum handler_kind {
    HANDLER_OTHER,
    HANDLER_PROXY,
    HANDLER_FASTCGI,
    HANDLER_UWSGI,
    HANDLER_SCGI,
    HANDLER_HOST,
};

/* What answers a location's requests. */
struct handler {
    struct action action;
    const char *name; /* For messages, such as "proxy_pass". */
    const edge_origin *origin;
    const char *destination; /* For a gateway, its URL or address as a template. May be NULL. */
    const edge_proxy_options *gateway_options; /* NULL unless it may pass requests upstream. */
    const struct header_rules *request_rules;  /* The fields that it sets upstream, or NULL. */
    /* Applies its rules for an upstream's fields to a response from a cache. May be NULL. */
    bool (*edit_stored)(struct exchange *exchange, const void *data);
    enum handler_kind kind;
    bool is_gateway;     /* Its responses are an upstream's. */
    bool opens_sessions; /* It takes WebTransport requests, for which other handlers give 405. */
};

/* What a guard's check gives, unless it gives the status to refuse the request with. */
enum {
    GUARD_NO_OBJECTION = 0,
    GUARD_APPROVES = 1, /* It vouches for the client, which is enough under `satisfy any`. */
    GUARD_WAITS = 2,    /* It is asked again when the exchange's task next runs. */
};

struct guard {
    int (*check)(struct exchange *exchange);
    void (*explain)(struct exchange *exchange); /* Optional: describes it for edge_explain(). */
    bool is_alternative; /* Under `satisfy any`, another guard's approval overrules its refusal. */
    bool is_anonymous;   /* It uses no credentials, so it is asked even before a 421. */
};
