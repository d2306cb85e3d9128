/* An ELF file that is open for reading. A zeroed struct is a closed file. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct build_id {
    const uint8_t *bytes;
    size_t count; /* 0: there is none. */
};

enum { BUILD_ID_TEXT_BYTES = 129 };

/* Compares only as many bytes as a profile stores. A missing ID equals no other. */
bool build_id_equals(struct build_id first, struct build_id second);
void build_id_format(struct build_id id, char text[BUILD_ID_TEXT_BYTES]);

struct elf_file {
    Elf *elf;
    int descriptor; /* -1 if it was unpacked into `image`. */
    void *image;
    char *path;
    struct stat status;
    struct build_id build_id;
};

/* Paths come from profiles, which are not trusted, so this opens nothing but regular files.
 * Returns a descriptor or a negative errno value. */
int open_regular_file(const char *path, struct stat *status);

/* Returns 0 or a negative errno value. */
int elf_file_open(struct elf_file *file, const char *path);
void elf_file_close(struct elf_file *file);

/* Opens the compressed symbol table that is embedded in `outer` (MiniDebugInfo), if it has one. */
bool elf_file_open_embedded(struct elf_file *file, const struct elf_file *outer);

/* The section if the file holds its contents, else NULL. ".debug_x" also finds ".zdebug_x". */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);

bool elf_file_has_dwarf(const struct elf_file *file);
bool elf_file_has_symbols(const struct elf_file *file);

/* The checksum that a debug link states. */
uint32_t elf_file_crc(const struct elf_file *file);
