/* Who and where the process is. Windows has no root to give up, so nothing is done for another. */
#include "io/windows/files.h"

#include "io/account.h"
#include "io/blocking.h"
#include "io/deputy.h"

bool account_find(const char *user, const char *group, struct account *account,
                  struct problem *problem) {
    (void)group, (void)account;
    return problem_set(
        problem, "a program on Windows can't become the user \"%s\"; start it as that user", user);
}

bool account_is_current(const struct account *account) {
    (void)account;
    return false;
}

bool process_is_root(void) {
    return false;
}

uint64_t process_id(void) {
    return GetCurrentProcessId();
}

void machine_write_name(struct buffer *out) {
    wchar_t name[256];
    DWORD length = COUNT_OF(name);
    if (GetComputerNameExW(ComputerNameDnsHostname, name, &length))
        win32_append_utf8(out, name, (int)length);
}

int account_become(const struct account *account, const char *user) {
    (void)account, (void)user;
    return -EOPNOTSUPP;
}

int deputy_read_file(const struct account *account, const char *path, struct buffer *contents) {
    (void)account;
    return blocking_read_file(path, contents);
}

int descriptor_duplicate(int descriptor) {
    HANDLE self = GetCurrentProcess();
    HANDLE copy;
    /* Negative handles stand for the process and the thread. */
    if (descriptor < 0)
        return -EBADF;
    return DuplicateHandle(self, handle_of(descriptor), self, &copy, 0, FALSE,
                           DUPLICATE_SAME_ACCESS)
               ? descriptor_of(copy)
               : win32_error();
}
