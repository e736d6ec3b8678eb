/* What is particular to Windows in lib/io: spellings, open files' names, patterns and the clock. */
#include "io/windows/files.h"

#include "../base/support.h"
#include "io/blocking.h"
#include "io/named_file.h"
#include "io/path.h"
#include "io/system.h"
#include "io/temp_file.h"

#include <stdio.h>

struct path {
    char text[LONGEST_FILE_PATH + 1];
};

static struct path root;

static struct path in_root(const char *name) {
    struct path path;
    struct buffer out = buffer_over(path.text, sizeof path.text);
    buffer_format(&out, "%s%s", root.text, name);
    assert_non_null(buffer_string(&out));
    return path;
}

static int make_file(const char *name, const char *content) {
    win32_make_folders_above(text_of(in_root(name).text));
    int file = named_file_create(in_root(name).text);
    struct slice slice = slice_borrow(text_of(content));
    assert_int_equal(temp_file_write(file, &slice, 1, 0), 0);
    return file;
}

static int open_requested(const char *folder, const char *request) {
    struct path path;
    snprintf(path.text, sizeof path.text, "%.2000s%.2000s", in_root(folder).text, request);
    struct file_status status;
    int error = file_open(&(struct file_name){path.text, .requested = strlen(request)}, &status);
    if (!error)
        file_close(status.descriptor);
    return error;
}

