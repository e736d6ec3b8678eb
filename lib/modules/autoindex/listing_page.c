/* Writing a listing as HTML, JSON or XML, in nginx's layout, which scripts and mirrors parse. */
#include "modules/autoindex/autoindex.h"

#include "base/escape.h"
#include "exchange/respond.h"
#include "http/uri.h"
#include "io/system.h"

#include <inttypes.h>

#define PIECE_BYTES (16 * KIB)
/* A piece may overshoot by one entry, or by a title that is a whole escaped path. */
#define LARGEST_PIECE (128 * KIB)
enum {
    NAME_COLUMNS = 50,
    LONGEST_CALLBACK = 128
};

struct listing_page {
    struct body body;
    const struct listing_format *format;
    const edge_listing_options *options;
    struct entries entries;
    size_t next;
    struct text path;
    struct text callback;   /* Empty unless the format is JSONP. */
    bool counts_characters; /* Names are lined up as UTF-8, not byte by byte. */
    struct buffer text;
    struct slice unsent;
    bool has_begun;
};

struct listing_format {
    struct text type;
    void (*begin)(const struct listing_page *page, struct buffer *out);
    void (*write)(const struct listing_page *page, const struct directory_entry *entry,
                  struct buffer *out);
    void (*end)(const struct listing_page *page, struct buffer *out);
};

static void begin_html(const struct listing_page *page, struct buffer *out) {
    buffer_append(out, TEXT("<html>\r\n<head><title>Index of "));
    escape_markup(page->path, out);
    buffer_append(out, TEXT("</title></head>\r\n<body>\r\n<h1>Index of "));
    escape_markup(page->path, out);
    buffer_append(out, TEXT("</h1><hr><pre><a href=\"../\">../</a>\r\n"));
}

/* A colon is encoded too, so that no name can be read as a scheme such as "javascript:". */
static void write_link(struct text name, struct buffer *out) {
    for (size_t i = 0; i < name.length; i++)
        if (ascii_is_alphanumeric(name.data[i]) || text_contains(TEXT("-._~"), name.data[i]))
            buffer_append_byte(out, name.data[i]);
        else
            buffer_format(out, "%%%02X", (unsigned char)name.data[i]);
}

/* The start of a name that fills at most `most` columns, and how many it does fill. */
static struct text fit(struct text name, bool as_utf8, int most, int *columns) {
    size_t length = 0;
    for (*columns = 0; length < name.length; length++) {
        bool continues = as_utf8 && (name.data[length] & 0xc0) == 0x80;
        if (!continues && *columns == most)
            break;
        *columns += !continues;
    }
    return text_head(name, length);
}

static void write_label(const struct listing_page *page, struct text name, bool is_directory,
                        struct buffer *out) {
    bool as_utf8 = page->counts_characters && utf8_is_valid(name);
    int columns;
    if (fit(name, as_utf8, NAME_COLUMNS, &columns).length < name.length) {
        escape_markup(fit(name, as_utf8, NAME_COLUMNS - 3, &columns), out);
        buffer_append(out, TEXT("..&gt;</a>"));
        return;
    }
    bool has_slash = is_directory && columns < NAME_COLUMNS;
    escape_markup(name, out);
    buffer_format(out, "%s</a>%*s", has_slash ? "/" : "", NAME_COLUMNS - columns - has_slash, "");
}

static void write_size(const struct listing_page *page, const struct directory_entry *entry,
                       struct buffer *out) {
    int width = page->options->exact_sizes == EDGE_ON ? 19 : 7;
    uint64_t size = entry->size;
    if (entry->kind == ENTRY_DIRECTORY) {
        buffer_format(out, "%*s", width, "-");
    } else if (page->options->exact_sizes == EDGE_ON || size < 10000) {
        buffer_format(out, "%*" PRIu64, width, size);
    } else {
        int power = size >> 30 ? 3 : size >> 20 ? 2 : 1;
        uint64_t unit = UINT64_C(1) << 10 * power;
        buffer_format(out, "%6" PRIu64 "%c", (size + unit / 2) / unit, "KMG"[power - 1]);
    }
}

static void write_html(const struct listing_page *page, const struct directory_entry *entry,
                       struct buffer *out) {
    bool is_directory = entry->kind == ENTRY_DIRECTORY;
    buffer_append(out, TEXT("<a href=\""));
    write_link(text_of(entry->name), out);
    buffer_append(out, is_directory ? TEXT("/\">") : TEXT("\">"));
    write_label(page, text_of(entry->name), is_directory, out);
    int zone = page->options->local_times == EDGE_ON ? system_zone_minutes(entry->modified) : 0;
    struct civil_time time = civil_time_of(entry->modified + (int64_t)zone * 60);
    buffer_format(out, " %02d-%.*s-%d %02d:%02d ", time.day, TEXT_ARGUMENTS(month_name(time.month)),
                  time.year, time.hour, time.minute);
    write_size(page, entry, out);
    buffer_append(out, TEXT("\r\n"));
}

static void end_html(const struct listing_page *page, struct buffer *out) {
    (void)page;
    buffer_append(out, TEXT("</pre><hr></body>\r\n</html>\r\n"));
}

static const char *const kind_names[] = {
    [ENTRY_DIRECTORY] = "directory", [ENTRY_FILE] = "file", [ENTRY_OTHER] = "other"};

/* The comment keeps the callback's name from being the first bytes, which some plugins sniff. */
static void begin_json(const struct listing_page *page, struct buffer *out) {
    if (page->callback.length)
        buffer_format(out, "/* callback */\r\n%.*s(", TEXT_ARGUMENTS(page->callback));
    buffer_append_byte(out, '[');
}

