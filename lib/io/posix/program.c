/* Spawning a process in a group of its own, and waiting for it. */
#include "io/posix/posix.h"

#include "io/program.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

extern char **environ; /* NOLINT(readability-redundant-declaration): POSIX has no header for it. */

enum {
    SIGNALLED_STATUS = 128
};

/* Our threads block every signal, and the host may ignore some. The program gets neither. */
static int spawn(pid_t *pid, const char *const *words, const posix_spawn_file_actions_t *actions) {
    posix_spawnattr_t attributes;
    int error = posix_spawnattr_init(&attributes);
    if (error)
        return error;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    error = posix_spawn(pid, words[0], actions, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

int64_t program_start(const char *const *words) {
    posix_spawn_file_actions_t actions;
    pid_t pid = 0;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return -error;
    error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error)
        error = spawn(&pid, words, &actions);
    posix_spawn_file_actions_destroy(&actions);
    return error ? -error : pid;
}

/* A host that collects every child takes the status away, and the program then counts as done. */
bool program_has_ended(int64_t process, int *status) {
    int raw = 0;
    pid_t ended = waitpid((pid_t)process, &raw, WNOHANG);
    *status = WIFSIGNALED(raw) ? SIGNALLED_STATUS + WTERMSIG(raw) : WEXITSTATUS(raw);
    return ended != 0;
}

void program_kill(int64_t process) {
    kill(-(pid_t)process, SIGKILL);
    waitpid((pid_t)process, NULL, 0);
}