static void a_requested_file_has_one_spelling(void **state) {
    (void)state;
    file_close(make_file("/www/private/Long name.html", "secret"));
    assert_int_equal(open_requested("/www", "/private/Long name.html"), 0);
    assert_int_equal(open_requested("/www", "/private/"), 0);
    assert_int_equal(open_requested("/www", "/private"), 0);
    const char *const others[] = {"/PRIVATE/Long name.html",
                                  "/private/long name.html",
                                  "/Private/",
                                  "/private./Long name.html",
                                  "/private /Long name.html",
                                  "/private/Long name.html.",
                                  "/private/Long name.html ",
                                  "/private/Long name.html::$DATA",
                                  "/private\\Long name.html",
                                  "/private/Long*",
                                  "/private/Long<",
                                  "/private/nul",
                                  "/private/COM1.txt",
                                  "/x/../private/Long name.html",
                                  "/private/\xFF",
                                  "/private::$INDEX_ALLOCATION/Long name.html"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (open_requested("/www", others[i]) != -ENOENT)
            fail_msg("\"%s\" is not refused", others[i]);
}

static void a_short_name_finds_nothing(void **state) {
    (void)state;
    file_close(make_file("/short/A long name.html", "secret"));
    struct wide_path path;
    wchar_t shortened[WIDE_PATH_ROOM];
    assert_int_equal(wide_path_from(&path, text_of(in_root("/short/A long name.html").text)), 0);
    assert_true(GetShortPathNameW(path.text, shortened, WIDE_PATH_ROOM) > 0);
    char request[64];
    snprintf(request, sizeof request, "/%ls", wcsrchr(shortened, L'\\') + 1);
    assert_non_null(strchr(request, '~'));
    assert_int_equal(open_requested("/short", request), -ENOENT);
    /* The system itself does know that name. */
    snprintf(request, sizeof request, "/short/%ls", wcsrchr(shortened, L'\\') + 1);
    assert_int_equal(open_requested(request, ""), 0);
}

static void the_configuration_spells_its_part_as_it_likes(void **state) {
    (void)state;
    file_close(make_file("/site/caf\xC3\xA9/\xE6\x97\xA5.txt", "day"));
    assert_int_equal(open_requested("\\SITE", "/caf\xC3\xA9/\xE6\x97\xA5.txt"), 0);
    assert_int_equal(open_requested("\\SITE", "/CAF\xC3\x89/\xE6\x97\xA5.txt"), -ENOENT);
}

static void a_path_may_be_longer_than_260_characters(void **state) {
    (void)state;
    char name[400];
    padded(name, "/long/", sizeof name - 1);
    name[150] = name[300] = '/';
    name[sizeof name - 1] = '\0';
    file_close(make_file(name, "far"));
    assert_int_equal(open_requested("", name), 0);
}

static void a_variable_cannot_name_another_machine_or_leave_its_folder(void **state) {
    (void)state;
    assert_true(path_strays(TEXT("//machine/share/a"), 1));
    assert_false(path_strays(TEXT("//machine/share/a"), strlen("//machine/share/")));
    assert_true(path_strays(TEXT("C:\\logs\\..\\a.log"), strlen("C:\\logs\\")));
    assert_false(path_strays(TEXT("C:\\logs\\a.log"), strlen("C:\\logs\\")));
    assert_false(path_strays(TEXT("C:/sites/a"), 0));
    assert_true(path_strays(TEXT("C:a"), 0));
}

static void an_open_file_can_be_replaced_and_removed(void **state) {
    (void)state;
    int old = make_file("/swap/entry", "old");
    int fresh = make_file("/swap/draft", "new");
    assert_int_equal(named_file_rename(in_root("/swap/draft").text, in_root("/swap/entry").text),
                     0);
    char bytes[8];
    struct buffer contents = buffer_over(bytes, sizeof bytes);
    assert_int_equal(blocking_read_file(in_root("/swap/entry").text, &contents), 0);
    assert_text(buffer_text(&contents), "new");
    assert_int_equal(file_read(old, bytes, sizeof bytes, 0), 3);
    assert_memory_equal(bytes, "old", 3);
    assert_int_equal(named_file_remove(in_root("/swap/entry").text), 0);
    assert_int_equal(open_requested("/swap", "/entry"), -ENOENT);
    file_close(make_file("/swap/entry", "again"));
    file_close(old);
    file_close(fresh);
}

static void assert_glob(const char *pattern, const char *expected) {
    char storage[4096];
    char names[256];
    struct buffer paths = buffer_over(storage, sizeof storage);
    struct buffer found = buffer_over(names, sizeof names);
    assert_int_equal(blocking_glob(in_root(pattern).text, &paths), 0);
    for (struct text rest = buffer_text(&paths); rest.length;)
        buffer_append(&found, text_skip(text_split(&rest, '\0'), strlen(root.text) + strlen("/g")));
    assert_text(buffer_text(&found), expected);
}

static void patterns_match_as_a_shells_do(void **state) {
    (void)state;
    const char *const files[] = {"/g/b.conf",  "/g/a.conf",   "/g/a.config", "/g/.hidden.conf",
                                 "/g/[x].txt", "/g/1/s.conf", "/g/2/t.conf"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        file_close(make_file(files[i], ""));
    assert_glob("/g/*.conf", "/a.conf/b.conf");
    assert_glob("\\g\\*.CONF", "/a.conf/b.conf");
    assert_glob("/g/?.conf?*", "/a.config");
    assert_glob("/g/[!a].conf", "/b.conf");
    assert_glob("/g/[0-9]/s.conf", "/1/s.conf");
    assert_glob("/g/*/*.conf", "/1/s.conf/2/t.conf");
    assert_glob("/g/\\[x].*", "/[x].txt");
    assert_glob("/g/missing/*", "");
}

static void times_take_c99s_conversions(void **state) {
    (void)state;
    char storage[128];
    struct buffer out = buffer_over(storage, sizeof storage);
    system_format_time(86400 + 3723, false, "%F %T %z %Z|%e|%a %b|%s|%Q|100%%", &out);
    assert_text(buffer_text(&out), "1970-01-02 01:02:03 +0000 GMT| 2|Fri Jan|90123|%Q|100%");
}

static void the_systems_authorities_come_as_pem(void **state) {
    (void)state;
    struct buffer contents;
    struct problem problem;
    SetEnvironmentVariableW(L"SSL_CERT_FILE", NULL);
    assert_true(blocking_read_authorities(&memory_system, &contents, &problem));
    assert_true(text_starts_with(buffer_text(&contents), TEXT("-----BEGIN CERTIFICATE-----\n")));
    assert_true(text_ends_with(buffer_text(&contents), TEXT("-----END CERTIFICATE-----\n")));
    buffer_release(&contents);
}

static int make_root(void **state) {
    (void)state;
    struct buffer out = buffer_over(root.text, sizeof root.text);
    temp_folder_default(&out);
    buffer_append(&out, TEXT("/edge-test-"));
    return win32_append_unique_name(&out);
}

/* NOLINTNEXTLINE(misc-no-recursion): it follows the few folders that the tests have made. */
static int remove_entry(void *folder, const char *name, const WIN32_FIND_DATAW *entry) {
    struct path path;
    struct wide_path wide;
    snprintf(path.text, sizeof path.text, "%.2000s/%.2000s", (const char *)folder, name);
    if (entry && !(entry->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY))
        return named_file_remove(path.text);
    return win32_list(text_of(path.text), remove_entry, path.text) ||
           wide_path_from(&wide, text_of(path.text)) || !RemoveDirectoryW(wide.text);
}

static int remove_root(void **state) {
    (void)state;
    return remove_entry(root.text, "", NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_requested_file_has_one_spelling),
        cmocka_unit_test(a_short_name_finds_nothing),
        cmocka_unit_test(the_configuration_spells_its_part_as_it_likes),
        cmocka_unit_test(a_path_may_be_longer_than_260_characters),
        cmocka_unit_test(a_variable_cannot_name_another_machine_or_leave_its_folder),
        cmocka_unit_test(an_open_file_can_be_replaced_and_removed),
        cmocka_unit_test(patterns_match_as_a_shells_do),
        cmocka_unit_test(times_take_c99s_conversions),
        cmocka_unit_test(the_systems_authorities_come_as_pem),
    };
    return cmocka_run_group_tests(tests, make_root, remove_root);
}
