// A C++17 host, which answers on its main thread while the server runs on its own. It counts the
// words that are posted to it, and stops after a request for /quit.
#include <edge/edge.hpp>

#include <condition_variable>
#include <deque>
#include <iostream>
#include <iterator>
#include <mutex>
#include <sstream>

namespace {

class Inbox {
  public:
    void put(const edge::request &request) {
        const std::lock_guard guard(lock);
        requests.push_back(request);
        filled.notify_one();
    }

    edge::request take() {
        std::unique_lock guard(lock);
        filled.wait(guard, [this] { return !requests.empty(); });
        edge::request request = requests.front();
        requests.pop_front();
        return request;
    }

  private:
    std::mutex lock;
    std::condition_variable filled;
    std::deque<edge::request> requests;
};

void count_words(const edge::request &request) {
    std::istringstream body{std::string(request.body())};
    using Words = std::istream_iterator<std::string>;
    request.respond(std::to_string(std::distance(Words(body), Words())) + " words\n");
}

} // namespace

int main(int count, char **arguments) {
    if (count != 2) {
        std::cerr << "usage: cpp_host ADDRESS\n";
        return 2;
    }
    const edge::server server;
    Inbox inbox; // After the server, so that its requests are released first.

    server.listen(arguments[1]);
    const edge::scope everything = server.root().location("/");
    everything.call(edge_set_limits, [](auto &limits) { limits.body_bytes = 65536; });
    everything.handle([&](const edge::request &request) { inbox.put(request); });
    if (server.start() < 0) {
        std::cerr << server.error() << '\n';
        return 1;
    }

    for (bool quits = false; !quits;) {
        const edge::request request = inbox.take();
        quits = request.path() == "/quit";
        count_words(request);
    }
    server.stop();
    return server.wait() < 0 ? 1 : 0;
}
