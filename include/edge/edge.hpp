/*
 * libedge for C++17: handles that release themselves, lambdas as callbacks, and string_view. It is
 * a thin layer, so the C headers are its reference, and get() gives the C handle for any other
 * call.
 *
 * Errors are the C API's codes, and a failed configuration call is sticky, so checking run() is
 * enough. A lambda is kept for as long as its configuration is in use, reloads included. An
 * exception that leaves a request's lambda gives the client 500, one that leaves a WebSocket's
 * closes it, and both go to the error log. Any other ends the program.
 */
#ifndef EDGE_EDGE_HPP
#define EDGE_EDGE_HPP

#include "edge.h"

#include <chrono>
#include <cstdio>
#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace edge {

/* Takes the place of the EDGE_* macros: a C options struct that is zeroed, and has its size. */
template <typename Options> struct options : Options {
    options() : Options{} {
        this->size = sizeof(Options);
    }
    /* `fill` sets the fields, as in [](auto &o) { o.body_bytes = 1024; }. */
    template <typename Fill, typename = std::enable_if_t<std::is_invocable_v<Fill &, Options &>>>
    options(Fill fill) : options() {
        fill(static_cast<Options &>(*this));
    }
    operator const Options *() const {
        return this;
    }
};

/* An argument that the C API needs a NUL after. It is copied only if it is a string_view. */
class c_string {
  public:
    c_string(const char *text) : pointer(text) {
    }
    c_string(const std::string &text) : pointer(text.c_str()) {
    }
    c_string(std::string_view text) : copy(text), pointer(copy.c_str()) {
    }
    c_string(const c_string &) = delete;
    c_string &operator=(const c_string &) = delete;
    operator const char *() const {
        return pointer;
    }

  private:
    std::string copy;
    const char *pointer;
};

using optional_text = std::optional<std::string_view>;
using header_list = std::initializer_list<std::pair<std::string_view, std::string_view>>;

namespace detail {

template <typename Type> struct identity { using type = Type; };

inline optional_text text_if_any(const char *text) {
    return text ? optional_text(text) : std::nullopt;
}

/* Always an exact length, so an empty view sends nothing. */
template <typename Options> options<Options> holding(std::string_view bytes) {
    options<Options> made;
    made.bytes = bytes.empty() ? "" : bytes.data();
    made.length = static_cast<int64_t>(bytes.size());
    return made;
}

inline options<edge_message> message_of(std::string_view bytes, bool is_text) {
    auto message = holding<edge_message>(bytes);
    message.is_text = is_text ? EDGE_ON : 0;
    return message;
}

/* An exception is logged without allocating, since it may be std::bad_alloc. */
template <typename Handle, typename Call>
bool returns_normally([[maybe_unused]] int (*log)(Handle *, int, const char *),
                      [[maybe_unused]] Handle *subject, Call call) noexcept {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
    try {
        call();
    } catch (const std::exception &error) {
        char line[256];
        std::snprintf(line, sizeof line, "a callback threw an exception: %.200s", error.what());
        log(subject, EDGE_LOG_ERROR, line);
        return false;
    } catch (...) {
        log(subject, EDGE_LOG_ERROR, "a callback threw an exception that is no std::exception");
        return false;
    }
#else
    call();
#endif
    return true;
}

/* A callback borrows its handle. Each copy retains it, and so may outlive the callback. */
template <typename Handle, Handle *(*Retain)(Handle *), void (*Release)(Handle *)> class handle {
  public:
    explicit handle(Handle *borrowed) : pointer(borrowed), is_retained(false) {
    }
    handle(const handle &other) : pointer(Retain(other.pointer)), is_retained(true) {
    }
    handle &operator=(const handle &other) {
        handle copy(other);
        std::swap(pointer, copy.pointer);
        std::swap(is_retained, copy.is_retained);
        return *this;
    }
    ~handle() {
        if (is_retained)
            Release(pointer);
    }
    Handle *get() const {
        return pointer;
    }

  private:
    Handle *pointer;
    bool is_retained;
};

/* The lambdas of one configuration. The library's `cleanup` deletes it. */
class callbacks {
  public:
    template <typename Function> Function *keep(Function function) {
        auto owned = std::make_shared<Function>(std::move(function));
        kept.push_back(owned);
        return owned.get();
    }
    edge_cleanup *hosts_cleanup = nullptr;
    void *hosts_cleanup_user = nullptr;

