/* Allocates at random from a few sites, and counts the truth itself.
 *
 * Usage: logged THREADS EVENTS [reset|label]. The threads run one after the other and share their
 * blocks. Then a last block makes a peak, and half of the blocks are freed after it. */
#include "testing.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

enum { SITES = 5, SLOTS = 2000, CLASSES = 32 };

static struct {
    long blocks[CLASSES], bytes[CLASSES], reallocs, moved_bytes;
} truth[SITES];
static struct {
    void *block;
    size_t bytes;
    int site;
} slots[SLOTS];
static uint64_t state = 1;
static long events;
static int (*push_label)(const char *);

static unsigned draw(unsigned limit)
{
    state = state * 6364136223846793005 + 1442695040888963407;
    return (unsigned)(state >> 33) % limit;
}

#define ALLOCATOR(name)                                                                            \
    static SITE void *name(size_t bytes)                                                           \
    {                                                                                              \
        return keep(malloc(bytes));                                                                \
    }
ALLOCATOR(fixed)
ALLOCATOR(narrow)
ALLOCATOR(wide)
ALLOCATOR(late)
ALLOCATOR(ballast)

static SITE void *resized(void *block, size_t bytes)
{
    return keep(realloc(block, bytes));
}

static size_t size_for(int site)
{
    if (site == 0)
        return 4096;
    if (site == 1)
        return 2049 + draw(2048);
    if (site == 3)
        return draw(300) ? 512 : 9 << 20;
    return draw(1U << draw(19)) + (site == 4);
}

static void change_a_slot(void)
{
    static void *(*const allocators[])(size_t) = {fixed, narrow, wide, late};
    int site = (int)draw(SITES);
    __typeof__(slots[0]) *slot = &slots[draw(SLOTS)];
    size_t bytes = size_for(site);
    uintptr_t old = (uintptr_t)slot->block;
    if (site < 4)
        free(slot->block);
    slot->block = site < 4 ? allocators[site](bytes) : resized(slot->block, bytes);
    if (site == 4 && old) {
        truth[site].reallocs++;
        if ((uintptr_t)slot->block != old)
            truth[site].moved_bytes += (long)(bytes < slot->bytes ? bytes : slot->bytes);
    }
    slot->bytes = bytes;
    slot->site = site;
    int size_class = 0;
    while ((size_t)1 << size_class < bytes)
        size_class++;
    truth[site].blocks[size_class]++;
    truth[site].bytes[size_class] += (long)bytes;
}

static void *work(void *unused)
{
    for (long i = 0; i < events; i++) {
        if (push_label && i == events / 2)
            push_label("second half");
        change_a_slot();
    }
    return unused;
}

static void print_truth(void)
{
    static const char *const names[] = {"fixed", "narrow", "wide", "late", "resized"};
    for (int site = 0; site < SITES; site++) {
        long live = 0;
        for (int i = 0; i < SLOTS; i++)
            live += slots[i].block && slots[i].site == site;
        dprintf(1, "%s %ld %ld %ld", names[site], live, truth[site].reallocs,
                truth[site].moved_bytes);
        for (int i = 0; i < CLASSES; i++)
            dprintf(1, " %ld %ld", truth[site].blocks[i], truth[site].bytes[i]);
        dprintf(1, "\n");
    }
}

int main(int count, char **arguments)
{
    long threads = atol(arguments[1]);
    events = atol(arguments[2]);
    const char *variant = count > 3 ? arguments[3] : "";
    if (strcmp(variant, "label") == 0)
        push_label = (int (*)(const char *))dlsym(RTLD_DEFAULT, "heaptally_label_push");
    for (long i = 0; i < threads; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
        if (i == threads / 2 && strcmp(variant, "reset") == 0) {
            REQUIRE(((int (*)(void))dlsym(RTLD_DEFAULT, "heaptally_reset"))() == 0);
            memset(truth, 0, sizeof truth);
        }
    }
    print_truth();
    free(ballast(1 << 30));
    for (int i = 0; i < SLOTS; i += 2)
        free(slots[i].block);
}
