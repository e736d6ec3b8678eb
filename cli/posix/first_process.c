/* Each message on the pipe is a line: "follow PID", or "status N" from the last server. */
#include "posix/first_process.h"

#include "pool.h"
#include "posix/signals.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* These belong to the whole process, as its ID does. */
static int writing_end = -1;
static FILE *reading_end;
static bool was_started_by_upgrade, has_taken_over, has_successor;
static pthread_t reader;
static bool has_reader;
static atomic_bool has_heard_all;
static int last_status = EXIT_FAILURE; /* A server that crashes says nothing. */

/* An init such as tini ends with its child too. systemd is told of the new process instead. */
static bool must_stay(void) {
    return getpid() == 1 || (getppid() == 1 && !getenv("NOTIFY_SOCKET"));
}

void first_process_inherit(int descriptor) {
    was_started_by_upgrade = true;
    writing_end = descriptor;
}

void first_process_note_takeover(void) {
    has_taken_over = true;
}

void first_process_leave(void) {
    if (writing_end >= 0)
        close(writing_end);
    writing_end = -1;
}

int first_process_pipe(void) {
    int ends[2];
    if (writing_end >= 0 || was_started_by_upgrade || !must_stay() || pipe(ends) != 0)
        return writing_end;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    if (!(reading_end = fdopen(ends[0], "r")))
        exit_out_of_memory();
    return writing_end = ends[1];
}

static void *read_news(void *unused) {
    (void)unused;
    char line[sizeof "follow -2147483648\n"];
    while (fgets(line, sizeof line, reading_end)) {
        const char *pid = after_prefix(line, "follow ");
        const char *status = after_prefix(line, "status ");
        signals_forward_to(pid ? (pid_t)strtol(pid, NULL, 10) : 0);
        if (status)
            last_status = (int)strtol(status, NULL, 10);
    }
    signals_forward_to(0);
    atomic_store(&has_heard_all, true);
    kill(getpid(), SIGCHLD);
    return NULL;
}

void first_process_follow(pid_t successor) {
    has_successor = true;
    if (!reading_end && writing_end >= 0)
        dprintf(writing_end, "follow %d\n", (int)successor);
    if (!reading_end)
        return;
    close(writing_end);
    signals_forward_to(successor);
    has_reader = signals_start_thread(&reader, read_news, NULL) == 0;
}

int first_process_finish(int status) {
    if (has_taken_over && !has_successor && writing_end >= 0)
        dprintf(writing_end, "status %d\n", status);
    if (!has_successor || !reading_end)
        return status;
    if (!has_reader)
        read_news(NULL);
    while (!atomic_load(&has_heard_all)) {
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        signals_wait(-1, -1);
    }
    if (has_reader)
        pthread_join(reader, NULL);
    fclose(reading_end);
    return last_status;
}