    static void release(void *user) noexcept {
        const std::unique_ptr<callbacks> self(static_cast<callbacks *>(user));
        self->kept.clear();
        if (self->hosts_cleanup)
            self->hosts_cleanup(self->hosts_cleanup_user);
    }

  private:
    std::vector<std::shared_ptr<void>> kept;
};

} // namespace detail

/* Copy it to answer later, from any thread. Destroy every copy before the server. */
class request : public detail::handle<edge_request, edge_request_retain, edge_request_release> {
  public:
    using handle::handle;

    /* These views last as long as the request. */
    std::string_view method() const {
        return edge_request_method(get());
    }
    std::string_view host() const {
        return edge_request_host(get());
    }
    std::string_view path() const {
        return edge_request_path(get());
    }
    std::string_view query() const {
        return edge_request_query(get());
    }
    std::string_view client() const {
        return edge_request_client(get());
    }
    optional_text header(const c_string &name) const {
        return detail::text_if_any(edge_request_header(get(), name));
    }
    optional_text param(const c_string &name) const {
        return detail::text_if_any(edge_request_param(get(), name));
    }
    optional_text arg(const c_string &name) const {
        return detail::text_if_any(edge_request_arg(get(), name));
    }
    optional_text form(const c_string &name) const {
        return detail::text_if_any(edge_request_form(get(), name));
    }
    optional_text cookie(const c_string &name) const {
        return detail::text_if_any(edge_request_cookie(get(), name));
    }
    std::string_view body() const {
        size_t length = 0;
        const char *bytes = edge_request_body(get(), &length);
        return {bytes, length};
    }

    int respond(const options<edge_response> &response) const {
        return edge_respond(get(), response);
    }
    int respond(std::string_view text) const {
        return respond(200, text);
    }
    /* With no text, a status of 400 and up gets the scope's error page. */
    int respond(int status, optional_text text = std::nullopt, header_list headers = {}) const {
        std::vector<std::string> copies;
        for (const auto &[name, value] : headers)
            copies.insert(copies.end(), {std::string(name), std::string(value)});
        std::vector<const char *> list;
        for (const std::string &copy : copies) {
            if (copy.find('\0') != std::string::npos)
                return EDGE_ERROR_INVALID;
            list.push_back(copy.c_str());
        }
        list.push_back(nullptr);
        auto response = text ? detail::holding<edge_response>(*text) : options<edge_response>();
        response.is_text = text ? EDGE_ON : 0;
        response.status = status;
        response.headers = list.data();
        return edge_respond(get(), response);
    }
    /* After a response with `streamed`. */
    int write(std::string_view bytes, bool is_last = false) const {
        auto chunk = detail::holding<edge_chunk>(bytes);
        chunk.last = is_last ? EDGE_ON : 0;
        return edge_response_write(get(), chunk);
    }
    /* Answers with server-sent events, which come from that topic. */
    int subscribe(const c_string &topic) const {
        const int status = edge_respond_with_events(get(), nullptr);
        return status < 0 && status != EDGE_ERROR_STATE ? status
                                                        : edge_request_subscribe(get(), topic);
    }
    int proceed() const {
        return edge_request_proceed(get());
    }
    int abort() const {
        return edge_request_abort(get());
    }
};

class websocket
    : public detail::handle<edge_websocket, edge_websocket_retain, edge_websocket_release> {
  public:
    using handle::handle;

    int send(std::string_view text) const {
        return edge_websocket_send(get(), detail::message_of(text, true));
    }
    int send_binary(std::string_view bytes) const {
        return edge_websocket_send(get(), detail::message_of(bytes, false));
    }
    int subscribe(const c_string &topic) const {
        return edge_websocket_subscribe(get(), topic);
    }
    int close(int code = 1000, const c_string &reason = "") const {
        return edge_websocket_close(get(), code, reason);
    }
};

using request_callback = std::function<void(const request &)>;

/* Any of them may be empty. */
struct websocket_callbacks {
    std::function<void(const websocket &, const request &handshake)> on_open = {};
    std::function<void(const websocket &, std::string_view message, bool is_text)> on_message = {};
    std::function<void(const websocket &, int code)> on_close = {};
};

