// Has functions that are easy to confuse on the page:
//   init, static in first.cpp and in second.cpp   3,000 and 5,000 bytes
//   two lambdas of main                           7,000 and 11,000 bytes
//   a method with a very long name                one block of 1 MiB
//   xalloc, which two lines call                  100 and 200 blocks of 1 byte
#include "testing.h"

namespace a_namespace_with_a_long_name::and_another_one_inside_it
{
struct ClassWithAnEvenLongerName {
    SITE static void the_method() { keep(malloc(1 << 20)); }
};
} // namespace a_namespace_with_a_long_name::and_another_one_inside_it

extern "C" SITE void xalloc(int count)
{
    for (int i = 0; i < count; i++)
        keep(malloc(1));
}

void call_first();
void call_second();

int main()
{
    using a_namespace_with_a_long_name::and_another_one_inside_it::ClassWithAnEvenLongerName;
    ClassWithAnEvenLongerName::the_method();
    call_first();
    call_second();
    auto small = []() __attribute__((always_inline))
    {
        keep(malloc(7000));
    };
    auto large = []() __attribute__((always_inline))
    {
        keep(malloc(11000));
    };
    small();
    large();
    xalloc(100);
    xalloc(200);
    return 0;
}
