/* Noting purges, and comparing responses with them. */
#include "modules/cache/store/purge_log.h"

#include "base/cursor.h"

/* All the purges of one text. A stamp of zero stands for none. */
struct noted_purge {
    struct link link;
    uint64_t hard, soft;
    enum purge_kind kind;
    struct text text;
    char storage[];
};

static struct noted_purge *noted_at(const struct link *link) {
    return CONTAINER_OF(link, struct noted_purge, link);
}

static uint64_t stamp_of(const struct noted_purge *noted) {
    return MAX(noted->hard, noted->soft);
}

void purge_log_init(struct purge_log *log, const struct memory *memory, uint64_t secret) {
    *log = (struct purge_log){.memory = memory};
    for (size_t i = 0; i < PURGE_KINDS; i++)
        table_init(&log->by_text[i], memory, secret | 1);
    list_init(&log->exact);
    list_init(&log->prefixes);
}

static void forget_in(struct purge_log *log, struct link *list, uint64_t stamp) {
    LIST_FOR_EACH_SAFE (link, list) {
        struct noted_purge *noted = noted_at(link);
        if (stamp_of(noted) > stamp)
            return;
        link_remove(link);
        table_remove(&log->by_text[noted->kind], noted->text);
        log->bytes -= sizeof *noted + noted->text.length;
        memory_free(log->memory, noted);
    }
}

static void forget(struct purge_log *log, uint64_t stamp) {
    forget_in(log, &log->exact, stamp);
    forget_in(log, &log->prefixes, stamp);
}

void purge_log_release(struct purge_log *log) {
    forget(log, UINT64_MAX);
    for (size_t i = 0; i < PURGE_KINDS; i++)
        table_release(&log->by_text[i]);
}

static uint64_t oldest_in(const struct link *list) {
    return list_is_empty(list) ? UINT64_MAX : stamp_of(noted_at(list->next));
}

static struct noted_purge *note(struct purge_log *log, enum purge_kind kind, struct text text) {
    struct noted_purge *noted = table_find(&log->by_text[kind], text);
    if (noted)
        return noted;
    noted = memory_zalloc(log->memory, sizeof *noted + text.length);
    if (!noted)
        return NULL;
    noted->kind = kind;
    noted->text = (struct text){noted->storage, text.length};
    if (text.length)
        memcpy(noted->storage, text.data, text.length);
    if (!table_put(&log->by_text[kind], noted->text, noted)) {
        memory_free(log->memory, noted);
        return NULL;
    }
    log->bytes += sizeof *noted + text.length;
    return noted;
}

void purge_log_add(struct purge_log *log, const struct purge *purge, uint64_t stamp) {
    struct noted_purge *noted = note(log, purge->kind, purge->text);
    log->latest = MAX(log->latest, stamp);
    if (!noted) {
        log->lost = MAX(log->lost, stamp);
        return;
    }
    *(purge->is_soft ? &noted->soft : &noted->hard) = stamp;
    link_remove(&noted->link);
    list_append(purge->kind >= PURGE_KEY_PREFIX ? &log->prefixes : &log->exact, &noted->link);
    while (log->bytes > PURGE_LOG_BYTES) {
        uint64_t oldest = MIN(oldest_in(&log->exact), oldest_in(&log->prefixes));
        log->lost = MAX(log->lost, oldest);
        forget(log, oldest);
    }
}

static enum purge_effect with_purge(enum purge_effect effect, const struct noted_purge *noted,
                                    uint64_t checked) {
    if (!noted || stamp_of(noted) <= checked)
        return effect;
    return noted->hard > checked || effect == PURGE_REMOVES ? PURGE_REMOVES : PURGE_EXPIRES;
}

enum purge_effect purge_log_judge(const struct purge_log *log, const struct record *record,
                                  uint64_t checked) {
    if (checked < log->lost)
        return PURGE_REMOVES;
    enum purge_effect effect = PURGE_MISSES;
    if (checked >= log->latest)
        return effect;
    effect = with_purge(effect, table_find(&log->by_text[PURGE_KEY], record->key), checked);
    effect = with_purge(effect, table_find(&log->by_text[PURGE_URL], record->url), checked);
    for (struct text tags = record->tags; tags.length;)
        effect = with_purge(effect, table_find(&log->by_text[PURGE_TAG], text_split(&tags, ' ')),
                            checked);
    for (const struct link *link = log->prefixes.previous;
         link != &log->prefixes && stamp_of(noted_at(link)) > checked; link = link->previous) {
        const struct noted_purge *noted = noted_at(link);
        if (text_starts_with(noted->kind == PURGE_KEY_PREFIX ? record->key : record->url,
                             noted->text))
            effect = with_purge(effect, noted, checked);
    }
    return effect;
}

void purge_log_retire(struct purge_log *log, uint64_t swept) {
    log->swept = MAX(log->swept, swept);
    forget(log, swept);
}

static void write_purge(const struct noted_purge *noted, bool is_soft, struct buffer *out) {
    uint64_t stamp = is_soft ? noted->soft : noted->hard;
    if (!stamp)
        return;
    buffer_append_integer(out, sizeof stamp, stamp);
    buffer_append_integer(out, 1, noted->kind);
    buffer_append_integer(out, 1, is_soft);
    buffer_append_integer(out, sizeof(uint32_t), noted->text.length);
    buffer_append(out, noted->text);
}

static void write_list(const struct link *list, struct buffer *out) {
    LIST_FOR_EACH (link, list) {
        write_purge(noted_at(link), false, out);
        write_purge(noted_at(link), true, out);
    }
}

void purge_log_write(const struct purge_log *log, struct buffer *out) {
    buffer_append_integer(out, sizeof log->swept, log->swept);
    buffer_append_integer(out, sizeof log->lost, log->lost);
    write_list(&log->exact, out);
    write_list(&log->prefixes, out);
}

bool purge_log_read(struct purge_log *log, struct text bytes) {
    struct cursor cursor = cursor_of(bytes);
    if (!cursor_integer(&cursor, sizeof log->swept, &log->swept) ||
        !cursor_integer(&cursor, sizeof log->lost, &log->lost))
        return false;
    log->latest = MAX(log->swept, log->lost);
    while (!cursor_at_end(&cursor)) {
        uint64_t stamp, kind, is_soft;
        struct text text;
        if (!cursor_integer(&cursor, sizeof stamp, &stamp) || !cursor_integer(&cursor, 1, &kind) ||
            !cursor_integer(&cursor, 1, &is_soft) ||
            !cursor_vector(&cursor, sizeof(uint32_t), &text) || kind >= PURGE_KINDS)
            return false;
        purge_log_add(log, &(struct purge){(enum purge_kind)kind, text, is_soft != 0}, stamp);
    }
    return true;
}
