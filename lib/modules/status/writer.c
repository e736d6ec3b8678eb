/* Laying out a status's values, in either form. */
#include "modules/status/writer.h"

#include "base/escape.h"

#include <edge/observe.h>
#include <inttypes.h>

/* A hundred thousand sites with a certificate each fit in this. */
#define LARGEST_STATUS (15 * MIB)

struct status_writer status_writer_of(const struct memory *memory, bool as_tables) {
    return (struct status_writer){.out = buffer_growing(NULL, 0, memory, LARGEST_STATUS),
                                  .cells = buffer_growing(NULL, 0, memory, LARGEST_STATUS),
                                  .as_tables = as_tables};
}

struct buffer status_writer_end(struct status_writer *writer) {
    buffer_append(&writer->out, writer->as_tables ? TEXT("") : TEXT("}\n"));
    writer->out.failed = writer->out.failed || writer->cells.failed;
    buffer_release(&writer->cells);
    return writer->out;
}

void status_add_name(struct status_writer *writer, const char *name) {
    if (writer->as_tables)
        buffer_format(&writer->out, "%-20s", name);
    else
        buffer_format(&writer->out, "%s\"%s\":", writer->out.length ? "," : "{", name);
}

static void add_to_table(struct status_writer *writer, struct text text) {
    struct buffer *out = writer->columns ? &writer->cells : &writer->out;
    size_t start = out->length;
    escape_write(text, EDGE_ESCAPE_DEFAULT, out);
    if (writer->columns) {
        size_t *width = &writer->widths[writer->cell_count++ % writer->column_count];
        *width = MAX(*width, out->length - start);
    }
    buffer_append_byte(out, writer->columns ? '\0' : '\n');
}

static void add_to_json(struct status_writer *writer, struct text text, struct text quote) {
    if (writer->columns) {
        size_t column = writer->cell_count % writer->column_count;
        buffer_format(&writer->out, "%s\"%s\":",
                      column               ? ","
                      : writer->cell_count ? "},{"
                                           : "{",
                      writer->columns[column]);
        writer->cell_count++;
    }
    buffer_append(&writer->out, quote);
    escape_write(text, EDGE_ESCAPE_JSON, &writer->out);
    buffer_append(&writer->out, quote);
}

static void add_value(struct status_writer *writer, struct text text, struct text quote) {
    if (writer->as_tables)
        add_to_table(writer, text);
    else
        add_to_json(writer, text, quote);
}

void status_add_text(struct status_writer *writer, struct text text) {
    add_value(writer, text, TEXT("\""));
}

void status_add_number(struct status_writer *writer, int64_t number) {
    char storage[sizeof "-9223372036854775808"];
    struct buffer digits = buffer_over(storage, sizeof storage);
    buffer_format(&digits, "%" PRId64, number);
    add_value(writer, buffer_text(&digits), TEXT(""));
}

void status_begin_list(struct status_writer *writer, const char *name, const char *const *columns) {
    writer->name = name;
    writer->columns = columns;
    writer->column_count = writer->cell_count = 0;
    for (; columns[writer->column_count]; writer->column_count++)
        writer->widths[writer->column_count] = 0;
    if (!writer->as_tables) {
        status_add_name(writer, name);
        buffer_append_byte(&writer->out, '[');
    }
    for (size_t i = 0; writer->as_tables && i < writer->column_count; i++)
        add_to_table(writer, text_of(columns[i]));
}

static void write_table(struct status_writer *writer) {
    struct text rest = buffer_text(&writer->cells);
    buffer_format(&writer->out, "\n%s\n", writer->name);
    for (size_t i = 0; i < writer->cell_count && !writer->cells.failed; i++) {
        struct text cell = text_split(&rest, '\0');
        size_t column = i % writer->column_count;
        bool is_last = column + 1 == writer->column_count;
        buffer_format(&writer->out, "  %-*.*s%s", is_last ? 0 : (int)writer->widths[column],
                      TEXT_ARGUMENTS(cell), is_last ? "\n" : "");
    }
}

void status_end_list(struct status_writer *writer) {
    if (!writer->as_tables)
        buffer_append(&writer->out, writer->cell_count ? TEXT("}]") : TEXT("]"));
    else if (writer->cell_count > writer->column_count)
        write_table(writer);
    writer->out.failed = writer->out.failed || writer->cells.failed;
    buffer_clear(&writer->cells);
    writer->columns = NULL;
}
