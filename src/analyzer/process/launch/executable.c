#include "analyzer/process/launch/executable.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel's limits. */
enum { MAX_INTERPRETERS = 5, SCRIPT_LINE_BYTES = 256 };

const struct obstacle_info obstacles[OBSTACLE_COUNT] = {
    [OBSTACLE_STATIC] = {"is statically linked", "link it with heaptally-wrap, or dynamically",
                         false},
    [OBSTACLE_PRIVILEGED] = {"is setuid, setgid or has file capabilities, so the loader ignores "
                             "the preload",
                             "run a copy of it without them, or run it as its owner", false},
    [OBSTACLE_SANITIZER] = {"is built with a sanitizer, which takes over malloc",
                            "build it without -fsanitize", true},
    [OBSTACLE_OTHER_LIBC] = {"uses another C library than glibc or musl",
                             "build it against one of those", true},
    [OBSTACLE_OTHER_MACHINE] = {"is a 32-bit program, or one for another processor",
                                "build it as a 64-bit program for this machine", true},
};

static bool search_path(const char *command, char path[PATH_MAX])
{
    if (strchr(command, '/'))
        return snprintf(path, PATH_MAX, "%s", command) < PATH_MAX && access(path, F_OK) == 0;
    const char *entry = getenv("PATH");
    for (entry = entry ? entry : "/bin:/usr/bin";; entry++) {
        int length = (int)strcspn(entry, ":");
        struct stat file;
        snprintf(path, PATH_MAX, "%.*s%s%s", length, entry, length ? "/" : "", command);
        if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0)
            return true;
        entry += length;
        if (*entry == '\0')
            return false;
    }
}

/* Replaces the path by that of the script's interpreter, seen through env. */
static bool follow_script(int descriptor, char path[PATH_MAX])
{
    static const char blanks[] = " \t";
    char line[SCRIPT_LINE_BYTES + 1] = "", *rest;
    if (pread(descriptor, line, SCRIPT_LINE_BYTES, 0) < 2 || strncmp(line, "#!", 2) != 0)
        return false;
    line[strcspn(line, "\n")] = '\0';
    const char *interpreter = strtok_r(line + 2, blanks, &rest);
    if (!interpreter)
        return false;
    if (strcmp(basename(interpreter), "env") == 0) {
        const char *word;
        do
            word = strtok_r(NULL, blanks, &rest);
        while (word && (word[0] == '-' || strchr(word, '=')));
        if (word && search_path(word, path))
            return true;
    }
    snprintf(path, PATH_MAX, "%s", interpreter);
    return true;
}

static bool is_privileged(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return false;
    return ((file.st_mode & S_ISUID) && file.st_uid != getuid()) ||
           ((file.st_mode & S_ISGID) && file.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static bool is_for_this_machine(const GElf_Ehdr *header)
{
    extern const Elf64_Ehdr __ehdr_start; /* The linker's name for this program's own header. */
    return header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == __ehdr_start.e_machine;
}

static bool holds(const Elf_Data *data, const char *string, size_t bytes)
{
    return data && data->d_buf && memmem(data->d_buf, data->d_size, string, bytes);
}

/* The loader that the program asks for, or NULL. */
static Elf_Data *loader_of(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_INTERP)
            return elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
                                        ELF_T_BYTE);
    }
    return NULL;
}

/* The names of the dynamic symbols and of the needed libraries, or NULL. */
static Elf_Data *dynamic_strings_of(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC)
            return elf_rawdata(elf_getscn(elf, header.sh_link), NULL);
    }
    return NULL;
}

static bool has_sanitizer(const Elf_Data *strings)
{
    static const char *const signs[] = {"__asan_init",   "__tsan_init", "__msan_init",
                                        "__hwasan_init", "__lsan_init", "liblsan.so.0"};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++) {
        if (holds(strings, signs[i], strlen(signs[i]) + 1))
            return true;
    }
    return false;
}

static enum obstacle obstacle_in(Elf *elf, bool *uses_musl)
{
    static const char glibc_loader[] = "ld-linux";
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return OBSTACLE_NONE;
    if (!is_for_this_machine(&header))
        return OBSTACLE_OTHER_MACHINE;
    const Elf_Data *loader = loader_of(elf), *strings = dynamic_strings_of(elf);
    /* The loader itself has no loader, and can be run with a program as its argument. */
    if (!loader)
        return holds(strings, glibc_loader, strlen(glibc_loader)) ? OBSTACLE_NONE : OBSTACLE_STATIC;
    *uses_musl = holds(loader, "ld-musl-", strlen("ld-musl-"));
    if (!*uses_musl && !holds(loader, glibc_loader, strlen(glibc_loader)) &&
        !holds(strings, "GLIBC_", 6))
        return OBSTACLE_OTHER_LIBC;
    return has_sanitizer(strings) ? OBSTACLE_SANITIZER : OBSTACLE_NONE;
}

static enum obstacle obstacle_in_file(int descriptor, bool *uses_musl)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    enum obstacle obstacle = obstacle_in(elf, uses_musl);
    elf_end(elf);
    return obstacle;
}

void executable_inspect(const char *command, struct executable *executable)
{
    *executable = (struct executable){0};
    if (!search_path(command, executable->path)) {
        executable->path[0] = '\0';
        return;
    }
    bool is_script = true;
    for (int depth = 0; is_script && depth <= MAX_INTERPRETERS; depth++) {
        int descriptor = open(executable->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (descriptor < 0)
            break;
        is_script = follow_script(descriptor, executable->path);
        if (is_script)
            executable->is_script = true;
        else
            executable->obstacle = obstacle_in_file(descriptor, &executable->uses_musl);
        close(descriptor);
    }
    if (executable->obstacle == OBSTACLE_NONE && is_privileged(executable->path))
        executable->obstacle = OBSTACLE_PRIVILEGED;
}

void executable_explain(const struct executable *executable, char *sentence, size_t capacity)
{
    const struct obstacle_info *obstacle = &obstacles[executable->obstacle];
    snprintf(sentence, capacity, "%s%s %s; %s", executable->is_script ? "its interpreter " : "it",
             executable->is_script ? executable->path : "", obstacle->cause, obstacle->remedy);
}