namespace detail {

inline void call_for_request(void *user, edge_request *borrowed) noexcept {
    const request current(borrowed);
    if (!returns_normally(edge_request_log, borrowed,
                          [&] { (*static_cast<request_callback *>(user))(current); }) &&
        current.respond(500) == EDGE_ERROR_STATE)
        current.abort();
}

template <typename Function, typename... Arguments>
void call_for_socket(const Function &function, edge_websocket *borrowed,
                     const Arguments &...arguments) noexcept {
    const websocket socket(borrowed);
    if (function &&
        !returns_normally(edge_websocket_log, borrowed, [&] { function(socket, arguments...); }))
        socket.close(1011);
}

inline options<edge_websocket_options> with_callbacks(options<edge_websocket_options> given,
                                                      websocket_callbacks *kept) {
    given.user = kept;
    given.on_open = [](void *user, edge_websocket *socket, edge_request *handshake) {
        call_for_socket(static_cast<websocket_callbacks *>(user)->on_open, socket,
                        request(handshake));
    };
    given.on_message = [](void *user, edge_websocket *socket, const edge_message *message) {
        const auto *bytes =
            message->text ? message->text : static_cast<const char *>(message->bytes);
        call_for_socket(static_cast<websocket_callbacks *>(user)->on_message, socket,
                        std::string_view(bytes, static_cast<size_t>(message->length)),
                        message->text != nullptr);
    };
    given.on_close = [](void *user, edge_websocket *socket, int code, const char *) {
        call_for_socket(static_cast<websocket_callbacks *>(user)->on_close, socket, code);
    };
    return given;
}

} // namespace detail

/* The server's scope, a site or a location. Its server owns it. */
class scope {
  public:
    edge_scope *get() const {
        return pointer;
    }

    /* Makes any C call that takes a scope, as in call(edge_set_limits, [](auto &o) { ... }). */
    template <typename Result, typename Options>
    Result call(Result (*function)(edge_scope *, const Options *),
                const typename detail::identity<options<Options>>::type &given) const {
        return function(pointer, given);
    }

    /* Adds a location inside this scope, so that it has this scope's guards and hooks. */
    scope location(options<edge_location_options> given) const {
        given.parent = pointer == edge_server_scope(owner) ? nullptr : pointer;
        return {owner, pointer ? edge_location_add(owner, given) : nullptr, kept};
    }
    scope location(const c_string &prefix) const {
        return location([&](edge_location_options &o) { o.prefix = prefix; });
    }

    /* These set `on_request` and `user` in the options, and leave the rest to you. */
    int handle(request_callback callback, const options<edge_handler_options> &given = {}) const {
        return edge_handle(pointer, calling(std::move(callback), given));
    }
    int route(const c_string &method, const c_string &path, request_callback callback,
              const options<edge_handler_options> &given = {}) const {
        return edge_route(pointer, method, path, calling(std::move(callback), given));
    }
    int hook(request_callback callback, const options<edge_hook_options> &given = {}) const {
        return edge_hook_add(pointer, calling(std::move(callback), given));
    }
    int serve_websocket(websocket_callbacks callbacks,
                        const options<edge_websocket_options> &given = {}) const {
        return edge_serve_websocket(pointer,
                                    detail::with_callbacks(given, keep(std::move(callbacks))));
    }

  private:
    friend class server;
    scope(edge_server *its_server, edge_scope *own, detail::callbacks *callbacks)
        : owner(its_server), pointer(own), kept(callbacks) {
    }

    template <typename Function> Function *keep(Function function) const {
        return owner ? kept->keep(std::move(function)) : nullptr;
    }
    template <typename Options>
    options<Options> calling(request_callback callback, options<Options> given) const {
        given.on_request = callback ? detail::call_for_request : nullptr;
        given.user = keep(std::move(callback));
        return given;
    }

    edge_server *owner;
    edge_scope *pointer;
    detail::callbacks *kept;
};

/* Destroying a server that still runs stops it at once. It can be moved, but not copied. */
class server {
  public:
    explicit server(options<edge_server_options> given = {}) {
        auto callbacks = std::make_unique<detail::callbacks>();
        callbacks->hosts_cleanup = std::exchange(given.cleanup, detail::callbacks::release);
        callbacks->hosts_cleanup_user = std::exchange(given.cleanup_user, callbacks.get());
        owned.reset(edge_server_new(given));
        kept = owned ? callbacks.release() : nullptr;
    }

    edge_server *get() const {
        return owned.get();
    }
    std::string_view error() const {
        return edge_server_error(get());
    }

    /* Makes any C call that takes a server, as in call(edge_zone_add, [](auto &o) { ... }). */
    template <typename Result, typename Options>
    Result call(Result (*function)(edge_server *, const Options *),
                const typename detail::identity<options<Options>>::type &given) const {
        return function(get(), given);
    }

