/* The table of modules that this build has, and their state in a running server. */
#pragma once

#include "config/module.h"

/* For FOR_EACH_MODULE(). */
extern const struct module *const built_modules[MODULE_COUNT];

struct module_states {
    struct module_context context;
    void *of[MODULE_COUNT];
    int started; /* The modules with numbers up to this have had `start` called. */
};

/* Allocates each module's state. It needs releasing even if this fails. */
MUST_USE bool modules_init(struct module_states *states, const struct memory *memory);
/* Whether modules_release() would have to wait. */
bool modules_are_finishing(struct module_states *states);
void modules_release(struct module_states *states);

/* Starts the modules, the first time, and ties the snapshot to them. */
MUST_USE bool modules_prepare(struct module_states *states, struct snapshot *snapshot,
                              struct report *report);
/* Calls each module's `hand_over`. */
MUST_USE bool modules_hand_over(const struct snapshot *snapshot, const struct account *account,
                                struct resource_sink *sink, struct report *report);
