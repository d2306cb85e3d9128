// Boost.Context's fibers come and go on two threads, with each of its ways of getting a stack.
#include "testing.h"

#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <thread>
#include <vector>

namespace context = boost::context;

static SITE void inner()
{
    keep(malloc(100));
}

static SITE void large_frame()
{
    char buffer[8192];
    keep(buffer);
    inner();
    keep(nullptr);
}

static context::fiber serve(context::fiber &&scheduler)
{
    for (int turn = 0; turn < 5; turn++) {
        large_frame();
        scheduler = std::move(scheduler).resume();
    }
    return std::move(scheduler);
}

template <class Stacks> static void take_turns(Stacks stacks)
{
    std::vector<context::fiber> fibers(16);
    for (size_t turn = 0; turn < 1000; turn++) {
        context::fiber &fiber = fibers[turn * 7 % fibers.size()];
        fiber = context::fiber(std::allocator_arg, stacks, serve);
        fiber = std::move(fiber).resume();
        fiber = std::move(fiber).resume();
    }
}

static void use_every_kind_of_stack()
{
    take_turns(context::fixedsize_stack(64 << 10));
    take_turns(context::fixedsize_stack(40 << 20)); // Too large for malloc to keep it mapped.
    take_turns(context::protected_fixedsize_stack(64 << 10));
    take_turns(context::pooled_fixedsize_stack(64 << 10));
}

int main()
{
    std::thread(use_every_kind_of_stack).join();
    use_every_kind_of_stack();
}
