/* How Windows reads a path, and turning UTF-8 paths into its own. */
#include "io/windows/files.h"

#include "io/path.h"

#include <wchar.h>

static bool is_separator(char byte) {
    return byte == '/' || byte == '\\';
}

/* "C:name" counts too: it can't be put after a folder. */
bool path_is_absolute(struct text path) {
    return (path.length && is_separator(path.data[0])) ||
           (path.length > 1 && ascii_is_letter(path.data[0]) && path.data[1] == ':');
}

struct text path_folder(struct text path) {
    while (path.length && !is_separator(path.data[path.length - 1]))
        path.length--;
    return path;
}

/* Such a name is a device in every folder, and with any extension. */
static bool is_device_name(struct text name) {
    static const char *const plain[] = {"CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"};
    struct text stem = text_split(&name, '.');
    while (text_ends_with(stem, TEXT(" ")))
        stem.length--;
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (text_equal_caseless(stem, text_of(plain[i])))
            return true;
    struct text number = text_skip(stem, 3);
    bool is_superscript = text_equal(number, TEXT("\xC2\xB9")) ||
                          text_equal(number, TEXT("\xC2\xB2")) ||
                          text_equal(number, TEXT("\xC2\xB3"));
    return (text_starts_with_caseless(stem, TEXT("COM")) ||
            text_starts_with_caseless(stem, TEXT("LPT"))) &&
           (is_superscript || (number.length == 1 && ascii_is_digit(number.data[0])));
}

static bool name_strays(struct text name) {
    if (text_equal(name, TEXT(".")))
        return false;
    /* These are separators, drives and streams, wildcards, and bytes that no name has. */
    for (size_t i = 0; i < name.length; i++)
        if ((unsigned char)name.data[i] < ' ' || strchr("\\:*?<>\"|", name.data[i]))
            return true;
    /* Windows drops dots and blanks from the end of a name. This also covers "..". */
    return text_ends_with(name, TEXT(".")) || text_ends_with(name, TEXT(" ")) ||
           is_device_name(name);
}

size_t win32_drive_length(struct text path) {
    if (path.length > 2 && ascii_is_letter(path.data[0]) && path.data[1] == ':')
        return is_separator(path.data[2]) ? 3 : 0;
    return path.length && is_separator(path.data[0]);
}

bool path_strays(struct text path, size_t fixed) {
    /* Two separators start the name of another machine, which would be sent our credentials. */
    if (fixed < 2 && path.length > 1 && is_separator(path.data[0]) && is_separator(path.data[1]))
        return true;
    struct text names = text_skip(path, MAX(fixed, win32_drive_length(path)));
    for (struct text rest = names; rest.length;)
        if (name_strays(text_split(&rest, '/')))
            return true;
    return !utf8_is_valid(names);
}

int win32_append_utf8(struct buffer *out, const wchar_t *wide, int length) {
    length = length < 0 ? (int)wcslen(wide) : length;
    if (length == 0)
        return 0;
    int size =
        WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, length, NULL, 0, NULL, NULL);
    if (size <= 0)
        return -EILSEQ;
    char *room = buffer_reserve(out, (size_t)size);
    if (!room)
        return -ENAMETOOLONG;
    out->length += (size_t)WideCharToMultiByte(CP_UTF8, 0, wide, length, room, size, NULL, NULL);
    return 0;
}

static bool starts_with(const wchar_t *text, const wchar_t *prefix) {
    return wcsncmp(text, prefix, wcslen(prefix)) == 0;
}

static void replace_start(struct wide_path *wide, size_t count, const wchar_t *start) {
    size_t length = wcslen(start);
    wmemmove(wide->text + length, wide->text + count, wide->length - count + 1);
    wmemcpy(wide->text, start, length);
    wide->length += length - count;
}

int wide_path_from(struct wide_path *wide, struct text path) {
    const DWORD room = WIDE_PATH_ROOM - COUNT_OF(L"\\\\?\\UNC");
    wchar_t given[LONGEST_FILE_PATH + 1];
    if (path.length == 0 || text_contains(path, '\0'))
        return -ENOENT;
    if (path.length > LONGEST_FILE_PATH)
        return -ENAMETOOLONG;
    int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path.data, (int)path.length,
                                     given, LONGEST_FILE_PATH);
    if (length <= 0)
        return -EILSEQ;
    given[length] = L'\0';
    wide->length = GetFullPathNameW(given, room, wide->text, NULL);
    if (wide->length == 0 || wide->length >= room)
        return wide->length ? -ENAMETOOLONG : -ENOENT;
    wide->is_device = starts_with(wide->text, L"\\\\.\\");
    if (!starts_with(wide->text, L"\\\\"))
        replace_start(wide, 0, L"\\\\?\\");
    else if (!wide->is_device && !starts_with(wide->text, L"\\\\?\\"))
        replace_start(wide, 1, L"\\\\?\\UNC");
    return 0;
}

int wide_path_of_file(struct wide_path *wide, int file) {
    wide->is_device = false;
    wide->length = GetFinalPathNameByHandleW(handle_of(file), wide->text, WIDE_PATH_ROOM,
                                             FILE_NAME_NORMALIZED | VOLUME_NAME_DOS);
    return wide->length == 0 ? win32_error() : wide->length < WIDE_PATH_ROOM ? 0 : -ENAMETOOLONG;
}

int wide_path_write(const struct wide_path *wide, struct buffer *out) {
    size_t start = out->length;
    const wchar_t *rest = wide->text;
    if (starts_with(rest, L"\\\\?\\UNC\\")) {
        buffer_append_byte(out, '/');
        rest += wcslen(L"\\\\?\\UNC");
    } else if (starts_with(rest, L"\\\\?\\")) {
        rest += wcslen(L"\\\\?\\");
    }
    int error = win32_append_utf8(out, rest, -1);
    for (size_t i = start; i < out->length; i++)
        if (out->data[i] == '\\')
            out->data[i] = '/';
    return error;
}

int win32_write_own_name(int file, struct buffer *out) {
    struct wide_path wide;
    int error = wide_path_of_file(&wide, file);
    return error ? error : wide_path_write(&wide, out);
}
