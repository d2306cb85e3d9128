// With heaptally-malloc linked, malloc and new count once, and the API sees them.
#include "testing.h"

#include <cerrno>
#include <heaptally.h>

static SITE void hold()
{
    keep(malloc(1000));
    keep(new char[200]);
    delete static_cast<long *>(keep(new long));
}

int main()
{
    REQUIRE(heaptally_start(nullptr) == -EALREADY);
    heaptally_usage before = {}, after = {};
    REQUIRE(heaptally_process_usage(&before) == 0);
    hold();
    REQUIRE(heaptally_process_usage(&after) == 0);
    REQUIRE(after.live_bytes - before.live_bytes == 1200);
    REQUIRE(after.allocated_blocks - before.allocated_blocks == 3);
}
