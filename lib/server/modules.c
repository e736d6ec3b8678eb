/* The one place where the core names modules. lib/modules/meson.build gives it the list. */
#include "server/modules.h"

#include "base/memory.h"

#define DECLARE_MODULE(number, name) extern const struct module name##_module;
FOR_EACH_BUILT_MODULE(DECLARE_MODULE)

#define LIST_MODULE(number, name) [number] = &name##_module,
const struct module *const built_modules[MODULE_COUNT] = {NULL, FOR_EACH_BUILT_MODULE(LIST_MODULE)};

bool modules_init(struct module_states *states, const struct memory *memory) {
    states->context.memory = memory;
    FOR_EACH_MODULE (module, id, built_modules)
        if (module->server_size && !(states->of[id] = memory_zalloc(memory, module->server_size)))
            return false;
    return true;
}

bool modules_are_finishing(struct module_states *states) {
    bool any = false;
    FOR_EACH_MODULE (module, id, built_modules)
        if (module->is_finishing && id <= states->started)
            any = module->is_finishing(states->of[id]) || any;
    return any;
}

void modules_release(struct module_states *states) {
    FOR_EACH_MODULE (module, id, built_modules) {
        if (module->stop && id <= states->started)
            module->stop(states->of[id]);
        memory_free(states->context.memory, states->of[id]);
    }
}

bool modules_prepare(struct module_states *states, struct snapshot *snapshot,
                     struct report *report) {
    FOR_EACH_MODULE (module, id, built_modules) {
        bool must_start = id > states->started;
        states->started = MAX(states->started, id);
        if ((must_start && module->start && !module->start(states->of[id], &states->context)) ||
            (module->prepare && !module->prepare(states->of[id], snapshot, report)))
            return false;
    }
    return true;
}

bool modules_hand_over(const struct snapshot *snapshot, const struct account *account,
                       struct resource_sink *sink, struct report *report) {
    FOR_EACH_MODULE (module, id, built_modules)
        if (module->hand_over && !module->hand_over(snapshot, account, sink, report))
            return false;
    return true;
}
