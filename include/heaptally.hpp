// C++17 conveniences over heaptally.h, whose contracts hold here too. A constructor that fails
// throws std::system_error, or without exceptions makes an object that counts nothing.
#ifndef HEAPTALLY_HPP
#define HEAPTALLY_HPP

#include "heaptally.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>

#if __has_include(<memory_resource>)
#include <memory_resource>
#endif

namespace heaptally
{

namespace detail
{

inline void check([[maybe_unused]] int result, [[maybe_unused]] const char *function)
{
#ifdef __cpp_exceptions
    if (result < 0)
        throw std::system_error(-result, std::generic_category(), function);
#endif
}

template <class Function, class... Arguments>
heaptally_usage usage_from(Function function, Arguments... arguments) noexcept
{
    heaptally_usage usage = {};
    usage.size = sizeof usage;
    function(arguments..., &usage);
    return usage;
}

} // namespace detail

// These are all zero where the C function fails, as it does before the start.
inline heaptally_usage process_usage() noexcept
{
    return detail::usage_from(heaptally_process_usage);
}

inline heaptally_usage thread_usage(pid_t tid = 0) noexcept
{
    return detail::usage_from(heaptally_thread_usage, tid);
}

inline heaptally_usage label_usage(const char *name) noexcept
{
    return detail::usage_from(heaptally_label_usage, name);
}

// Charges the thread's new blocks to a label while it lives. It never throws, so that a program
// runs the same without a tracker.
class label
{
public:
    explicit label(const char *name) noexcept : is_pushed_(heaptally_label_push(name) == 0) {}
    explicit label(const std::string &name) noexcept : label(name.c_str()) {}
    label(const label &) = delete;
    label &operator=(const label &) = delete;

    ~label()
    {
        if (is_pushed_)
            heaptally_label_pop();
    }

    // Whether the push succeeded.
    explicit operator bool() const noexcept { return is_pushed_; }

private:
    bool is_pushed_;
};

// Leaves the thread's new blocks out while it lives.
class untracked
{
public:
    untracked() noexcept { heaptally_untracked_begin(); }
    untracked(const untracked &) = delete;
    untracked &operator=(const untracked &) = delete;
    ~untracked() { heaptally_untracked_end(); }
};

struct snapshot_deleter {
    void operator()(heaptally_snapshot *taken) const noexcept { heaptally_snapshot_free(taken); }
};

using snapshot = std::unique_ptr<heaptally_snapshot, snapshot_deleter>;

// Counts the thread's allocations while it lives, for assertions:
//     heaptally::scope scope;
//     parse(text);
//     assert(scope.allocations() == 0);
// Its members throw as the constructor does. Without exceptions a failure gives the largest counts,
// so that an assertion never passes for lack of a tracker.
class scope
{
public:
    scope() { detail::check(heaptally_scope_begin(&scope_), "heaptally_scope_begin"); }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;
    ~scope() { heaptally_scope_end(scope_); }

    heaptally_usage usage() const
    {
        heaptally_usage usage = {};
        usage.size = sizeof usage;
        int result = heaptally_scope_usage(scope_, &usage);
        detail::check(result, "heaptally_scope_usage");
        if (result < 0)
            usage = {sizeof usage, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
        return usage;
    }

    uint64_t allocations() const { return usage().allocated_blocks; }
    uint64_t bytes() const { return usage().allocated_bytes; }

    // Where the allocations came from, most bytes first.
    snapshot stacks() const
    {
        heaptally_snapshot_options options = {sizeof options, HEAPTALLY_ORDER_ALLOCATED, 0};
        heaptally_snapshot *taken = nullptr;
        detail::check(heaptally_scope_snapshot(scope_, &options, &taken),
                      "heaptally_scope_snapshot");
        return snapshot(taken);
    }

private:
    heaptally_scope *scope_ = nullptr;
};

// Owns a heaptally_pool, and knows its name.
class pool
{
public:
    // With a line, the name is "FILE:LINE". A long name loses its start.
    explicit pool(const char *name, int line = 0)
    {
        const size_t longest = HEAPTALLY_MAX_NAME_BYTES - sizeof ":2147483647";
        name += std::strlen(name) - std::min(std::strlen(name), longest);
        if (line)
            std::snprintf(name_, sizeof name_, "%s:%d", name, line);
        else
            std::snprintf(name_, sizeof name_, "%s", name);
        detail::check(heaptally_pool_create(name_, &pool_), "heaptally_pool_create");
    }

    pool(const pool &) = delete;
    pool &operator=(const pool &) = delete;
    ~pool() { heaptally_pool_destroy(pool_); }

