#include "runtime/interpose/preload/patch_paths.h"

#include "runtime/interpose/patch/wrappers.h"
#include "runtime/interpose/preload/paths.h"
#include "runtime/tracker/fast.h"

static void *(*record)(void *block, size_t bytes);

static ALWAYS_INLINE void *call_original(PATCH_PARAMETERS)
{
    (void)a4;
    return ((void *(*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t))site)(a0, a1, a2, a3);
}

static ALWAYS_INLINE void *call_new(PATCH_PARAMETERS)
{
    (void)a3;
    return processor_call_throwing(a0, a1, a2, (uintptr_t)site, a4, (uintptr_t)site);
}

static ALWAYS_INLINE void *call_free(const struct patch_site *site, uintptr_t block, uintptr_t a1,
                                     uintptr_t a2)
{
    if (__builtin_constant_p(a1))
        return ((void *(*)(uintptr_t))site)(block);
    return ((void *(*)(uintptr_t, uintptr_t, uintptr_t))site)(block, a1, a2);
}

#define ARGUMENTS a0, a1, a2, a3, a4, site

/* A marked thread's countdown is empty, so a nested call never takes the path for sampling. */
#define DEFINE_ALLOCATE(form, call, bytes)                                                         \
    static void *recording_##form(PATCH_PARAMETERS)                                                \
    {                                                                                              \
        if (UNLIKELY(this_thread.is_in_allocator))                                                 \
            return call(ARGUMENTS);                                                                \
        void *block;                                                                               \
        IN_ALLOCATOR(true, block = call(ARGUMENTS));                                               \
        return record(block, bytes);                                                               \
    }                                                                                              \
    static OUT_OF_LINE void *when_due_##form(PATCH_PARAMETERS)                                     \
    {                                                                                              \
        sampler_undo_skip(bytes);                                                                  \
        return recording_##form(ARGUMENTS);                                                        \
    }                                                                                              \
    static void *sampling_##form(PATCH_PARAMETERS)                                                 \
    {                                                                                              \
        if (UNLIKELY(!sampler_skips(bytes)))                                                       \
            return when_due_##form(ARGUMENTS);                                                     \
        if (this_thread.is_in_allocator)                                                           \
            __builtin_unreachable();                                                               \
        void *block;                                                                               \
        IN_ALLOCATOR(true, block = call(ARGUMENTS));                                               \
        return block;                                                                              \
    }

DEFINE_ALLOCATE(MALLOC, call_original, a0)
DEFINE_ALLOCATE(NEW, call_new, a0)
DEFINE_ALLOCATE(SECOND_IS_SIZE, call_original, a1)
DEFINE_ALLOCATE(CALLOC, call_original, wrapper_product(a0, a1))

static void *recording_PLAIN_MALLOC(PATCH_PARAMETERS)
{
    void *block = call_original(ARGUMENTS);
    return record(block, a0);
}

static void *sampling_PLAIN_MALLOC(PATCH_PARAMETERS)
{
    return LIKELY(sampler_skips(a0)) ? call_original(ARGUMENTS) : when_due_MALLOC(ARGUMENTS);
}

static void *free_when_sampling(PATCH_PARAMETERS)
{
    return UNLIKELY(sparse_may_hold(a0)) ? patch_wrap_FREE(ARGUMENTS) : call_original(ARGUMENTS);
}

/* `second` and `third` are the further arguments, or 0 if the function has none to keep. */
#define DEFINE_FREE(form, second, third)                                                           \
    static OUT_OF_LINE void *settling_##form(PATCH_PARAMETERS)                                     \
    {                                                                                              \
        (void)a1, (void)a2, (void)a3, (void)a4;                                                    \
        tracker_settle(NULL);                                                                      \
        return call_free(site, a0, second, third);                                                 \
    }                                                                                              \
    static void *counting_##form(PATCH_PARAMETERS)                                                 \
    {                                                                                              \
        (void)a1, (void)a2, (void)a3, (void)a4;                                                    \
        enum fast_result result = fast_free(a0);                                                   \
        if (result == FAST_DONE)                                                                   \
            return call_free(site, a0, second, third);                                             \
        return (result == FAST_REFUSED ? patch_wrap_FREE : settling_##form)(a0, second, third, 0,  \
                                                                            0, site);              \
    }                                                                                              \
    static void *recording_##form(PATCH_PARAMETERS)                                                \
    {                                                                                              \
        (void)a1, (void)a2, (void)a3, (void)a4;                                                    \
        if (LIKELY(a0 && !this_thread.is_in_allocator))                                            \
            tracker_freeing((void *)a0);                                                           \
        return call_free(site, a0, second, third);                                                 \
    }

DEFINE_FREE(PLAIN_FREE, 0, 0)
DEFINE_FREE(PLAIN_SIZED_FREE, a1, a2)

const struct patch_wrappers *patch_paths_wrappers(void)
{
    return &patch_wrappers;
}

void patch_paths_follow(enum tracker_path path)
{
    bool is_sampling = path == TRACKER_SAMPLE;
    STORE(record, paths_functions(path).record);
#define USE(form, wrapper) STORE(patch_wrappers.of_form[PATCH_FORM_##form], wrapper)
#define CHOOSE(form) USE(form, is_sampling ? sampling_##form : recording_##form)
    CHOOSE(MALLOC);
    CHOOSE(NEW);
    CHOOSE(SECOND_IS_SIZE);
    CHOOSE(CALLOC);
    USE(FREE, is_sampling ? free_when_sampling : patch_wrap_FREE);
    CHOOSE(PLAIN_MALLOC);
#define CHOOSE_FREE(form)                                                                          \
    USE(form, is_sampling             ? free_when_sampling                                         \
              : path == TRACKER_COUNT ? counting_##form                                            \
              : path == TRACKER_OFF   ? patch_wrap_FREE                                            \
                                      : recording_##form)
    CHOOSE_FREE(PLAIN_FREE);
    CHOOSE_FREE(PLAIN_SIZED_FREE);
}
