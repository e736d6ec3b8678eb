// usage: cpp_test_host HTTP_ADDRESS. It uses every part of edge.hpp, and reloads itself on request.
#include <edge/edge.hpp>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <stdexcept>

using namespace std::chrono_literals;
using namespace std::string_view_literals;

namespace {

edge_server *running;
std::atomic<bool> wants_reload;

void say(const char *line) {
    std::fprintf(stderr, "%s\n", line);
}

void add_routes(const edge::server &target, const edge::server &live, const char *version) {
    const std::shared_ptr<const char> witness(
        version, [](const char *own) { say((std::string("freed ") + own).c_str()); });
    const edge::scope top = target.root();
    top.route("GET", "/version",
              [witness](const auto &request) { request.respond(witness.get()); });
    top.route("GET", "/empty",
              [](const auto &request) { request.respond("secret"sv.substr(0, 0)); });
    top.route("GET", "/throw", [](const auto &) { throw std::runtime_error("thrown"); });
    top.route("POST", "/reload",
              [](const auto &request) { wants_reload = true, request.respond(204); });
    top.route("GET", "/later", [&live](const edge::request &request) {
        live.cancel(live.every(1h, [] { say("cancelled, but fired"); }));
        live.after(1ms, [request] { request.respond("later"); });
    });
    top.route("GET", "/fetch", [&live](const edge::request &request) {
        live.fetch(request.arg("url").value_or(""), [request](const edge_fetch_response &response) {
            request.respond(static_cast<int>(response.status), response.body);
        });
    });
    top.route("GET", "/events", [](const auto &request) { request.subscribe("chat"); });

    const edge::scope api = top.location("/api/");
    api.hook([](const auto &request) {
        request.cookie("id").value() == "1" ? request.proceed() : request.respond(401);
    });
    api.route(
        "POST", "/api/:id",
        [](const edge::request &request) {
            request.respond(201, request.body(),
                            {{"X-Id", *request.param("id")}, {"Content-Type", "a/b"}});
        },
        [](auto &handler) { handler.body_bytes = 10; });
    api.location("/api/stream/").handle([](const edge::request &request) {
        request.respond([](edge_response &response) { response.streamed = EDGE_ON; });
        request.write(request.method());
        request.write({}, true);
    });

    edge::websocket_callbacks chat;
    chat.on_open = [](const auto &socket, const auto &) { socket.subscribe("chat"); };
    chat.on_message = [&live](const edge::websocket &socket, std::string_view message,
                              bool is_text) {
        if (message == "throw")
            throw std::runtime_error("thrown");
        is_text ? live.publish("chat", message) : socket.send_binary(message);
    };
    chat.on_close = [](const auto &, int code) { throw code; };
    top.location("/chat").serve_websocket(chat);
}

void configure(const edge::server &target, const edge::server &live, const char *address,
               const char *version) {
    target.listen(address);
    add_routes(target, live, version);
    target.register_handler("named", [](const auto &request) { request.respond(request.path()); });
    target.call(edge_config_load, [&](auto &config) {
        config.text = "location /named { handler named; }";
        config.site = target.default_site().get();
    });
}

} // namespace

int main(int, char **arguments) {
    edge::server first([](auto &options) {
        options.cleanup = [](void *) { say("cleaned up"); };
        options.log = [](void *, const edge_log_record *record) { say(record->message); };
    });
    const edge::server server = std::move(first);
    configure(server, server, arguments[1], "1");
    running = server.get();
    std::signal(SIGTERM, [](int) { edge_stop(running); });
    int status = server.open();
    for (say("listening"); status == EDGE_OK;
         status = server.poll([](auto &o) { o.wait_us = 10000; })) {
        if (!wants_reload.exchange(false))
            continue;
        const edge::server draft;
        configure(draft, server, arguments[1], "2");
        say(server.reload(draft) < 0 ? "not reloaded" : "reloaded");
    }
    say(std::string(server.error()).c_str());
    return status != EDGE_STOPPED;
}
