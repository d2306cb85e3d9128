/* Leaves frames in every way but by returning, and allocates on the way. */
#include "hazards.h"

#include <csetjmp>

static int destructions;

DEFINE_SITE(in_destructor, 101)
DEFINE_SITE(while_cancelled, 1 << 20)

struct guard {
    void *block = keep(operator new(100));

    ~guard()
    {
        operator delete(block);
        in_destructor();
        destructions++;
    }
};

static SITE void nest(int depth, void (*leave)())
{
    guard held;
    if (depth > 1)
        nest(depth - 1, leave);
    else
        leave();
}

static void exceptions()
{
    for (int i = 0; i < 10; i++) {
        try {
            nest(10, [] { throw 1; });
        } catch (int) {
        }
    }
    REQUIRE(destructions == 100);
}

static void thread_exit()
{
    auto body = [](void *) -> void * {
        nest(100, [] { pthread_exit(nullptr); });
        return nullptr;
    };
    join(start_thread(body, nullptr));
    REQUIRE(destructions == 100);
}

static bool has_survived;

/* This is the thread's first allocation, and there are enough of them to make the tracker log,
 * write history and grow its file. */
static void *be_cancelled(void *)
{
    pthread_cancel(pthread_self());
    for (int i = 0; i < 20; i++)
        while_cancelled();
    nest(100, [] {
        has_survived = true;
        pthread_testcancel();
    });
    return nullptr;
}

static void cancellation()
{
    REQUIRE(join(start_thread(be_cancelled, nullptr)) == PTHREAD_CANCELED);
    REQUIRE(has_survived && destructions == 100);
}

static jmp_buf landing;

DEFINE_SITE(before_jump, 102)
DEFINE_SITE(after_jump, 103)

static SITE void dive(int depth)
{
    if (depth > 1) {
        dive(depth - 1);
    } else if (before_jump()) {
        longjmp(landing, 1);
    }
    keep(nullptr);
}

static SITE void jumps()
{
    for (volatile int i = 0; i < 10; i = i + 1) {
        if (!setjmp(landing))
            dive(10);
        after_jump();
    }
}

int main(int argc, char **argv)
{
    OFFER_SCENARIO(exceptions);
    OFFER_SCENARIO(thread_exit);
    OFFER_SCENARIO(cancellation);
    OFFER_SCENARIO(jumps);
    return 2;
}
