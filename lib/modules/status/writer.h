/* Writing a status as one JSON object, or as tables with aligned columns. */
#pragma once

#include "base/buffer.h"

enum {
    MOST_STATUS_COLUMNS = 8
};

struct status_writer {
    struct buffer out;
    bool as_tables;

    /* The list that is being written. */
    const char *name;
    const char *const *columns;
    size_t column_count;
    size_t cell_count;
    struct buffer cells; /* For a table: each cell so far, and a NUL behind it. */
    size_t widths[MOST_STATUS_COLUMNS];
};

struct status_writer status_writer_of(const struct memory *memory, bool as_tables);
/* Returns what has been written. */
struct buffer status_writer_end(struct status_writer *writer);

/* A value that stands in no list is its name, and then status_add_text() or status_add_number(). */
void status_add_name(struct status_writer *writer, const char *name);

/* `columns` ends with NULL. Cells are then added row by row. */
void status_begin_list(struct status_writer *writer, const char *name, const char *const *columns);
void status_add_text(struct status_writer *writer, struct text text);
void status_add_number(struct status_writer *writer, int64_t number);
/* A table with no row is left out. */
void status_end_list(struct status_writer *writer);
