#include "analyzer/symbols/files/elf_file.h"

#include "analyzer/util/array.h"
#include "shared/format/format.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { LARGEST_EMBEDDED_BYTES = 256 << 20 };

static size_t kept_bytes(struct build_id id)
{
    return id.count < FORMAT_BUILD_ID_BYTES ? id.count : FORMAT_BUILD_ID_BYTES;
}

bool build_id_equals(struct build_id first, struct build_id second)
{
    return first.count && kept_bytes(first) == kept_bytes(second) &&
           memcmp(first.bytes, second.bytes, kept_bytes(first)) == 0;
}

void build_id_format(struct build_id id, char text[BUILD_ID_TEXT_BYTES])
{
    text[0] = '\0';
    for (size_t i = 0; i < id.count && i < BUILD_ID_TEXT_BYTES / 2; i++)
        snprintf(text + 2 * i, 3, "%02x", id.bytes[i]);
}

int open_regular_file(const char *path, struct stat *status)
{
    if (stat(path, status) != 0)
        return -errno;
    /* The files of /proc claim to be regular and empty, and some block when they are read. */
    if (!S_ISREG(status->st_mode) || !status->st_size)
        return -ENOEXEC;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0)
        return -errno;
    if (fstat(descriptor, status) == 0 && S_ISREG(status->st_mode))
        return descriptor;
    close(descriptor);
    return -ENOEXEC;
}

static bool is_usable(Elf *elf)
{
    GElf_Ehdr header;
    return elf && elf_kind(elf) == ELF_K_ELF && gelf_getehdr(elf, &header) &&
           header.e_ident[EI_DATA] == ELFDATA2LSB;
}

int elf_file_open(struct elf_file *file, const char *path)
{
    struct stat status;
    int descriptor = open_regular_file(path, &status);
    if (descriptor < 0)
        return descriptor;
    elf_version(EV_CURRENT);
    /* The mapping is private and writable, so that sections can be hidden from libdw. */
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
    char *copy = strdup(path);
    if (!copy || !is_usable(elf)) {
        int code = copy ? ENOEXEC : ENOMEM;
        free(copy);
        elf_end(elf);
        close(descriptor);
        return -code;
    }
    const void *id = NULL;
    ssize_t id_bytes = dwelf_elf_gnu_build_id(elf, &id);
    *file = (struct elf_file){.elf = elf,
                              .descriptor = descriptor,
                              .path = copy,
                              .status = status,
                              .build_id = {id, id_bytes > 0 ? (size_t)id_bytes : 0}};
    return 0;
}

void elf_file_close(struct elf_file *file)
{
    if (!file->elf)
        return;
    elf_end(file->elf);
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file->image);
    free(file->path);
    *file = (struct elf_file){0};
}

/* Returns the unpacked bytes, which the caller frees, or NULL. */
static void *unpack_xz(const Elf_Data *packed, size_t *bytes)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    ARRAY(uint8_t) image = {0};
    lzma_ret state = lzma_stream_decoder(&stream, LARGEST_EMBEDDED_BYTES, 0);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    while (state == LZMA_OK && image.count < LARGEST_EMBEDDED_BYTES &&
           ARRAY_RESERVE(&image, image.count + packed->d_size)) {
        stream.next_out = image.items + image.count;
        stream.avail_out = image.capacity - image.count;
        state = lzma_code(&stream, LZMA_FINISH);
        image.count = stream.total_out;
    }
    lzma_end(&stream);
    *bytes = image.count;
    if (state == LZMA_STREAM_END)
        return image.items;
    free(image.items);
    return NULL;
}

bool elf_file_open_embedded(struct elf_file *file, const struct elf_file *outer)
{
    Elf_Data *packed = elf_rawdata(elf_file_section(outer, ".gnu_debugdata"), NULL);
    size_t bytes = 0;
    void *image = packed && packed->d_size ? unpack_xz(packed, &bytes) : NULL;
    Elf *elf = image ? elf_memory(image, bytes) : NULL;
    if (is_usable(elf)) {
        *file = (struct elf_file){.elf = elf, .descriptor = -1, .image = image};
        return true;
    }
    elf_end(elf);
    free(image);
    return false;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
    size_t names_index;
    if (!file->elf || elf_getshdrstrndx(file->elf, &names_index) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(file->elf, names_index, header.sh_name);
        if (found && (strcmp(found, name) == 0 ||
                      (strncmp(found, ".z", 2) == 0 && strcmp(found + 2, name + 1) == 0)))
            return section;
    }
    return NULL;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    return elf_file_section(file, ".debug_info");
}

bool elf_file_has_symbols(const struct elf_file *file)
{
    return elf_file_section(file, ".symtab");
}

uint32_t elf_file_crc(const struct elf_file *file)
{
    size_t bytes = 0;
    const char *contents = elf_rawfile(file->elf, &bytes);
    return contents ? (uint32_t)crc32_z(0, (const Bytef *)contents, bytes) : 0;
}
