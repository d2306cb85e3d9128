/* Every block is allocated deep inside the standard library. */
#include "testing.h"

#include <array>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

namespace shop
{

template <typename Item> SITE std::vector<Item> make_shelf(size_t count)
{
    std::vector<Item> shelf(count); /* the shelf */
    keep(shelf.data());
    return shelf;
}

struct Cart {
    std::list<long> items;

    __attribute__((always_inline)) void add(long item) { items.push_back(item); /* an item */ }
};

SITE void fill(Cart &cart)
{
    for (long i = 0; i < 1000; i++)
        cart.add(i);
}

SITE void describe()
{
    std::string text(4095, 'x'); /* the text */
    keep(&text[0]);
}

} // namespace shop

/* Not Rust's crate of that name. */
namespace core
{

SITE void start()
{
    keep(std::make_unique<std::array<char, 7000>>().release()); /* the engine */
}

} // namespace core

int main()
{
    auto shelf = shop::make_shelf<int>(1 << 20);
    shop::Cart cart;
    shop::fill(cart);
    shop::describe();
    core::start();
    std::function<void()> callback = [] {
        keep(new char[300]); /* the callback */
    };
    callback();
    return 0;
}
