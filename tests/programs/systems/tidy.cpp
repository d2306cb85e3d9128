// Leaves nothing live but what the C and C++ libraries keep, unless it is given an argument.
#include <iostream>
#include <stdexcept>
#include <thread>
#include <vector>

static char *volatile kept;

__attribute__((noinline)) static void fill()
{
    std::vector<char> bytes(4000);
    kept = bytes.data();
}

__attribute__((noinline)) static void forget()
{
    kept = new char[64];
}

int main(int count, char **)
{
    std::thread([] { delete[](kept = new char[8]); }).join();
    try {
        fill();
        throw std::runtime_error("exceptions still work");
    } catch (const std::exception &error) {
        std::cout << error.what() << '\n';
    }
    if (count > 1)
        forget();
}
