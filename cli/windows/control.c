/* The pid file, and both ends of the control pipe. */
#include "windows/control.h"

#include "system.h"

#include <errno.h>
#include <process.h>
#include <sddl.h>
#include <stdio.h>
#include <stdlib.h>

#define PIPE_NAME "\\\\.\\pipe\\edge-cli-%lu"
/* Full rights for the system, administrators and the owner, and none for anyone else. */
#define PIPE_RIGHTS "D:P(A;;GA;;;SY)(A;;GA;;;BA)(A;;GA;;;OW)"

enum {
    NAME_ROOM = 64,
    PIPE_BYTES = 64 * 1024,
    /* A command that has been suspended must not hold the server up. */
    PATIENCE_MS = 5000,
    /* The server makes the pid file before it starts, and writes to it when it is ready. */
    PID_TRIES = 100,
    PID_PAUSE_MS = 10
};

int control_claim(struct control *control, const char *pid_path) {
    HANDLE file = win32_open(pid_path, GENERIC_WRITE, FILE_SHARE_READ, OPEN_ALWAYS,
                             FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT);
    if (file == INVALID_HANDLE_VALUE)
        return win32_errno();
    control->pid_file = file;
    return SetEndOfFile(file) ? 0 : win32_errno();
}

/* Waits for a call on the pipe to end, and gives up on it after a time or when the control closes.
 */
static bool finish(const struct control *control, BOOL is_done, OVERLAPPED *call, DWORD timeout_ms,
                   DWORD *count) {
    if (!is_done && GetLastError() != ERROR_IO_PENDING)
        return GetLastError() == ERROR_PIPE_CONNECTED;
    const HANDLE events[] = {call->hEvent, control->closing};
    if (WaitForMultipleObjects(COUNT_OF(events), events, FALSE, timeout_ms) != WAIT_OBJECT_0)
        CancelIoEx(control->pipe, call);
    return GetOverlappedResult(control->pipe, call, count, TRUE);
}

static void answer(const struct control *control, OVERLAPPED *call) {
    HANDLE pipe = control->pipe;
    char action[NAME_ROOM] = "";
    DWORD count;
    if (!finish(control, ReadFile(pipe, action, sizeof action - 1, NULL, call), call, PATIENCE_MS,
                &count))
        return;
    struct pool pool = {0};
    const char *text = "";
    bool succeeded = control->act(control->user, action, &pool, &text);
    text = pool_format(&pool, "%c%s", succeeded ? '+' : '-', text);
    /* Disconnecting drops what is unread, so the second wait is for the asker to close its end. */
    if (finish(control, WriteFile(pipe, text, (DWORD)strlen(text), NULL, call), call, PATIENCE_MS,
               &count))
        finish(control, ReadFile(pipe, action, 1, NULL, call), call, PATIENCE_MS, &count);
    pool_release(&pool);
}

static unsigned WINAPI take_requests(void *argument) {
    const struct control *control = argument;
    OVERLAPPED call = {.hEvent = control->call_has_ended};
    while (WaitForSingleObject(control->closing, 0) == WAIT_TIMEOUT) {
        DWORD count;
        if (finish(control, ConnectNamedPipe(control->pipe, &call), &call, INFINITE, &count))
            answer(control, &call);
        /* When the control closes, the pipe is closed instead, which leaves an answer readable. */
        if (WaitForSingleObject(control->closing, 0) == WAIT_TIMEOUT)
            DisconnectNamedPipe(control->pipe);
    }
    return 0;
}

/* Being the first instance shows that no other program is waiting under the same name. */
static HANDLE make_pipe(void) {
    SECURITY_ATTRIBUTES rights = {.nLength = sizeof rights};
    if (!ConvertStringSecurityDescriptorToSecurityDescriptorA(PIPE_RIGHTS, SDDL_REVISION_1,
                                                              &rights.lpSecurityDescriptor, NULL))
        return NULL;
    char name[NAME_ROOM];
    snprintf(name, sizeof name, PIPE_NAME, GetCurrentProcessId());
    HANDLE pipe = CreateNamedPipeA(
        name, PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
        PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE | PIPE_REJECT_REMOTE_CLIENTS, 1, PIPE_BYTES,
        NAME_ROOM, 0, &rights);
    LocalFree(rights.lpSecurityDescriptor);
    return pipe == INVALID_HANDLE_VALUE ? NULL : pipe;
}

