// One factory feeds several containers, of every kind of root. Each Client retains 4,096 bytes and
// a block of its own. After a line of input, the audit gains 1,000 more.
#include "testing.h"

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

struct Client {
    long id;
    std::vector<char> buffer;
};
using Handle = std::shared_ptr<Client>;

SITE Handle make_client(long id)
{
    auto client = std::make_shared<Client>();
    client->id = id;
    client->buffer.resize(4096);
    return client;
}

struct Timer {
    std::function<void()> callback;
};

struct Connection {
    std::shared_ptr<Timer> timer;
    std::vector<char> input;
};

struct Shape {
    virtual ~Shape() = default;
};

struct Circle : Shape {
    std::vector<char> outline = std::vector<char>(1000);
};

struct Server {
    std::unordered_map<long, Handle> active;
    std::deque<Handle> recent;
    std::map<long, Handle> cache;
    std::vector<Handle> audit;
};

struct Registry {
    std::list<Handle> waiting;
    std::vector<std::unique_ptr<Shape>> shapes;
};

namespace app
{
std::unique_ptr<Registry> registry;
}
thread_local std::vector<Handle> scratch;

SITE void lose_cycle()
{
    auto connection = std::make_shared<Connection>();
    connection->input.resize(512);
    connection->timer = std::make_shared<Timer>();
    connection->timer->callback = [connection] { connection->input.clear(); };
}

SITE void fill(Server &server)
{
    for (int i = 0; i < 50; i++)
        lose_cycle();
    server.audit.reserve(3000);
    for (long id = 0; id < 2000; id++)
        server.audit.push_back(make_client(id));
    for (long id = 0; id < 300; id++)
        server.cache[id] = make_client(id);
    for (long id = 0; id < 200; id++)
        server.recent.push_back(server.active[id] = make_client(id));
    app::registry = std::make_unique<Registry>();
    app::registry->shapes.reserve(40);
    scratch.reserve(50);
    for (long id = 0; id < 100; id++)
        app::registry->waiting.push_back(make_client(id));
    for (int i = 0; i < 40; i++)
        app::registry->shapes.push_back(std::make_unique<Circle>());
    for (long id = 0; id < 50; id++)
        scratch.push_back(make_client(id));
}

// Overwrites the pointers that earlier calls have left on the stack.
SITE void wipe_stack()
{
    char room[16 << 10] = {};
    keep(room);
}

int main()
{
    Server server;
    fill(server);
    wipe_stack();
    free(keep(malloc(2 << 20))); // The heap passes 12 MiB only here.
    checkpoint();
    for (long id = 0; id < 1000; id++)
        server.audit.push_back(make_client(id));
    checkpoint();
}
