/* Finding a variable by its name. */
#include "config/variable.h"

#include "config/draft.h"
#include "config/snapshot.h"

static const struct variable *search(const struct variable *row, struct text name,
                                     struct text *member) {
    for (; row && row->name; row++) {
        if (row->name[0] != name.data[0])
            continue;
        struct text own = text_of(row->name);
        bool is_family = row->flags & VARIABLE_IS_FAMILY;
        if (is_family ? name.length > own.length && text_starts_with(name, own)
                      : text_equal(name, own)) {
            *member = is_family ? text_skip(name, own.length) : TEXT_NONE;
            return row;
        }
    }
    return NULL;
}

const struct variable *variable_find(const struct snapshot *snapshot, struct text name,
                                     struct text *member) {
    const struct variable *found = NULL;
    *member = TEXT_NONE;
    if (!name.length)
        return NULL;
    for (const struct variable *const *table = snapshot->core_variables; *table && !found; table++)
        found = search(*table, name, member);
    FOR_EACH_MODULE (module, id, snapshot->draft->modules)
        found = found ? found : search(module->variables, name, member);
    return found;
}

const struct variable *variable_find_for_relays(const struct snapshot *snapshot, struct text name,
                                                struct text *member) {
    *member = TEXT_NONE;
    const struct variable *row =
        name.length ? search(snapshot->relay_variables, name, member) : NULL;
    if (!row || row->write)
        return row;
    return variable_find(snapshot, row->alias ? text_of(row->alias) : name, member);
}

bool variable_check_name(const char *name, struct problem *problem) {
    bool is_valid = name && name[0] && !ascii_is_digit(name[0]);
    for (; is_valid && *name; name++)
        is_valid = ascii_is_alphanumeric(*name) || *name == '_';
    return is_valid ||
           problem_set(problem,
                       "a variable's name is letters, digits and \"_\", with no digit first");
}
