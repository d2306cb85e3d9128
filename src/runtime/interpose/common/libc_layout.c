#include "runtime/interpose/common/libc_layout.h"

#include "runtime/loader/symbols.h"
#include "runtime/tracker/mappings.h"

/* For each field that a debugger needs, glibc exports its bits, its count and its offset. */
static bool find_offset(const ElfW(Dyn) *libc, const char *name, uint64_t *offset)
{
    const uint32_t *field = symbols_find_in(libc, name);
    *offset = field ? field[2] : 0;
    return field;
}

static void describe_threads(struct glibc_layout *layout)
{
    struct symbol loader_state = symbols_find_first("__nptl_rtld_global");
    const ElfW(Dyn) *libc = loader_state.module;
    const uint32_t *descriptor_bytes = symbols_find_in(libc, "_thread_db_sizeof_pthread");
    uint64_t first_list, second_list;
    if (descriptor_bytes &&
        find_offset(libc, "_thread_db_rtld_global__dl_stack_used", &first_list) &&
        find_offset(libc, "_thread_db_rtld_global__dl_stack_user", &second_list) &&
        second_list == first_list + 2 * sizeof(void *) &&
        find_offset(libc, "_thread_db_pthread_list", &layout->link_offset) &&
        find_offset(libc, "_thread_db_pthread_tid", &layout->tid_offset) &&
        find_offset(libc, "_thread_db_pthread_dtvp", &layout->tls_vector_offset)) {
        layout->descriptor_bytes = *descriptor_bytes;
        layout->thread_lists = *(const uintptr_t *)loader_state.address + first_list;
    }
}

void libc_layout_describe(const ElfW(Dyn) *allocator)
{
    address_space.has_foreign_malloc = !symbols_find_in(allocator, "gnu_get_libc_version");
    describe_threads(&address_space.glibc);
}
