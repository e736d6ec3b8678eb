/* Carrying out the parent's commands, with only the configured user's rights. */
#include "commands.h"

#include "instance.h"
#include "posix/message.h"
#include "posix/parent.h"
#include "posix/signals.h"
#include "posix/steering.h"
#include "posix/upgrade.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct child {
    struct instance instance;
    const struct arguments *arguments;
    struct config *running; /* The config that serves. */
    bool has_handed_over;
    struct parent_link link;
    pthread_t watcher;
    int finished[2]; /* A pipe that is closed to end the watcher. */
};

/*
 * This is a thread, so that a stop gets through while a reload waits for a disk or a name server.
 * Signals wouldn't do: in some containers root may not signal another user's process.
 */
static void *watch_stop_pipe(void *argument) {
    const struct child *child = argument;
    struct pollfd watched[] = {{.fd = child->link.stop_pipe, .events = POLLIN},
                               {.fd = child->finished[0], .events = POLLIN}};
    char byte;
    unsigned stops = 0;
    while (poll(watched, COUNT_OF(watched), -1) > 0 && !watched[1].revents) {
        if (read(child->link.stop_pipe, &byte, 1) != 1) {
            signals_raise_stops_to(1);
            break;
        }
        signals_raise_stops_to(++stops);
    }
    return NULL;
}

static int start_watcher(struct child *child) {
    if (pipe(child->finished) != 0)
        return errno;
    /* Whatever an `acme_dns_program` leaves running would otherwise keep the pipe open. */
    for (size_t i = 0; i < COUNT_OF(child->finished); i++)
        fcntl(child->finished[i], F_SETFD, FD_CLOEXEC);
    return signals_start_thread(&child->watcher, watch_stop_pipe, child);
}

static void stop_watcher(struct child *child) {
    close(child->finished[1]);
    pthread_join(child->watcher, NULL);
    close(child->finished[0]);
}

static void log_errors(struct child *child, const struct bundle *bundle) {
    for (const struct bundle_item *item = bundle->first; item; item = item->next)
        if (item->message->kind == MESSAGE_ERROR)
            log_set_line(&child->instance.logs, EDGE_LOG_ERROR, item->message->name);
}

static void reload(struct child *child, struct bundle *bundle) {
    struct config *config = config_new();
    config->find = bundle_find;
    config->find_user = bundle;
    config->started_as_root = true;
    config_load(config, child->arguments);
    bool reloaded = instance_reload(&child->instance, config, bundle);
    bundle_free(bundle);
    message_send_answer(child->link.socket, reloaded,
                        diagnostics_text(&config->diagnostics, SEVERITY_WARNING));
    config_replace(&child->running, reloaded, config, child->instance.config);
}

static void hand_over(struct child *child, struct bundle *bundle) {
    edge_server *server = child->instance.config->server;
    const edge_resource *link = bundle_find(bundle, MESSAGE_ARGUMENT, "link");
    child->has_handed_over =
        edge_hand_over(server, EDGE_HANDOVER(.descriptor = link->descriptors[0])) == EDGE_OK;
    bundle_free(bundle);
    message_send_answer(child->link.socket, child->has_handed_over, edge_server_error(server));
}

static void answer_control(struct child *child, struct bundle *bundle) {
    struct control_request request = {-1, bundle_find(bundle, MESSAGE_ARGUMENT, "method")->bytes,
                                      bundle_find(bundle, MESSAGE_ARGUMENT, "target")->bytes,
                                      bundle_find(bundle, MESSAGE_ARGUMENT, "text") != NULL};
    struct control_answer answer = steer(child->instance.config->server, &request, &bundle->pool);
    message_send_answer(child->link.socket, answer.is_json,
                        pool_format(&bundle->pool, "%d%s", answer.status, answer.text));
    bundle_free(bundle);
}

/* For the commands whose answer has no text. */
static void run_plain_command(struct child *child, struct bundle *bundle) {
    bool is_done = bundle->command != MESSAGE_RENEW ||
                   instance_renew_certificates(&child->instance, child->running, bundle);
    if (bundle->command == MESSAGE_REOPEN)
        instance_reopen_logs(&child->instance, bundle);
    log_errors(child, bundle);
    if (bundle->command == MESSAGE_REFUSE)
        instance_refuse_reload(&child->instance);
    bundle_free(bundle);
    message_send_answer(child->link.socket, is_done, "");
}

static void run_command(struct child *child, struct bundle *bundle) {
    if (bundle->command == MESSAGE_RELOAD)
        reload(child, bundle);
    else if (bundle->command == MESSAGE_HAND_OVER)
        hand_over(child, bundle);
    else if (bundle->command == MESSAGE_STEER)
        answer_control(child, bundle);
    else
        run_plain_command(child, bundle);
}

static void serve(struct child *child) {
    for (enum request request; !child->has_handed_over &&
                               (request = signals_wait(child->link.socket, -1)) != REQUEST_STOP;) {
        /* Only the parent reloads, upgrades and reopens logs, so the child ignores those signals.
         */
        if (request != REQUEST_INPUT)
            continue;
        struct bundle *bundle = bundle_receive(child->link.socket);
        if (bundle)
            run_command(child, bundle);
        else
            signals_raise_stops_to(1);
    }
    /* The parent may be about to send a command, which would get no answer. */
    shutdown(child->link.socket, SHUT_RDWR);
    edge_wait(child->instance.config->server);
}

static bool start(struct child *child) {
    struct bundle *bundle = bundle_receive(child->link.socket);
    if (!bundle)
        return false;
    struct instance *instance = &child->instance;
    bool has_log = bundle_find_log(bundle, instance->config->log_path) >= 0;
    bool is_refused = bundle->command == MESSAGE_REFUSE;
    bool started = (has_log || !is_refused) && instance_open_logs(instance, bundle) &&
                   !is_refused && upgrade_take_over(instance->config) &&
                   instance_start(instance, bundle);
    if (is_refused && instance->has_logs && instance->config->log_path)
        log_errors(child, bundle);
    bundle_free(bundle);
    return started;
}

int child_run(struct config *config, const struct arguments *arguments, const struct user *user,
              struct parent_link link) {
    struct child child = {
        .instance.config = config, .arguments = arguments, .running = config, .link = link};
    int error = user_become(user);
    if (!error)
        error = signals_catch(config->server, -1);
    if (!error)
        error = start_watcher(&child);
    if (error) {
        user_report_failure(config, user, error);
        return EXIT_FAILURE;
    }
    bool started = start(&child);
    if (started) {
        message_send_answer(link.socket, true, "");
        serve(&child);
    }
    stop_watcher(&child);
    signals_forget_server();
    instance_close(&child.instance);
    config_replace(&child.running, true, config, config);
    return started ? EXIT_SUCCESS : EXIT_FAILURE;
}
