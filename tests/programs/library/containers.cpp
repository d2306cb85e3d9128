// heaptally.hpp with the standard containers, at first without a tracker.
#include "testing.h"

#include <heaptally.hpp>
#include <list>
#include <map>
#include <vector>

using ints = heaptally::allocator<int>;

static void without_a_tracker()
{
    heaptally::label label("early");
    REQUIRE(!label && heaptally::process_usage().live_bytes == 0);
#ifdef __cpp_exceptions
    try {
        heaptally::scope scope;
        REQUIRE(false);
    } catch (const std::system_error &error) {
        REQUIRE(error.code().value() == ENODATA);
    }
#else
    REQUIRE(heaptally::scope().allocations() == UINT64_MAX);
#endif
}

static void pools_follow_contents()
{
    std::vector<int, ints> one(100, 0, ints("one")), other(10, 0, ints("other"));
    one.swap(other);
    REQUIRE(one.get_allocator().usage().live_bytes == 40);
    one = std::move(other);
    REQUIRE(one.get_allocator().name() == std::string("one"));
    other.assign(5, 0);
    REQUIRE(one.get_allocator().usage().live_bytes == 420);
}

static void nodes_count()
{
    std::list<int, ints> list(3);
    std::map<int, int, std::less<>, heaptally::allocator<std::pair<const int, int>>> map{{1, 2}};
    REQUIRE(list.get_allocator().usage().live_blocks == 3);
    REQUIRE(map.get_allocator().usage().live_blocks == 1);
    list.clear();
    REQUIRE(list.get_allocator().usage().live_bytes == 0);
}

static void alignment_is_kept()
{
    struct alignas(256) line {
        char bytes[256];
    };
    std::vector<line, heaptally::allocator<line>> lines(2);
    std::pmr::monotonic_buffer_resource arena;
    heaptally::memory_resource resource(&arena);
    REQUIRE(std::strstr(resource.name(), "containers.cpp:"));
    void *block = resource.allocate(100, 512);
    REQUIRE((uintptr_t)lines.data() % 256 == 0 && (uintptr_t)block % 512 == 0);
    REQUIRE(resource.usage().live_bytes == 100);
    resource.clear();
    REQUIRE(resource.usage().live_bytes == 0);
}

int main() // NOLINT(bugprone-exception-escape)
{
    without_a_tracker();
    pools_follow_contents();
    REQUIRE(heaptally_start(nullptr) == 0);
    nodes_count();
    alignment_is_kept();
    REQUIRE(heaptally::process_usage().allocated_blocks == 0);
}
