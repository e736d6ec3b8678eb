/* The compiler's tools: diagnostics, checked allocation, files, and what HTTP and layer 4 share. */
#include "config/compiler.h"

#include "config/memory_files.h"
#include "config/provider.h"
#include "io/error.h"
#include "io/path.h"
#include "io/system.h"
#include "proto/tls/tls.h"

#include <errno.h>

/* The kernel lowers the backlog to its own limit. */
enum {
    DEFAULT_BACKLOG = 4096
};

bool compile_problem(struct compiler *compiler, const edge_origin *origin,
                     const struct problem *problem) {
    report_error(compiler->report, problem_status(problem), origin, problem->message);
    return false;
}

bool compile_error(struct compiler *compiler, const edge_origin *origin, const char *format, ...) {
    struct problem problem;
    va_list arguments;
    va_start(arguments, format);
    problem_vset(&problem, format, arguments);
    va_end(arguments);
    return compile_problem(compiler, origin, &problem);
}

void compile_warning(struct compiler *compiler, const edge_origin *origin, const char *format,
                     ...) {
    struct problem problem;
    va_list arguments;
    va_start(arguments, format);
    problem_vset(&problem, format, arguments);
    va_end(arguments);
    report_warning(compiler->report, origin, problem.message);
}

bool compile_out_of_memory(struct compiler *compiler) {
    struct problem problem;
    problem_out_of_memory(&problem);
    return compile_problem(compiler, NULL, &problem);
}

void *compile_array(struct compiler *compiler, size_t count, size_t size) {
    void *array = arena_array(compiler->arena, count, size);
    if (!array)
        compile_out_of_memory(compiler);
    return array;
}

static struct text checked(struct compiler *compiler, struct text allocated) {
    if (!allocated.data)
        compile_out_of_memory(compiler);
    return allocated;
}

struct text compile_keep(struct compiler *compiler, struct text text) {
    return checked(compiler, arena_copy(compiler->arena, text));
}

struct text compile_lower(struct compiler *compiler, struct text text) {
    return checked(compiler, arena_copy_lower(compiler->arena, text));
}

static void release_table(void *table) {
    table_release(table);
}

bool compile_table(struct compiler *compiler, struct table *table) {
    if (table->memory)
        return true;
    table_init(table, compiler->arena->memory, 0);
    return arena_on_release(compiler->arena, release_table, table) ||
           compile_out_of_memory(compiler);
}

bool compile_put(struct compiler *compiler, struct table *table, struct text key,
                 const void *value) {
    return table_put(table, key, (void *)value) || compile_out_of_memory(compiler);
}

const char *compile_path(struct compiler *compiler, const char *path) {
    if (path_is_absolute(text_of(path)))
        return path;
    struct text base = compiler->snapshot->base_directory;
    return checked(compiler, arena_join(compiler->arena, base, text_of(path))).data;
}

static int read_file(struct compiler *compiler, const char *path, struct buffer *contents) {
    if (!path_is_in_memory(text_of(path)))
        return provider_read_file(compiler->snapshot->draft, path, contents);
    const struct memory_file *file = snapshot_find_file(compiler->snapshot, text_of(path));
    if (!file || !file->content.data)
        return file ? -EISDIR : -ENOENT;
    if (file->content.length > contents->limit)
        return -EFBIG;
    buffer_append(contents, file->content);
    return contents->failed ? -ENOMEM : 0;
}

bool compile_read_file(struct compiler *compiler, const char *path, size_t limit,
                       const edge_origin *origin, struct buffer *contents) {
    /* Room for any key at once, since growing would leave a copy behind that can't be wiped. */
    enum {
        KEY_ROOM = 16 * 1024
    };
    *contents = buffer_growing(NULL, 0, compiler->arena->memory, limit);
    const char *whole_path = path_is_in_memory(text_of(path)) ? path : compile_path(compiler, path);
    if (!whole_path)
        return false;
    int error = buffer_reserve(contents, MIN(limit, KEY_ROOM))
                    ? read_file(compiler, whole_path, contents)
                    : -ENOMEM;
    if (error == -ENOMEM)
        return compile_out_of_memory(compiler);
    if (error)
        return compile_error(compiler, origin, "can't read \"%s\": %s", whole_path,
                             io_error(error).text);
    return compile_note_secret(compiler, whole_path, buffer_text(contents));
}

void compile_forget_file(struct buffer *contents) {
    memory_wipe(contents->data, contents->length);
    buffer_release(contents);
}

unsigned compile_tls_versions(int64_t versions) {
    return (versions & EDGE_TLS_1_2 ? TLS_VERSION_1_2 : 0U) |
           (versions & EDGE_TLS_1_3 ? TLS_VERSION_1_3 : 0U);
}

int compile_tls_depth(int64_t depth) {
    return depth == EDGE_OFF ? TLS_NO_INTERMEDIATES : (int)depth;
}

struct review {
    struct compiler *compiler;
    const edge_origin *origin;
};

static void pass_warning_on(void *user, const char *message) {
    const struct review *review = user;
    compile_warning(review->compiler, review->origin, "%s", message);
}

void compile_tls_review(struct compiler *compiler, const struct tls_context *context,
                        const edge_origin *origin) {
    tls_context_review(context, system_wall_time(NULL), pass_warning_on,
                       &(struct review){compiler, origin});
}

struct binding *compile_binding(struct compiler *compiler, struct endpoint endpoint,
                                struct text name, bool udp, const edge_origin *origin) {
    if (udp)
        name = arena_join(compiler->arena, name, TEXT(" (UDP)"));
    if (!name.data) {
        compile_out_of_memory(compiler);
        return NULL;
    }
    struct binding *binding = table_find(&compiler->bindings, name);
    if (binding)
        return binding;
    binding = COMPILE_NEW(compiler, struct binding);
    if (!binding)
        return NULL;
    *binding = (struct binding){.endpoint = endpoint,
                                .name = name,
                                .origin = origin,
                                .udp = udp,
                                .backlog = DEFAULT_BACKLOG};
    bool added = host_names_init(compiler, &binding->names) &&
                 compile_put(compiler, &compiler->bindings, name, binding) &&
                 COMPILE_PUSH(compiler, &compiler->snapshot->bindings, binding);
    return added ? binding : NULL;
}
