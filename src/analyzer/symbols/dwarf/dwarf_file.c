#include "analyzer/symbols/dwarf/dwarf_file.h"

#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <zstd.h>

/* ELFCOMPRESS_ZSTD, which is newer than glibc 2.36 and elfutils 0.188. */
enum { COMPRESSED_WITH_ZSTD = 2 };

/* libdw inflates every compressed section that it knows, whether it is needed or not. */
static void hide_unneeded_sections(const struct elf_file *elf, enum dwarf_use use)
{
    static const char *const names[] = {".debug_loc",   ".debug_loclists", ".debug_frame",
                                        ".debug_macro", ".debug_macinfo",  ".debug_pubnames"};
    const size_t location_sections = 2;
    for (size_t i = use == DWARF_FOR_VARIABLES ? location_sections : 0;
         i < sizeof names / sizeof *names; i++) {
        Elf_Scn *section = elf_file_section(elf, names[i]);
        GElf_Shdr header;
        if (section && gelf_getshdr(section, &header)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

static void unpack_if_zstd(struct dwarf_file *file, Elf *elf, Elf_Scn *section)
{
    GElf_Shdr header;
    GElf_Chdr packing;
    if (!gelf_getshdr(section, &header) || !gelf_getchdr(section, &packing) ||
        packing.ch_type != COMPRESSED_WITH_ZSTD)
        return;
    Elf_Data *data = elf_getdata(section, NULL);
    size_t lead_bytes = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    void *contents = data ? malloc(packing.ch_size) : NULL;
    if (!contents ||
        ZSTD_decompress(contents, packing.ch_size, (char *)data->d_buf + lead_bytes,
                        data->d_size - lead_bytes) != packing.ch_size ||
        !ARRAY_APPEND(&file->unpacked_sections, contents)) {
        free(contents);
        return;
    }
    data->d_buf = contents;
    data->d_size = packing.ch_size;
    data->d_type = ELF_T_BYTE;
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    gelf_update_shdr(section, &header);
}

bool dwarf_file_open(struct dwarf_file *file, const struct elf_file *elf, enum dwarf_use use)
{
    hide_unneeded_sections(elf, use);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->elf, section));)
        unpack_if_zstd(file, elf->elf, section);
    file->dwarf = dwarf_begin_elf(elf->elf, DWARF_C_READ, NULL);
    if (!file->dwarf)
        dwarf_file_close(file);
    return file->dwarf;
}

/* Left alone, libdw would take any file of the right name. */
const char *dwarf_file_add_shared(struct dwarf_file *file, const struct elf_file *elf,
                                  struct finder *finder)
{
    const char *name = NULL;
    const void *id = NULL;
    ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(file->dwarf, &name, &id);
    if (id_bytes <= 0)
        return NULL;
    if (!finder_find_shared_dwarf(finder, elf, name, (struct build_id){id, (size_t)id_bytes},
                                  &file->shared_elf) ||
        !(file->shared = calloc(1, sizeof *file->shared)) ||
        !dwarf_file_open(file->shared, &file->shared_elf, DWARF_FOR_LINES))
        return name;
    dwarf_setalt(file->dwarf, file->shared->dwarf);
    return NULL;
}

void dwarf_file_close(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    if (file->shared)
        dwarf_file_close(file->shared);
    free(file->shared);
    elf_file_close(&file->shared_elf);
    for (size_t i = 0; i < file->unpacked_sections.count; i++)
        free(file->unpacked_sections.items[i]);
    free(file->unpacked_sections.items);
    *file = (struct dwarf_file){0};
}