    /* What every site inherits from. Its locations and routes go to the default site. */
    scope root() const {
        return {get(), edge_server_scope(get()), kept};
    }
    scope default_site() const {
        return {get(), edge_default_site(get()), kept};
    }
    scope site(const options<edge_site_options> &given) const {
        return {get(), edge_site_add(get(), given), kept};
    }
    int listen(const options<edge_listen_options> &given) const {
        return edge_listen(get(), given);
    }
    int listen(const c_string &address) const {
        return listen([&](edge_listen_options &o) { o.address = address; });
    }

    int load_config(const c_string &path) const {
        return call(edge_config_load, [&](edge_config_options &o) { o.path = path; });
    }
    int register_handler(const c_string &name, request_callback callback,
                         const options<edge_handler_options> &given = {}) const {
        return edge_handler_register(get(), name, root().calling(std::move(callback), given));
    }
    int register_hook(const c_string &name, request_callback callback,
                      const options<edge_hook_options> &given = {}) const {
        return edge_hook_register(get(), name, root().calling(std::move(callback), given));
    }
    int register_websocket(const c_string &name, websocket_callbacks callbacks,
                           const options<edge_websocket_options> &given = {}) const {
        return edge_websocket_register(
            get(), name, detail::with_callbacks(given, root().keep(std::move(callbacks))));
    }

    int run() const {
        return edge_run(get());
    }
    int start() const {
        return edge_start(get());
    }
    int open() const {
        return edge_open(get());
    }
    int poll(const options<edge_poll_options> &given = {}) const {
        return edge_poll(get(), given);
    }
    int reload(const server &draft) const {
        return edge_reload(get(), draft.get());
    }
    int stop() const {
        return edge_stop(get());
    }
    int wait() const {
        return edge_wait(get());
    }
    int port() const {
        return edge_port(get());
    }

    int publish(const c_string &topic, std::string_view text) const {
        return edge_publish(get(), topic, detail::message_of(text, true));
    }
    int publish_binary(const c_string &topic, std::string_view bytes) const {
        return edge_publish(get(), topic, detail::message_of(bytes, false));
    }

    /* These three return a number for cancel(), or a negative code. */
    int64_t after(std::chrono::milliseconds delay, std::function<void()> callback) const {
        return add_timer(delay.count() < 0 ? 0 : delay.count(), 0, std::move(callback));
    }
    int64_t every(std::chrono::milliseconds interval, std::function<void()> callback) const {
        return add_timer(0, interval.count(), std::move(callback));
    }
    int64_t fetch(const c_string &url, std::function<void(const edge_fetch_response &)> callback,
                  options<edge_fetch_options> given = {}) const {
        using function = decltype(callback);
        given.url = url;
        given.on_response = [](void *user, const edge_fetch_response *response) noexcept {
            (*std::unique_ptr<function>(static_cast<function *>(user)))(*response);
        };
        return hand_over(edge_fetch, given, std::move(callback));
    }
    int cancel(int64_t id) const {
        return edge_cancel(get(), id);
    }

  private:
    /* On success the library has the lambda, and its final callback deletes it. */
    template <typename Options, typename Function>
    int64_t hand_over(int (*add)(edge_server *, const Options *), options<Options> given,
                      Function callback) const {
        auto function = std::make_unique<Function>(std::move(callback));
        int64_t id = 0;
        given.user = function.get();
        given.id = &id;
        const int status = *function ? add(get(), given) : EDGE_ERROR_INVALID;
        return status < 0 ? status : (static_cast<void>(function.release()), id);
    }

    int64_t add_timer(int64_t delay_ms, int64_t interval_ms, std::function<void()> callback) const {
        using function = decltype(callback);
        options<edge_timer_options> given;
        given.delay_ms = delay_ms;
        given.interval_ms = interval_ms;
        given.on_fire = [](void *user) noexcept { (*static_cast<function *>(user))(); };
        given.on_end = [](void *user, int) noexcept { delete static_cast<function *>(user); };
        return hand_over(edge_timer_add, given, std::move(callback));
    }

    struct deleter {
        void operator()(edge_server *freed) const {
            edge_server_free(freed);
        }
    };
    std::unique_ptr<edge_server, deleter> owned;
    detail::callbacks *kept = nullptr;
};

} // namespace edge

#endif
