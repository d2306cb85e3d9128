// Loses blocks in several ways, and keeps one of 7,000 bytes reachable. Each size is distinct.
#include <cstdlib>
#include <cstring>

#ifdef __clang__
#define SITE __attribute__((noinline))
#else
#define SITE __attribute__((noinline, noclone))
#endif

static void *volatile pointer;
static void *volatile cache;

namespace shop
{

template <typename Item> struct Cart {
    SITE void add(Item item) { pointer = new Item[100]{item}; }
};

struct Cartographer {
    SITE Cartographer()
    {
        pointer = malloc(30); // the constructor
    }
};

static inline __attribute__((always_inline)) void grow(size_t bytes)
{
    pointer = calloc(1, bytes);
}

SITE static void load(const char *name)
{
    grow(5000);
    pointer = strdup(name);
}

} // namespace shop

extern "C" SITE void fill_cache()
{
    cache = malloc(7000);
}

SITE static void wipe_stack()
{
    volatile char bytes[8192] = {};
    pointer = nullptr;
    (void)bytes;
}

int main()
{
    shop::Cart<int>().add(1);
    shop::Cartographer();
    shop::load("a");
    fill_cache();
    wipe_stack();
}
