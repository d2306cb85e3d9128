/* Every form of new and delete, and the ways in which new fails. */
#include "hazards.h"

#include <new>
#include <sys/resource.h>

static constexpr std::align_val_t line{256};

static SITE void each_new_kept()
{
    keep(operator new(101));
    keep(operator new[](102));
    keep(operator new(103, std::nothrow));
    keep(operator new[](104, std::nothrow));
    REQUIRE(is_aligned(keep(operator new(105, line)), 256));
    REQUIRE(is_aligned(keep(operator new[](106, line)), 256));
    REQUIRE(is_aligned(keep(operator new(107, line, std::nothrow)), 256));
    REQUIRE(is_aligned(keep(operator new[](108, line, std::nothrow)), 256));
}

static SITE void each_delete()
{
    operator delete(keep(operator new(100)));
    operator delete[](keep(operator new[](100)));
    operator delete(keep(operator new(100)), 100);
    operator delete[](keep(operator new[](100)), 100);
    operator delete(keep(operator new(100)), std::nothrow);
    operator delete[](keep(operator new[](100)), std::nothrow);
    operator delete(keep(operator new(100, line)), line);
    operator delete[](keep(operator new[](100, line)), line);
    operator delete(keep(operator new(100, line)), 100, line);
    operator delete[](keep(operator new[](100, line)), 100, line);
    operator delete(keep(operator new(100, line)), line, std::nothrow);
    operator delete[](keep(operator new[](100, line)), line, std::nothrow);
    operator delete(keep(nullptr));
}

static void forms()
{
    each_new_kept();
    each_delete();
}

static int handler_calls;

static SITE void give_up_the_second_time()
{
    keep(operator new(200));
    if (++handler_calls % 2 == 0)
        std::set_new_handler(nullptr);
}

template <typename Call> static bool throws_bad_alloc(Call call)
{
    std::set_new_handler(give_up_the_second_time);
    try {
        keep(call());
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

static SITE void after_failures()
{
    keep(operator new(300));
}

static void failures()
{
    size_t huge = opaque(SIZE_MAX / 4);
    REQUIRE(throws_bad_alloc([=] { return operator new(huge); }));
    REQUIRE(throws_bad_alloc([=] { return operator new[](huge, line); }));
    REQUIRE(!throws_bad_alloc([=] { return operator new(huge, std::nothrow); }));
    REQUIRE(handler_calls == 6);
    after_failures();
}

static rlimit old_limit;

static void lift_limit()
{
    handler_calls++;
    REQUIRE(setrlimit(RLIMIT_AS, &old_limit) == 0);
}

static SITE void saved_by_handler()
{
    keep(operator new(1 << 30));
}

static void rescue()
{
    getrlimit(RLIMIT_AS, &old_limit);
    const rlimit low = {1 << 30, old_limit.rlim_max};
    REQUIRE(setrlimit(RLIMIT_AS, &low) == 0);
    std::set_new_handler(lift_limit);
    saved_by_handler();
    REQUIRE(handler_calls == 1);
}

int main(int argc, char **argv)
{
    OFFER_SCENARIO(forms);
    OFFER_SCENARIO(failures);
    OFFER_SCENARIO(rescue);
    return 2;
}
