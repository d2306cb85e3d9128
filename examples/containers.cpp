// Watches single containers, and asserts how often a piece of code allocates.
//
//     c++ -std=c++17 -g containers.cpp $(pkg-config --cflags --libs heaptally-malloc)
#include <heaptally.hpp>

#include <iostream>
#include <vector>

template <class Watched> static void show(const Watched &watched)
{
    std::cout << watched.name() << ": " << watched.usage().live_bytes << " bytes\n";
}

static void run()
{
    using watched_ints = heaptally::allocator<int>;
    std::vector<int, watched_ints> numbers(watched_ints::here());
    numbers.reserve(1000);
    show(numbers.get_allocator());

    heaptally::memory_resource resource("request");
    std::pmr::vector<double> weights(500, &resource);
    show(resource);

    std::vector<char> document;
    {
        heaptally::label label("parser");
        document.resize(3000);
    }
    std::cout << "parser: " << heaptally::label_usage("parser").live_bytes << " bytes\n";

    heaptally::scope scope;
    numbers.assign(1000, 7);
    uint64_t within_capacity = scope.allocations();
    numbers.push_back(8);
    std::cout << "allocations: " << within_capacity << ", then " << scope.allocations()
              << std::endl;
    heaptally_snapshot_print(scope.stacks().get(), HEAPTALLY_TABLE_STACKS, 1, 1);
}

int main()
{
    try {
        run();
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
