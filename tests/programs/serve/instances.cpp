// Eight sites of 1,000,000 bytes each, whose names differ too deep inside to be shown.
#include "testing.h"

template <int> struct Number {
};
template <class> struct Box {
};

template <class> SITE void hold()
{
    keep(malloc(1000000));
}

template <int... numbers> void hold_each()
{
    (hold<Box<Box<Box<Number<numbers>>>>>(), ...);
}

int main()
{
    hold_each<1, 2, 3, 4, 5, 6, 7, 8>();
}