    const char *name() const noexcept { return name_; }
    heaptally_pool *get() const noexcept { return pool_; }
    heaptally_usage usage() const noexcept
    {
        return detail::usage_from(heaptally_pool_usage, pool_);
    }

private:
    heaptally_pool *pool_ = nullptr;
    char name_[HEAPTALLY_MAX_NAME_BYTES + 1];
};

// A standard allocator that counts one container's memory in a pool of its own:
//     std::vector<int, heaptally::allocator<int>> numbers{heaptally::allocator<int>::here()};
//     numbers.get_allocator().usage().live_bytes
// Copies of an allocator share its pool, and so do copies of the container. The pool follows the
// contents through a move or a swap. Memory comes from Upstream.
template <class T, class Upstream = std::allocator<T>> class allocator
{
    using traits = std::allocator_traits<Upstream>;

public:
    using value_type = T;
    using propagate_on_container_move_assignment = std::true_type;
    using propagate_on_container_swap = std::true_type;
    using is_always_equal = std::false_type;

    template <class U> struct rebind {
        using other = allocator<U, typename traits::template rebind_alloc<U>>;
    };

    // Profiles show the stack that made an allocator, whatever its name.
    allocator() : allocator("container") {}

    explicit allocator(const char *name, const Upstream &upstream = Upstream())
        : allocator(std::make_shared<pool>(name), upstream)
    {
    }

    // Makes an allocator that is named after the caller's file and line.
    static allocator here(const char *file = __builtin_FILE(), int line = __builtin_LINE())
    {
        return allocator(std::make_shared<pool>(file, line), Upstream());
    }

    // A move copies, because a container that was moved from may allocate again.
    allocator(const allocator &) noexcept = default;
    allocator &operator=(const allocator &) noexcept = default;

    template <class U, class Other>
    allocator(const allocator<U, Other> &other) noexcept
        : pool_(other.pool_), upstream_(other.upstream_)
    {
    }

    T *allocate(size_t count)
    {
        T *block = traits::allocate(upstream_, count);
        heaptally_pool_on_alloc(pool_->get(), block, count * sizeof(T)); // NOLINT(*-sizeof-*)
        return block;
    }

    void deallocate(T *block, size_t count) noexcept
    {
        heaptally_pool_on_free(pool_->get(), block);
        traits::deallocate(upstream_, block, count);
    }

    const char *name() const noexcept { return pool_->name(); }
    heaptally_usage usage() const noexcept { return pool_->usage(); }

    template <class U, class Other> bool operator==(const allocator<U, Other> &other) const noexcept
    {
        return pool_ == other.pool_;
    }

    template <class U, class Other> bool operator!=(const allocator<U, Other> &other) const noexcept
    {
        return pool_ != other.pool_;
    }

private:
    template <class, class> friend class allocator;

    allocator(std::shared_ptr<pool> shared, const Upstream &upstream)
        : pool_(std::move(shared)), upstream_(upstream)
    {
    }

    std::shared_ptr<pool> pool_;
    Upstream upstream_;
};

#ifdef __cpp_lib_memory_resource

// Counts what passes through it to another resource, in a pool of its own.
class memory_resource : public std::pmr::memory_resource
{
public:
    explicit memory_resource(const char *name,
                             std::pmr::memory_resource *upstream = std::pmr::get_default_resource())
        : pool_(name), upstream_(upstream)
    {
    }

    // Makes a resource that is named after the caller's file and line.
    explicit memory_resource(std::pmr::memory_resource *upstream = std::pmr::get_default_resource(),
                             const char *file = __builtin_FILE(), int line = __builtin_LINE())
        : pool_(file, line), upstream_(upstream)
    {
    }

    const char *name() const noexcept { return pool_.name(); }
    heaptally_usage usage() const noexcept { return pool_.usage(); }

    // Call this when the upstream resource has released everything at once.
    void clear() noexcept { heaptally_pool_clear(pool_.get()); }

private:
    void *do_allocate(size_t bytes, size_t alignment) override
    {
        void *block = upstream_->allocate(bytes, alignment);
        heaptally_pool_on_alloc(pool_.get(), block, bytes);
        return block;
    }

    void do_deallocate(void *block, size_t bytes, size_t alignment) override
    {
        heaptally_pool_on_free(pool_.get(), block);
        upstream_->deallocate(block, bytes, alignment);
    }

    bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override
    {
        return this == &other;
    }

    pool pool_;
    std::pmr::memory_resource *upstream_;
};

#endif

} // namespace heaptally

#endif
