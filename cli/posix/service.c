/* Reloading, upgrading and steering the running server, whichever process it is in. */
#include "posix/service.h"

#include "posix/first_process.h"
#include "posix/message.h"
#include "posix/pid_file.h"
#include "posix/signals.h"
#include "posix/steering.h"
#include "posix/systemd.h"
#include "posix/upgrade.h"

#include <signal.h>
#include <unistd.h>

/* For a request that came as a signal. */
static const struct control_request unasked = {.connection = -1};

static void watch_config(struct service *service, const struct config *config, bool serves) {
    if (serves)
        watch_certificates(&service->certificates, config);
    if (service->arguments->watch)
        watch_sources(&service->sources, config, serves);
}

static void reload(struct service *service, const struct control_request *request) {
    systemd_notify(service->manager, "RELOADING=1");
    watch_begin_reading(&service->certificates);
    watch_begin_reading(&service->sources);
    struct config *config = config_new();
    config_load(config, service->arguments);
    if (!config_has_errors(config))
        user_check_unchanged(config, &service->user);
    const char *text = NULL;
    bool reloaded = service->parent ? parent_reload(service->parent, config, &text)
                                    : instance_reload(service->instance, config, NULL);
    text = text ? text : diagnostics_text(&config->diagnostics, SEVERITY_WARNING);
    watch_config(service, config, reloaded);
    control_send_answer(request, (struct control_answer){reloaded ? 200 : 500, text, false});
    config_replace(&service->running, reloaded, config, service->config);
    systemd_notify(service->manager, "READY=1");
}

static const char *hand_over(struct service *service, int link, struct pool *pool) {
    if (service->parent)
        return parent_hand_over(service->parent, link, pool);
    edge_server *server = service->config->server;
    return edge_hand_over(server, EDGE_HANDOVER(.descriptor = link)) == EDGE_OK
               ? NULL
               : edge_server_error(server);
}

static void step_aside(struct service *service, pid_t successor, struct pool *pool) {
    service->has_handed_over = true;
    systemd_notify(service->manager, pool_format(pool, "MAINPID=%d", (int)successor));
    first_process_follow(successor);
    if (service->pid_file >= 0) {
        pid_file_write(service->pid_file, successor);
        close(service->pid_file);
        service->pid_file = -1;
    }
    /* A stop that came meanwhile was meant for the service, and not only for this process. */
    if (signals_have_stopped())
        kill(successor, SIGTERM);
}

/* Returns NULL, or why it has failed, as lines. */
static const char *try_upgrade(struct service *service, const char **warnings, struct pool *pool) {
    struct successor successor;
    struct inheritance given = {
        .pid_file = service->pid_file,
        .control = service->control,
        .user = service->user.id,
        .pid_path = service->config->pid_path,
        .listeners = service->parent ? service->parent->running.listeners.items : NULL};
    const char *error = successor_start(&successor, &given, pool);
    if (error)
        return error;
    if ((error = hand_over(service, successor.link, pool)))
        return successor_abandon(&successor, error, pool);
    step_aside(service, successor.pid, pool);
    *warnings = receive_rest(successor.report, pool, NULL);
    successor_release(&successor);
    return NULL;
}

static void log_failed_upgrade(const struct service *service, const char *error,
                               struct pool *pool) {
    const char *reason = after_prefix(error, "edge-cli: ");
    reason = reason ? reason : error;
    const char *line = pool_format(pool, "the upgrade failed, and nothing has changed: %.*s",
                                   (int)strcspn(reason, "\n"), reason);
    if (service->parent)
        parent_log_error(service->parent, line);
    else
        log_set_line(&service->instance->logs, EDGE_LOG_ERROR, line);
}

static void upgrade(struct service *service, const struct control_request *request) {
    struct pool pool = {0};
    const char *warnings = "";
    const char *error = try_upgrade(service, &warnings, &pool);
    if (error)
        log_failed_upgrade(service, error, &pool);
    control_send_answer(
        request, (struct control_answer){error ? 500 : 200, error ? error : warnings, false});
    pool_release(&pool);
}

static void answer(struct service *service, const struct control_request *request,
                   struct pool *pool) {
    bool posts = equal(request->method, "POST");
    if (posts && equal(request->target, "/reload"))
        reload(service, request);
    else if (posts && equal(request->target, "/upgrade"))
        upgrade(service, request);
    else
        control_send_answer(request, service->parent
                                         ? parent_steer(service->parent, request, pool)
                                         : steer(service->config->server, request, pool));
}

static void take_control_request(struct service *service) {
    struct pool pool = {0};
    struct control_request request;
    if (control_receive(service->control, &pool, &request))
        answer(service, &request, &pool);
    pool_release(&pool);
}

static void follow_files(struct service *service) {
    if (watch_has_changed(&service->sources))
        reload(service, &unasked);
    if (!watch_has_changed(&service->certificates))
        return;
    bool renewed = service->parent
                       ? parent_renew_certificates(service->parent, service->running)
                       : instance_renew_certificates(service->instance, service->running, NULL);
    /* The cause may lie elsewhere and pass, as when an upstream's name can't be resolved. */
    if (!renewed)
        watch_retry_later(&service->certificates);
}

static int next_look_ms(const struct service *service) {
    int one = watch_delay_ms(&service->certificates), other = watch_delay_ms(&service->sources);
    return one < 0 || (other >= 0 && other < one) ? other : one;
}

static void carry_out(struct service *service, enum request request) {
    if (request == REQUEST_INPUT)
        take_control_request(service);
    else if (request == REQUEST_RELOAD)
        reload(service, &unasked);
    else if (request == REQUEST_UPGRADE)
        upgrade(service, &unasked);
    else if (request == REQUEST_REOPEN && service->parent)
        parent_reopen_logs(service->parent);
    else if (request == REQUEST_REOPEN)
        instance_reopen_logs(service->instance, NULL);
}

void service_take_requests(struct service *service) {
    watch_config(service, service->config, true);
    for (enum request request;
         (request = signals_wait(service->control, next_look_ms(service))) != REQUEST_STOP;) {
        carry_out(service, request);
        if (service->has_handed_over || (service->parent && parent_reap(service->parent)))
            break;
        follow_files(service);
    }
    watch_clear(&service->certificates);
    watch_clear(&service->sources);
}
