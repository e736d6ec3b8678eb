/* Formatting lines into a worker's batch, and handing the batch over. */
#include "modules/logs/access_log.h"

#include "base/escape.h"
#include "exchange/file_lookup.h"
#include "exchange/variables.h"

/* Hundreds of lines share one lock and one wake of the writer. */
#define BATCH_BYTES (48 * KIB)
/* This has room for a line with a very large head in it, and every byte escaped. */
#define LARGEST_BATCH (2 * MIB)

enum {
    /* This is too short for someone who follows the log to notice. */
    LONGEST_DELAY_MS = 50
};

static void submit(struct log_batch *batch) {
    if (batch->lines.length)
        log_writer_submit(batch->writer, buffer_text(&batch->lines));
    buffer_clear(&batch->lines);
    if (batch->lines.capacity > 2 * BATCH_BYTES)
        buffer_release(&batch->lines);
    if (batch->lease)
        block_release(&batch->lease->block);
    batch->lease = NULL;
}

static void submit_when_due(struct timer *timer) {
    submit(CONTAINER_OF(timer, struct log_batch, timer));
}

void log_batch_open(void *state, void *server, struct services *services) {
    struct loop *loop = services->loop;
    *(struct log_batch *)state =
        (struct log_batch){.loop = loop,
                           .writer = server,
                           .lines = buffer_growing(NULL, 0, loop->memory, LARGEST_BATCH),
                           .timer.expire = submit_when_due};
}

void log_batch_close(void *state) {
    struct log_batch *batch = state;
    submit(batch);
    timer_cancel(&batch->loop->timers, &batch->timer);
    buffer_release(&batch->lines);
}

static bool can_be_saved(const struct template_part *part) {
    return part->kind != PART_VARIABLE || (part->slot && part->slot->defined) ||
           !(part->variable->flags & VARIABLE_IS_LATE);
}

static void save_value(struct text value, struct buffer *out) {
    uint32_t length = (uint32_t)value.length;
    buffer_append(out, (struct text){(const char *)&length, sizeof length});
    buffer_append(out, value);
}

static struct text take_saved(struct text *saved) {
    uint32_t length;
    memcpy(&length, saved->data, sizeof length);
    struct text value = text_head(text_skip(*saved, sizeof length), length);
    *saved = text_skip(*saved, sizeof length + length);
    return value;
}

/* `saved` is NULL, or has the values that a tunnel saved before its real exchange ended. */
static void write_line(struct exchange *exchange, const struct log_format *format,
                       struct text *saved, struct buffer *out) {
    VECTOR_FOR_EACH (const struct template_part, part, &format->line->parts) {
        struct value value;
        if (part->kind == PART_LITERAL)
            buffer_append(out, part->text);
        else if (saved && can_be_saved(part))
            escape_write(take_saved(saved), format->escape, out);
        else if (variable_value(exchange, part, &value))
            escape_write(value.text, format->escape, out);
        else
            out->failed = true;
    }
    buffer_append_byte(out, '\n');
}

/* Writes the start of an entry for named_files_add(). */
static void write_destination(struct exchange *exchange, const struct template *name,
                              struct buffer *out) {
    struct text path = exchange_expand_file_name(exchange, name);
    const struct file_settings *files = exchange->scope->files;
    bool checks_root = files && files->root && !files->root->is_in_memory &&
                       !files->root->replaces_path &&
                       !template_literal(files->root->directory).data;
    struct text root = checks_root ? exchange_document_root(exchange) : TEXT("");
    if (!path.data)
        exchange_log(exchange, EDGE_LOG_ERROR,
                     "the access log \"%.*s\" would be outside its folder",
                     TEXT_ARGUMENTS(name->source));
    if (!path.data || !root.data || text_contains(root, '\0')) {
        out->failed = true;
        return;
    }
    buffer_append(out, path);
    buffer_append_byte(out, '\0');
    buffer_append(out, root);
    buffer_append_byte(out, '\0');
}

static void add_line(struct exchange *exchange, const struct access_log *log, struct text *saved) {
    struct log_batch *batch = exchange->session.services->modules[MODULE_LOGS];
    struct buffer *lines = &batch->lines;
    if (batch->lease != exchange->session.lease) {
        submit(batch);
        batch->lease = exchange->session.lease;
        block_retain(&batch->lease->block);
        timer_set(&batch->loop->timers, &batch->timer,
                  loop_after_ms(batch->loop, LONGEST_DELAY_MS));
    }
    struct line_header header = {log->path ? NULL : log->target->file, 0};
    size_t start = lines->length;
    buffer_append(lines, (struct text){(const char *)&header, sizeof header});
    if (log->path)
        write_destination(exchange, log->path, lines);
    write_line(exchange, log->format, saved, lines);
    if (lines->failed) {
        lines->failed = false;
        lines->length = start;
        log_writer_count_drop(batch->writer, header.file);
        return;
    }
    header.length = lines->length - start - sizeof header;
    memcpy(lines->data + start, &header, sizeof header);
    if (lines->length >= BATCH_BYTES)
        submit(batch);
}

