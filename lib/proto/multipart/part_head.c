/* A part's headers: its name, its file's name and its type. */
#include "proto/multipart/multipart.h"

#include "http/field.h"

static bool ends_parameter(struct text rest) {
    rest = text_trim(rest);
    return !rest.length || rest.data[0] == ';';
}

/*
 * Browsers send a backslash as it is, and some libraries use it to escape a quote. So an escaped
 * quote ends the value only if it is the last thing on the line.
 */
static size_t find_closing_quote(struct text quoted) {
    for (size_t i = 1; i < quoted.length; i++) {
        if (quoted.data[i] == '"')
            return i;
        bool escapes = quoted.data[i] == '\\' && i + 1 < quoted.length;
        i += escapes && !(quoted.data[i + 1] == '"' && !text_trim(text_skip(quoted, i + 2)).length);
    }
    return quoted.length;
}

bool multipart_take_parameter(struct text *rest, struct text *name, struct text *value) {
    struct text left = text_trim(text_skip(text_trim(*rest), 1));
    if (!left.length && ends_parameter(*rest))
        *rest = left;
    size_t equals = text_find(left, '=');
    *name = text_trim(text_head(left, equals));
    if (equals == left.length || !field_name_is_valid(*name))
        return false;
    left = text_trim(text_skip(left, equals + 1));
    bool is_quoted = text_starts_with(left, TEXT("\""));
    size_t end = is_quoted ? find_closing_quote(left) : text_find(left, ';');
    *value = is_quoted ? text_skip(text_head(left, end), 1) : text_trim(text_head(left, end));
    if (is_quoted && (end == left.length || !ends_parameter(text_skip(left, end + 1))))
        return false;
    *rest = text_skip(left, end + is_quoted);
    return true;
}

struct found {
    struct text name, filename, type;
    bool is_file;
};

/* Two values for one thing could be read in two ways. */
static bool set_once(struct text *field, struct text value) {
    bool is_first = !field->data;
    *field = value;
    return is_first;
}

static bool read_disposition(struct text line, struct found *found) {
    struct text rest = text_skip(line, text_find(line, ';'));
    if (found->name.data ||
        !text_equal_caseless(text_trim(text_head(line, line.length - rest.length)),
                             TEXT("form-data")))
        return false;
    for (struct text name, value; multipart_take_parameter(&rest, &name, &value);) {
        found->is_file |= text_starts_with_caseless(name, TEXT("filename"));
        if ((text_equal_caseless(name, TEXT("name")) && !set_once(&found->name, value)) ||
            (text_equal_caseless(name, TEXT("filename")) && !set_once(&found->filename, value)))
            return false;
    }
    return found->name.data && !rest.length;
}

static const char *read_line(struct text line, struct found *found) {
    static const char *const plain_encodings[] = {"binary", "8bit", "7bit", NULL};
    bool has_colon = text_contains(line, ':');
    struct text name = text_split(&line, ':');
    struct text value = text_trim(line);
    if (!has_colon || !field_name_is_valid(name) || !field_value_is_valid(value))
        return "a part has a malformed header";
    if (text_equal_caseless(name, TEXT("Content-Disposition")) && !read_disposition(value, found))
        return "a part's Content-Disposition is malformed or repeated";
    if (text_equal_caseless(name, TEXT("Content-Type")) && !set_once(&found->type, value))
        return "a part has two types";
    if (text_equal_caseless(name, TEXT("Content-Transfer-Encoding")) &&
        !field_name_is_among(value, plain_encodings))
        return "a part has a transfer encoding";
    return NULL;
}

/* The value is inside `lines`, and the byte after it is no longer needed. */
static char *unescape(char *lines, struct text value) {
    char *start = lines + (value.data - lines);
    char *end = start;
    for (size_t i = 0; i < value.length; i++) {
        i += start[i] == '\\' && i + 1 < value.length &&
             (start[i + 1] == '"' || start[i + 1] == '\\');
        *end++ = (char)(start[i] == '\t' ? ' ' : start[i]);
    }
    *end = '\0';
    return start;
}

/* A host that joins the name to a folder must stay in that folder, on Windows too. */
static const char *without_folders(const char *filename) {
    for (const char *separator; (separator = strpbrk(filename, "/\\"));)
        filename = separator + 1;
    return filename[strspn(filename, ". ")] ? filename : "";
}

const char *part_head_parse(char *lines, size_t length, struct part_head *head) {
    struct found found = {0};
    for (struct text rest = {lines, length}; rest.length;) {
        struct text line = text_split(&rest, '\n');
        const char *fault = text_ends_with(line, TEXT("\r"))
                                ? read_line(text_head(line, line.length - 1), &found)
                                : "a part's header ends in a bare line feed";
        if (fault)
            return fault;
    }
    if (!found.name.data)
        return "a part has no name";
    head->name = unescape(lines, found.name);
    head->filename = found.filename.data ? without_folders(unescape(lines, found.filename))
                     : found.is_file     ? ""
                                         : NULL;
    head->type = found.type.length ? unescape(lines, found.type) : "text/plain";
    return NULL;
}
