// Holds blocks by pointers that do not lead into them, and loses 1,000 blocks of no bytes. An
// argument makes it reserve much address space too, or end without libc's exit.
#include "testing.h"

#include <csignal>
#include <cstdint>
#include <cstring>
#include <sys/mman.h>
#include <sys/syscall.h>

struct Item {
    ~Item() { keep(this); }
};

struct alignas(32) WideItem : Item {
};

Item *volatile items;
WideItem *volatile wide_items;
volatile uintptr_t tagged;

SITE void hold(size_t count)
{
    items = new Item[count];
    wide_items = new WideItem[count];
    tagged = reinterpret_cast<uintptr_t>(malloc(100)) | uintptr_t{0x8001} << 48;
    const stack_t stack = {malloc(65536), 0, 65536};
    REQUIRE(sigaltstack(&stack, nullptr) == 0);
}

SITE void hold_in_reservation()
{
    const size_t bytes = size_t{64} << 30;
    void *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(start != MAP_FAILED);
    static_cast<void **>(start)[bytes / sizeof(void *) * 3 / 4] = malloc(99);
}

SITE void lose_empty_blocks()
{
    for (int i = 0; i < 1000; i++)
        keep(malloc(0)); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    lose_empty_blocks();
    hold(0);
    if (strcmp(scene, "reserve") == 0)
        hold_in_reservation();
    if (strcmp(scene, "raw_exit") == 0)
        syscall(SYS_exit_group, 0);
    if (strcmp(scene, "kill") == 0)
        raise(SIGKILL);
}
