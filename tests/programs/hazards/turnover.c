/* Threads, blocks and signals that come and go. Each scenario takes one number. */
#include "hazards.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

__attribute__((weak)) int heaptally_label_push(const char *name);
__attribute__((weak)) int heaptally_label_pop(void);
__attribute__((weak)) int heaptally_reset(void);

DEFINE_SITE(left_behind, 200)
DEFINE_SITE(connection_buffer, 8000)
DEFINE_SITE(list_node, 24)

static size_t number;

static void run_one_after_another(size_t count, void *(*function)(void *))
{
    for (size_t i = 0; i < count; i++)
        join(start_thread(function, (void *)i));
}

static SITE void *at_depth(unsigned depth, size_t bytes)
{
    return keep(depth ? at_depth(depth - 1, bytes) : malloc(bytes));
}

static void *use_many_stacks(void *unused)
{
    (void)unused;
    for (unsigned depth = 0; depth < 100; depth++)
        free(at_depth(depth, 50));
    return left_behind();
}

static void many_stacks(void)
{
    run_one_after_another(number, use_many_stacks);
}

static bool is_over;
static size_t churned;

static void *churn(void *unused)
{
    (void)unused;
    while (!__atomic_load_n(&is_over, __ATOMIC_RELAXED)) {
        free(list_node());
        __atomic_fetch_add(&churned, 1, __ATOMIC_SEQ_CST);
    }
    return NULL;
}

/* Runs `number` threads before a reset and as many after it, while another thread allocates. Prints
 * bounds on that thread's allocations since the reset. */
static void reset_midway(void)
{
    run_one_after_another(number, use_many_stacks);
    pthread_t churner = start_thread(churn, NULL);
    while (!__atomic_load_n(&churned, __ATOMIC_SEQ_CST))
        sched_yield();
    size_t before = __atomic_load_n(&churned, __ATOMIC_SEQ_CST);
    REQUIRE(heaptally_reset() == 0);
    size_t after = __atomic_load_n(&churned, __ATOMIC_SEQ_CST);
    run_one_after_another(number, use_many_stacks);
    __atomic_store_n(&is_over, true, __ATOMIC_RELAXED);
    join(churner);
    printf("%zu %zu\n", churned - after, churned - before);
}