int control_open(struct control *control) {
    if (!(control->pipe = make_pipe()) ||
        !(control->closing = CreateEventW(NULL, TRUE, FALSE, NULL)) ||
        !(control->call_has_ended = CreateEventW(NULL, TRUE, FALSE, NULL)))
        return win32_errno();
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the C runtime returns the handle as a number. */
    control->thread = (HANDLE)_beginthreadex(NULL, 0, take_requests, control, 0, NULL);
    if (!control->thread)
        return errno;
    char line[NAME_ROOM];
    int length = snprintf(line, sizeof line, "%lu\n", GetCurrentProcessId());
    DWORD written;
    return WriteFile(control->pid_file, line, (DWORD)length, &written, NULL) ? 0 : win32_errno();
}

void control_close(struct control *control) {
    if (control->thread) {
        SetEvent(control->closing);
        WaitForSingleObject(control->thread, INFINITE);
    }
    const HANDLE all[] = {control->thread, control->closing, control->call_has_ended, control->pipe,
                          control->pid_file};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i])
            CloseHandle(all[i]);
}

/* Returns zero or an errno value. A file that a power cut has left names a process without the
 * pipe. */
static int read_pid(const char *path, DWORD *pid) {
    HANDLE file = win32_open(path, GENERIC_READ, SHARED_WITH_ALL, OPEN_EXISTING, 0);
    if (file == INVALID_HANDLE_VALUE)
        return win32_errno();
    char text[NAME_ROOM] = "";
    DWORD count = 0;
    for (int i = 0; i < PID_TRIES && ReadFile(file, text, sizeof text - 1, &count, NULL) && !count;
         i++)
        Sleep(PID_PAUSE_MS);
    CloseHandle(file);
    *pid = strtoul(text, NULL, 10);
    return 0;
}

/* Returns zero or an errno value. */
static int connect_to(DWORD pid, HANDLE *pipe) {
    char name[NAME_ROOM];
    snprintf(name, sizeof name, PIPE_NAME, pid);
    /* Whatever has the pipe is not allowed to act with our rights. */
    while ((*pipe = CreateFileA(name, GENERIC_READ | GENERIC_WRITE, 0, NULL, OPEN_EXISTING,
                                SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS, NULL)) ==
           INVALID_HANDLE_VALUE)
        if (GetLastError() != ERROR_PIPE_BUSY || !WaitNamedPipeA(name, NMPWAIT_WAIT_FOREVER))
            return win32_errno();
    ULONG owner = 0;
    if (GetNamedPipeServerProcessId(*pipe, &owner) && owner == pid &&
        SetNamedPipeHandleState(*pipe, &(DWORD){PIPE_READMODE_MESSAGE}, NULL, NULL))
        return 0;
    CloseHandle(*pipe);
    return ENOENT;
}

/* Returns the answer's first byte, or zero if there was none. */
static char print_answer(HANDLE pipe) {
    char verdict = 0;
    char bytes[4096];
    for (bool has_more = true; has_more;) {
        DWORD count = 0;
        has_more =
            !ReadFile(pipe, bytes, sizeof bytes, &count, NULL) && GetLastError() == ERROR_MORE_DATA;
        DWORD skipped = count && !verdict;
        if (skipped)
            verdict = bytes[0];
        fwrite(bytes + skipped, 1, count - skipped, stderr);
    }
    return verdict;
}

bool signal_server(const char *path, const char *action) {
    DWORD pid = 0;
    HANDLE pipe = NULL;
    int error = read_pid(path, &pid);
    if (error || (error = connect_to(pid, &pipe)) != 0) {
        fprintf(stderr, "edge-cli: can't signal the server of \"%s\": %s\n", path,
                error == ENOENT ? "none is running" : strerror(error));
        return false;
    }
    DWORD count;
    char verdict = 0;
    if (WriteFile(pipe, action, (DWORD)strlen(action), &count, NULL))
        verdict = print_answer(pipe);
    CloseHandle(pipe);
    if (verdict != '+')
        fprintf(stderr, "edge-cli: the %s failed: %s\n", action,
                verdict ? "nothing has changed" : "the server is stopping");
    return verdict == '+';
}

bool control_server(const char *pid_path, const struct arguments *arguments) {
    (void)pid_path;
    fprintf(stderr, "edge-cli: %s needs the control socket, which Windows lacks\n",
            arguments->control[0]);
    return false;
}

/* No upgrade starts a process here. */
void tell_predecessor(const char *errors) {
    (void)errors;
}
