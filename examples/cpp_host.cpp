// A C++17 host, which answers on its main thread while the server runs on its own. It counts the
// words that are posted to it, and stops after a request for /quit.
#include <edge/edge.h>

#include <condition_variable>
#include <deque>
#include <iostream>
#include <iterator>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>

namespace {

// The EDGE_* macros are C; this is all that they do.
template <typename Options> Options options() {
    Options made{};
    made.size = sizeof made;
    return made;
}

using Server = std::unique_ptr<edge_server, decltype(&edge_server_free)>;
using Request = std::unique_ptr<edge_request, decltype(&edge_request_release)>;

class Inbox {
  public:
    // No exception may pass through the library.
    static void put(void *user, edge_request *request) noexcept {
        auto &inbox = *static_cast<Inbox *>(user);
        const std::lock_guard guard(inbox.lock);
        inbox.requests.emplace_back(edge_request_retain(request), edge_request_release);
        inbox.filled.notify_one();
    }

    Request take() {
        std::unique_lock guard(lock);
        filled.wait(guard, [this] { return !requests.empty(); });
        Request request = std::move(requests.front());
        requests.pop_front();
        return request;
    }

  private:
    std::mutex lock;
    std::condition_variable filled;
    std::deque<Request> requests;
};

void count_words(edge_request *request) {
    std::istringstream body(edge_request_body(request, nullptr));
    using Words = std::istream_iterator<std::string>;
    const std::string text = std::to_string(std::distance(Words(body), Words())) + " words\n";
    auto response = options<edge_response>();
    response.bytes = text.data();
    response.length = static_cast<int64_t>(text.size());
    response.is_text = EDGE_ON;
    edge_respond(request, &response);
}

} // namespace

int main(int count, char **arguments) {
    if (count != 2) {
        std::cerr << "usage: cpp_host ADDRESS\n";
        return 2;
    }
    const Server server(edge_server_new(nullptr), edge_server_free);
    Inbox inbox; // After the server, so that its requests are released first.

    auto listen = options<edge_listen_options>();
    listen.address = arguments[1];
    edge_listen(server.get(), &listen);
    auto location = options<edge_location_options>();
    location.prefix = "/";
    location.handler = Inbox::put;
    location.handler_user = &inbox;
    edge_location_add(server.get(), &location);
    if (edge_start(server.get()) < 0) {
        std::cerr << edge_server_error(server.get()) << '\n';
        return 1;
    }

    for (bool quits = false; !quits;) {
        const Request request = inbox.take();
        quits = edge_request_path(request.get()) == std::string("/quit");
        count_words(request.get());
    }
    edge_stop(server.get());
    return edge_wait(server.get()) < 0 ? 1 : 0;
}