static SITE void *map_page(void)
{
    return keep(mmap(NULL, 64 << 10, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void *leave_mapping(void *unused)
{
    (void)unused;
    return map_page();
}

static void mappings(void)
{
    run_one_after_another(number, leave_mapping);
}

/* The scenario `mixed`: blocks of all sizes, some with a label, that other threads free or resize
 * while their own threads are being folded. `number` is the seed. */
static void *slots[8192];

static SITE void *resize(void *block, size_t bytes)
{
    return keep(realloc(block, bytes));
}

static size_t random_size(uint64_t *random)
{
    return next_random(random) % 1000 ? sizeof(size_t) + next_random(random) % 3000 : 9 << 20;
}

/* A block starts with its size. */
static void store_somewhere(uint64_t *random, size_t *block, size_t bytes)
{
    *block = bytes;
    void **slot = &slots[next_random(random) % COUNT_OF(slots)];
    free(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
}

static void *leave_some(void *index)
{
    uint64_t random = number << 32 | (size_t)index;
    pthread_setname_np(pthread_self(), (size_t)index % 2 ? "odd" : "even");
    for (uint32_t left = next_random(&random) % 6; left > 0; left--) {
        bool has_label = heaptally_label_push && next_random(&random) % 4 == 0;
        if (has_label)
            heaptally_label_push("request");
        size_t bytes = random_size(&random);
        store_somewhere(&random, at_depth(next_random(&random) % 4, bytes), bytes);
        if (has_label)
            heaptally_label_pop();
    }
    return NULL;
}

static void *resize_some(void *unused)
{
    (void)unused;
    for (uint64_t random = number; !__atomic_load_n(&is_over, __ATOMIC_RELAXED); usleep(50)) {
        void **slot = &slots[next_random(&random) % COUNT_OF(slots)];
        void *block = __atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL);
        size_t bytes = random_size(&random);
        if (block)
            store_somewhere(&random, resize(block, bytes), bytes);
    }
    return NULL;
}

static void mixed(void)
{
    pthread_t resizer = start_thread(resize_some, NULL);
    run_one_after_another(4000, leave_some);
    __atomic_store_n(&is_over, true, __ATOMIC_RELAXED);
    join(resizer);
    size_t bytes = 0, blocks = 0;
    for (size_t i = 0; i < COUNT_OF(slots); i++) {
        if (slots[i] && number % 2) {
            bytes += *(size_t *)slots[i];
            blocks++;
        } else {
            free(slots[i]);
        }
    }
    printf("%zu %zu\n", bytes, blocks);
}

static void *open_connection(void *index)
{
    return slots[(size_t)index] = connection_buffer();
}

/* Stays at the stack's maximum for a moment, lets go, and has the process's peak elsewhere. */
static void close_connections(void)
{
    usleep(300 * 1000);
    free(list_node());
    for (size_t i = 0; i < number; i++)
        free(slots[i]);
    free(keep(malloc(60 << 20)));
}

static void connections_in_turn(void)
{
    run_one_after_another(number, open_connection);
    close_connections();
}

static pthread_barrier_t barrier;

static void *hold_connection(void *index)
{
    open_connection(index);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void connections_at_once(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    pthread_barrier_init(&barrier, NULL, (unsigned)number + 1);
    for (size_t i = 0; i < number; i++)
        REQUIRE(pthread_create(&(pthread_t){0}, &attributes, hold_connection, (void *)i) == 0);
    pthread_barrier_wait(&barrier);
    close_connections();
}

static void *make_block(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "maker");
    return left_behind();
}

/* Resizes an ended thread's block to `number` bytes, unless that is 0. */
static void grow_elsewhere(void)
{
    void *block = join(start_thread(make_block, NULL));
    keep(number ? resize(block, number) : block);
}

static volatile size_t handler_calls;

static void allocate_in_handler(int signal_number)
{
    (void)signal_number;
    free(keep(malloc(1000)));
    handler_calls++;
}

/* Both sizes come from separate, primed bins of glibc's thread cache, so glibc itself is safe. */
static void signals(void)
{
    free(keep(malloc(1000)));
    free(list_node());
    signal(SIGALRM, allocate_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (handler_calls < number)
        free(list_node());
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

/* Frees `number` blocks in the order of their allocation, or in a scattered one. */
static void fill_and_empty(size_t stride)
{
    size_t bytes = number * sizeof(void *);
    void **blocks = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(blocks != MAP_FAILED);
    for (size_t i = 0; i < number; i++)
        blocks[i] = list_node();
    for (size_t i = 0; i < number; i++)
        free(blocks[i * stride % number]);
    munmap(blocks, bytes);
}

static void empty_in_order(void)
{
    fill_and_empty(1);
}

static void empty_scattered(void)
{
    fill_and_empty(1000003);
}

/* Keeps filling and emptying a few pages of the table, which a sweep may find empty at any time. */
static void *flicker(void *unused)
{
    (void)unused;
    while (!__atomic_load_n(&is_over, __ATOMIC_RELAXED)) {
        void *blocks[3000];
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            blocks[i] = list_node();
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            free(blocks[i]);
    }
    return NULL;
}

static void empty_beside_thread(void)
{
    pthread_t other = start_thread(flicker, NULL);
    empty_in_order();
    number *= 2;
    empty_in_order();
    __atomic_store_n(&is_over, true, __ATOMIC_RELAXED);
    join(other);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    number = strtoul(argv[2], NULL, 10);
    OFFER_SCENARIO(many_stacks);
    OFFER_SCENARIO(reset_midway);
    OFFER_SCENARIO(mappings);
    OFFER_SCENARIO(mixed);
    OFFER_SCENARIO(connections_in_turn);
    OFFER_SCENARIO(connections_at_once);
    OFFER_SCENARIO(grow_elsewhere);
    OFFER_SCENARIO(signals);
    OFFER_SCENARIO(empty_in_order);
    OFFER_SCENARIO(empty_scattered);
    OFFER_SCENARIO(empty_beside_thread);
    return 2;
}