static void write_json(const struct listing_page *page, const struct directory_entry *entry,
                       struct buffer *out) {
    buffer_format(out, "%s\r\n{ \"name\":\"", entry == page->entries.items ? "" : ",");
    escape_write(text_of(entry->name), EDGE_ESCAPE_JSON, out);
    buffer_format(out, "\", \"type\":\"%s\", \"mtime\":\"", kind_names[entry->kind]);
    http_date_write(entry->modified, out);
    buffer_append_byte(out, '"');
    if (entry->kind == ENTRY_FILE)
        buffer_format(out, ", \"size\":%" PRIu64, entry->size);
    buffer_append(out, TEXT(" }"));
}

static void end_json(const struct listing_page *page, struct buffer *out) {
    buffer_append(out, page->callback.length ? TEXT("\r\n]);") : TEXT("\r\n]"));
}

static void begin_xml(const struct listing_page *page, struct buffer *out) {
    (void)page;
    buffer_append(out, TEXT("<?xml version=\"1.0\"?>\r\n<list>\r\n"));
}

/* XML can't hold control bytes or broken UTF-8 in any form, and one would spoil the whole list. */
static void write_xml_text(struct text name, struct buffer *out) {
    bool is_utf8 = utf8_is_valid(name);
    for (size_t i = 0; i < name.length; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        bool is_allowed = byte >= ' ' && (byte < 0x80 || is_utf8);
        escape_markup(is_allowed ? (struct text){&name.data[i], 1} : TEXT("\xef\xbf\xbd"), out);
    }
}

static void write_xml(const struct listing_page *page, const struct directory_entry *entry,
                      struct buffer *out) {
    (void)page;
    struct civil_time time = civil_time_of(entry->modified);
    buffer_format(out, "<%s mtime=\"%d-%02d-%02dT%02d:%02d:%02dZ\"", kind_names[entry->kind],
                  time.year, time.month, time.day, time.hour, time.minute, time.second);
    if (entry->kind == ENTRY_FILE)
        buffer_format(out, " size=\"%" PRIu64 "\"", entry->size);
    buffer_append_byte(out, '>');
    write_xml_text(text_of(entry->name), out);
    buffer_format(out, "</%s>\r\n", kind_names[entry->kind]);
}

static void end_xml(const struct listing_page *page, struct buffer *out) {
    (void)page;
    buffer_append(out, TEXT("</list>\r\n"));
}

static const struct listing_format formats[] = {
    [EDGE_LISTING_HTML] = {TEXT_INIT("text/html"), begin_html, write_html, end_html},
    [EDGE_LISTING_JSON] = {TEXT_INIT("application/json"), begin_json, write_json, end_json},
    [EDGE_LISTING_JSONP] = {TEXT_INIT("application/javascript"), begin_json, write_json, end_json},
    [EDGE_LISTING_XML] = {TEXT_INIT("text/xml; charset=utf-8"), begin_xml, write_xml, end_xml},
};

static bool is_written(const struct listing_page *page) {
    return page->has_begun && page->next == page->entries.count;
}

static bool write_piece(struct listing_page *page) {
    struct buffer *text = &page->text;
    buffer_clear(text);
    if (!page->has_begun)
        page->format->begin(page, text);
    page->has_begun = true;
    while (!is_written(page) && text->length < PIECE_BYTES && !text->failed)
        page->format->write(page, &page->entries.items[page->next++], text);
    if (is_written(page))
        page->format->end(page, text);
    slice_release(&page->unsent);
    return !text->failed && slice_copy(&page->unsent, text->memory, buffer_text(text));
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct listing_page *page = CONTAINER_OF(body, struct listing_page, body);
    if (!page->unsent.length && !write_piece(page))
        return BODY_FAILED;
    *slice = slice_cut(&page->unsent, demand.limit);
    return is_written(page) && !page->unsent.length ? BODY_LAST : BODY_MORE;
}

static void release(void *object) {
    struct listing_page *page = object;
    buffer_release(&page->text);
    slice_release(&page->unsent);
}

static bool is_function_name(struct text name) {
    for (size_t i = 0; i < name.length; i++)
        if (!ascii_is_alphanumeric(name.data[i]) && name.data[i] != '_' && name.data[i] != '.')
            return false;
    return name.length <= LONGEST_CALLBACK;
}

enum step respond_with_listing(struct exchange *exchange, const edge_listing_options *options,
                               struct entries entries) {
    bool is_jsonp = options->format == EDGE_LISTING_JSONP;
    struct text callback =
        is_jsonp ? uri_find_pair(exchange->query, '&', TEXT("callback")) : TEXT_NONE;
    if (!is_function_name(callback))
        return respond_error(exchange, 400);
    struct listing_page *page = arena_alloc(&exchange->arena, sizeof *page);
    if (!page)
        return respond_error(exchange, 500);
    struct text charset = text_of(exchange_settings(exchange)->responses->charset);
    *page = (struct listing_page){
        .body.pull = pull,
        .format = &formats[is_jsonp && !callback.length ? EDGE_LISTING_JSON : options->format],
        .options = options,
        .entries = entries,
        .path = exchange->path.text,
        .callback = callback,
        .counts_characters = text_equal_caseless(charset, TEXT("utf-8")),
        .text = buffer_growing(NULL, 0, exchange->arena.memory, LARGEST_PIECE),
    };
    if (!arena_on_release(&exchange->arena, release, page) ||
        !respond_field(exchange, FIELD_CONTENT_TYPE, TEXT("Content-Type"), page->format->type))
        return respond_error(exchange, 500);
    exchange->response.status = 200;
    exchange->response.body_length = LENGTH_UNKNOWN;
    exchange->response_body = &page->body;
    return STEP_RESPOND;
}
