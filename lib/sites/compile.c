/* The walk over a draft that makes its snapshot. */
#include "sites/sites.h"

#include "config/registry.h"
#include "exchange/variables.h"
#include "gateway/gateway.h"
#include "l4/compile.h"
#include "pipeline/compile.h"

#include <stdatomic.h>

static const struct variable *const core_variables[] = {request_variables,
                                                        session_variables,
                                                        outcome_variables,
                                                        connection_variables,
                                                        tls_variables,
                                                        gateway_variables,
                                                        NULL};

static const edge_listen_options *find_udp_listener(const struct edge_scope *source) {
    FOR_EACH_CALL (call, source, &listen_schema)
        if (((const edge_listen_options *)call->options)->udp == EDGE_ON)
            return call->options;
    return NULL;
}

static bool compile_own_scope(struct compiler *compiler, const struct edge_scope *source,
                              struct site *site) {
    struct snapshot *snapshot = compiler->snapshot;
    if (!HAS_MODULE_RELAYS || !compiler->for_relays) {
        declare_named_locations(compiler, source);
        return compile_scope(compiler, source, &snapshot->root, &site->scope);
    }
    if (compile_relay_scope(compiler, source, &snapshot->relays, &site->scope))
        compile_relay(compiler, site, find_udp_listener(source));
    return site->relay != NULL;
}

static void compile_site(struct compiler *compiler, const struct edge_scope *source) {
    struct site *site = COMPILE_NEW(compiler, struct site);
    if (!site || !COMPILE_PUSH(compiler, &compiler->snapshot->sites, site))
        return;
    const struct call *named = call_find(source->first_call, &site_name_schema);
    struct text name = text_of(named ? ((const edge_site_name_options *)named->options)->name : "");
    site->name = text_starts_with(name, TEXT("~"))
                     ? name
                     : compile_lower(compiler, text_skip(name, text_starts_with(name, TEXT("."))));
    compiler->site = site;
    if (!compile_own_scope(compiler, source, site))
        return;
    compile_site_tls(compiler, source, site);
    FOR_EACH_MODULE (module, id, compiler->snapshot->draft->modules)
        if (module->compile_site && (module->serves_relays || !site->relay))
            module->compile_site(compiler, site);
    compile_bindings(compiler, source, site);
}

/* This comes ahead of the upstreams, since those that are for relays inherit from it. */
static bool begin_relays(struct compiler *compiler) {
    struct snapshot *snapshot = compiler->snapshot;
    compiler->for_relays = true;
    compile_maps(compiler, &snapshot->draft->root);
    bool is_compiled =
        compile_relay_scope(compiler, &snapshot->draft->relays, NULL, &snapshot->relays);
    compiler->for_relays = false;
    return is_compiled;
}

static void compile_relays(struct compiler *compiler) {
    compiler->for_relays = true;
    compiler->shared_tls_was_tried = false;
    FOR_EACH_CHILD (child, &compiler->snapshot->draft->relays)
        compile_site(compiler, child);
    compile_relay_sockets(compiler);
    compiler->for_relays = false;
}

static void compile_tree(struct compiler *compiler, const struct edge_scope *root) {
    compile_memory_files(compiler, root);
    compile_maps(compiler, root);
    if (!compile_scope(compiler, root, NULL, &compiler->snapshot->root) || !begin_relays(compiler))
        return;
    FOR_EACH_CHILD (child, root)
        if (HAS_UPSTREAMS && child->kind == SCOPE_UPSTREAM)
            compile_upstream(compiler, child);
    FOR_EACH_CHILD (child, root)
        if (child->kind == SCOPE_SITE)
            compile_site(compiler, child);
    bool relays = root->draft->relays.first_child != NULL;
    if (!compiler->site && (!relays || call_find(root->first_call, &listen_schema))) {
        struct edge_scope *empty_site = COMPILE_NEW(compiler, struct edge_scope);
        if (!empty_site)
            return;
        *empty_site = (struct edge_scope){.kind = SCOPE_SITE, .parent = (struct edge_scope *)root};
        compile_site(compiler, empty_site);
    }
    if (HAS_MODULE_RELAYS)
        compile_relays(compiler);
    check_registered_names(compiler);
    check_maps(compiler);
    check_slots(compiler);
    FOR_EACH_MODULE (module, id, compiler->snapshot->draft->modules)
        if (module->finish)
            module->finish(compiler);
    check_bindings(compiler);
    compile_listener_options(compiler, root);
    warn_of_oversights(compiler, root);
}

struct snapshot *snapshot_compile_in(const struct memory *memory, struct draft *draft,
                                     struct report *report) {
    draft_replay_failures(draft, report);
    if (draft->is_cut_short)
        return NULL;
    struct compiler compiler = {.report = report};
    struct snapshot *snapshot = memory_zalloc(memory, sizeof *snapshot);
    if (!snapshot) {
        compile_out_of_memory(&compiler);
        return NULL;
    }
    snapshot->draft = draft_retain(draft);
    arena_init(&snapshot->arena, memory, SIZE_MAX);
    atomic_init(&snapshot->references, 1);
    snapshot->core_variables = core_variables;
    snapshot->relay_variables = relay_variables;

    compiler.snapshot = snapshot;
    compiler.arena = &snapshot->arena;
    struct table *tables[] = {&compiler.slots_by_name[false], &compiler.slots_by_name[true],
                              &compiler.upstreams, &compiler.client_contexts, &compiler.bindings};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        table_init(tables[i], memory, 0);
    compile_tree(&compiler, &draft->root);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        table_release(tables[i]);

    if (compiler.scratch)
        regex_scratch_free(compiler.scratch);

    if (report->status == EDGE_OK)
        return snapshot;
    snapshot_release(snapshot);
    return NULL;
}

struct snapshot *snapshot_compile(struct draft *draft, struct report *report) {
    return snapshot_compile_in(&draft->memory, draft, report);
}
