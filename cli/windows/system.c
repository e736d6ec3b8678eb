/* The process, its paths and its folders on Windows, which has no root and no service's sockets. */
#include "windows/win32.h"

#include "host_checks.h"
#include "path.h"
#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <wchar.h>

enum {
    LONGEST_PATH = 4096
};

/*
 * The C runtime's own parser, which no public header declares. CommandLineToArgvW() would bring
 * the shell's and the desktop's DLLs into a server.
 */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __wgetmainargs(int *count, wchar_t ***words, wchar_t ***environment, int expands_wildcards,
                   void *start_info);

/* This is a global because the arguments in it last as long as the process. */
static struct pool arguments;
static UINT console_code_page;

static char *to_utf8(struct pool *pool, const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *text = pool_allocate(pool, (size_t)size + 1);
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

char **process_start(char **words) {
    /* Lines then end alike whether they come from here or from the library, and -T adds nothing. */
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    setvbuf(stderr, NULL, _IONBF, 0);
    console_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    int count = 0;
    wchar_t **wide = NULL;
    wchar_t **environment;
    __wgetmainargs(&count, &wide, &environment, false, &(int){0});
    if (!wide)
        exit_out_of_memory();
    words = pool_allocate(&arguments, ((size_t)count + 1) * sizeof *words);
    for (int i = 0; i < count; i++)
        words[i] = to_utf8(&arguments, wide[i]);
    return words;
}

int process_finish(int status) {
    SetConsoleOutputCP(console_code_page);
    pool_release(&arguments);
    return status;
}

bool process_is_root(void) {
    return false;
}

const char *working_directory(struct pool *pool) {
    wchar_t folder[LONGEST_PATH];
    DWORD length = GetCurrentDirectoryW(LONGEST_PATH, folder);
    return length > 0 && length < LONGEST_PATH ? to_utf8(pool, folder) : NULL;
}

static bool is_separator(char byte) {
    return byte == '/' || byte == '\\';
}

bool path_is_absolute(const char *path) {
    return is_separator(path[0]) || (path[0] && path[1] == ':');
}

size_t path_folder_length(const char *path) {
    size_t length = strlen(path);
    while (length && !is_separator(path[length - 1]))
        length--;
    return length;
}

HANDLE win32_open(const char *path, DWORD access, DWORD sharing, DWORD disposition, DWORD flags) {
    wchar_t given[LONGEST_PATH];
    /* This prefix lifts the limit of 260 characters from a path that starts with a drive. */
    wchar_t whole[4 + LONGEST_PATH] = L"\\\\?\\";
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, LONGEST_PATH))
        return INVALID_HANDLE_VALUE;
    DWORD length = GetFullPathNameW(given, LONGEST_PATH, whole + 4, NULL);
    bool has_drive = length > 1 && length < LONGEST_PATH && whole[5] == L':';
    return CreateFileW(has_drive ? whole : given, access, sharing, NULL, disposition, flags, NULL);
}

int win32_errno(void) {
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
        return ENOENT;
    case ERROR_ACCESS_DENIED:
        return EACCES;
    case ERROR_SHARING_VIOLATION:
        return EBUSY;
    case ERROR_DISK_FULL:
        return ENOSPC;
    default:
        return EIO;
    }
}

int check_path(const char *path, bool must_be_folder) {
    HANDLE file = win32_open(path, FILE_READ_ATTRIBUTES, SHARED_WITH_ALL, OPEN_EXISTING,
                             FILE_FLAG_BACKUP_SEMANTICS);
    if (file == INVALID_HANDLE_VALUE)
        return win32_errno();
    BY_HANDLE_FILE_INFORMATION facts;
    bool is_folder = GetFileInformationByHandle(file, &facts) &&
                     facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
    CloseHandle(file);
    return must_be_folder && !is_folder ? ENOTDIR : 0;
}

/* Windows lets everyone pass through a folder. */
int check_reach(struct pool *pool, const char *path) {
    (void)pool;
    return check_path(path, false);
}

void check_roots_as_user(struct config *config) {
    warn_of_user(config);
    if (!config_has_errors(config))
        check_roots(config);
}

void warn_of_user(struct config *config) {
    if (config->user)
        config_warning(config, config->user_position,
                       "the user stays as it is, since Windows can't change it");
}

void offer_managers_sockets(edge_server *server) {
    (void)server;
}

int reload_with_limit(edge_server *running, struct config *config) {
    return edge_reload(running, config->server);
}

struct timespec wall_time(void) {
    return (struct timespec){.tv_sec = time(NULL)};
}
