// C++ functions of each kind that gcc gives no linkage name. Each block's size tells its function.
#include "testing.h"

#define INLINED inline __attribute__((always_inline))

namespace shop
{
template <typename Item> struct Shelf {
    INLINED void stock(size_t count) { keep(malloc(count * sizeof(Item))); }
};

namespace
{
struct Clerk {
    INLINED void note() { keep(malloc(1002)); }
};
} // namespace

static INLINED void both_ways(size_t bytes)
{
    keep(malloc(bytes));
}

SITE static void open(int count)
{
    Shelf<char>().stock(count);
    Clerk().note();
    both_ways(1003);
    [](size_t bytes) __attribute__((always_inline))
    {
        keep(malloc(bytes));
    }
    (1005);
}
} // namespace shop

int main()
{
    shop::open(1001);
    void (*volatile not_inlined)(size_t) = shop::both_ways;
    not_inlined(1004);
    return 0;
}