/* A request can't escape the log by making the condition fail. */
static bool is_wanted(struct exchange *exchange, const struct access_log *log) {
    if (!log->condition)
        return true;
    struct text verdict = template_expand(exchange, log->condition, CONTEXT_PLAIN);
    return !verdict.data || text_is_true(verdict);
}

enum step access_log_write(struct exchange *exchange, const void *data) {
    const struct access_logs *logs = data;
    /* The module has state for a request only once a tunnel's watcher has taken its lines over. */
    if (exchange_state(exchange, MODULE_LOGS))
        return STEP_NEXT;
    VECTOR_FOR_EACH (const struct access_log, log, logs)
        if (is_wanted(exchange, log))
            add_line(exchange, log, NULL);
    return STEP_NEXT;
}

static void save_line(struct exchange *exchange, const struct access_log *log, struct buffer *out) {
    struct text verdict =
        log->condition ? template_expand(exchange, log->condition, CONTEXT_PLAIN) : TEXT("1");
    bool wanted = text_is_true(verdict);
    out->failed = out->failed || !verdict.data || log->path;
    save_value(wanted ? TEXT("1") : TEXT(""), out);
    for (size_t i = 0; wanted && i < log->format->line->parts.count; i++) {
        const struct template_part *part = &log->format->line->parts.items[i];
        struct value value;
        if (part->kind == PART_LITERAL || !can_be_saved(part))
            continue;
        if (variable_value(exchange, part, &value))
            save_value(value.text, out);
        else
            out->failed = true;
    }
}

/* All that a tunnel keeps of its exchange for the log. It is small, since tunnels are many. */
struct saved_log {
    struct tunnel_watcher watcher;
    struct lease *lease;
    const struct binding *binding;
    const struct access_logs *logs;
    uint64_t began_at;
    uint64_t attempt_began_at; /* NEVER if no attempt was recorded. */
    uint64_t head_bytes_sent;
    size_t length;
    char values[]; /* Each log's condition, and the variables that can no longer change. */
};

static void write_saved(struct tunnel_watcher *watcher, struct services *services,
                        uint64_t bytes_sent, bool is_clean) {
    struct saved_log *saved = CONTAINER_OF(watcher, struct saved_log, watcher);
    struct session session = {
        .services = services, .lease = saved->lease, .binding = saved->binding};
    struct attempt attempt = {.began_at = saved->attempt_began_at, .ended_at = NEVER};
    struct exchange restored;
    exchange_begin(&restored, &session, NULL, NULL, 0);
    restored.outcome = (struct outcome){
        .began_at = saved->began_at,
        .head_bytes_sent = saved->head_bytes_sent,
        .attempts = {.items = &attempt, .count = attempt.began_at != NEVER},
    };
    outcome_end_tunnel(&restored.outcome, bytes_sent, is_clean);
    struct text values = {saved->values, saved->length};
    VECTOR_FOR_EACH (const struct access_log, log, saved->logs)
        if (take_saved(&values).length)
            add_line(&restored, log, &values);
    exchange_end(&restored);
    block_release(&saved->lease->block);
    memory_free(services->loop->memory, saved);
}

/* Fails if a map or a condition turns out to depend on how the tunnel ends, or a path varies. */
static bool save_lines(struct exchange *exchange, const struct access_logs *logs,
                       struct buffer *out) {
    buffer_clear(out);
    exchange->outcome.is_provisional = true;
    VECTOR_FOR_EACH (const struct access_log, log, logs)
        save_line(exchange, log, out);
    exchange->outcome.is_provisional = false;
    return !out->failed;
}

bool access_log_watch_tunnel(struct exchange *exchange, struct tunnel_watcher **watchers) {
    const struct access_logs *logs = exchange_module_settings(exchange, MODULE_LOGS);
    const struct outcome *outcome = &exchange->outcome;
    struct loop *loop = exchange_loop(exchange);
    if (!logs->count)
        return true;
    if (outcome->attempts.count > 1 || !save_lines(exchange, logs, &loop->scratch))
        return false;
    struct saved_log *saved = memory_alloc(loop->memory, sizeof *saved + loop->scratch.length);
    if (!saved || !exchange_new_state(exchange, MODULE_LOGS, 0, NULL)) {
        memory_free(loop->memory, saved);
        return false;
    }
    *saved = (struct saved_log){
        .watcher = {write_saved, *watchers},
        .lease = exchange->session.lease,
        .binding = exchange->session.binding,
        .logs = logs,
        .began_at = outcome->began_at,
        .attempt_began_at = outcome->attempts.count ? outcome->attempts.items->began_at : NEVER,
        .head_bytes_sent = outcome->head_bytes_sent,
        .length = loop->scratch.length,
    };
    memcpy(saved->values, loop->scratch.data, saved->length);
    block_retain(&saved->lease->block);
    *watchers = &saved->watcher;
    return true;
}
