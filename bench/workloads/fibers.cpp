// 200 Boost.Context fibers take turns. Each fills a map under a frame that is larger than a page.
// usage: fibers TURNS
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

namespace context = boost::context;
using session = std::map<std::string, std::vector<std::string>>;

__attribute__((noinline)) static void handle(session &state, long request) {
    char line[6000];
    std::snprintf(line, sizeof line, "a header of request %ld", request % 7);
    auto &values = state[line];
    values.push_back(std::string(line) + " has a value");
    if (values.size() > 3) state.erase(line);
}

int main(int argc, char **argv) {
    std::vector<context::fiber> fibers;
    for (int i = 0; i < 200; i++) {
        fibers.emplace_back(std::allocator_arg, context::protected_fixedsize_stack(64 << 10),
                            [](context::fiber &&scheduler) {
            session state;
            for (long request = 0;; request++) {
                handle(state, request);
                scheduler = std::move(scheduler).resume();
            }
            return std::move(scheduler);
        });
    }
    for (long turn = argc == 2 ? std::atol(argv[1]) : 0; turn > 0; turn--) {
        context::fiber &fiber = fibers[turn % fibers.size()];
        fiber = std::move(fiber).resume();
    }
}
