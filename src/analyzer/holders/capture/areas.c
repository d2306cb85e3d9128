#include "analyzer/holders/capture/capture.h"

const struct capture_area *capture_area_at(const struct capture *capture, uintptr_t address)
{
    size_t low = 0, high = capture->areas.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct capture_area *area = &capture->areas.items[middle];
        if (scan_range_holds(area->range, address))
            return area;
        if (address < area->range.start)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

/* libdw knows the part of a module that is mapped from its file. Variables that start as zero
 * follow that part in an anonymous mapping, which the kernel may have merged with others. */
Dwfl_Module *capture_module_at(const struct capture *capture, uintptr_t address)
{
    const struct capture_area *area = capture_area_at(capture, address);
    if (!area || area->inode)
        return area ? dwfl_addrmodule(capture->target.modules, address) : NULL;
    if (area == capture->areas.items || !area[-1].inode)
        return NULL;
    GElf_Addr bias;
    GElf_Phdr segment;
    Dwfl_Module *module = dwfl_addrmodule(capture->target.modules, area[-1].range.start);
    Elf *elf = module ? dwfl_module_getelf(module, &bias) : NULL;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - bias - segment.p_vaddr < segment.p_memsz)
            return module;
    return NULL;
}
