#include "runtime/interpose/preload/program.h"

#include "runtime/os/sys.h"
#include "runtime/output/host.h"
#include "shared/base/text.h"

#include <alloca.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

/* The kernel's limits on scripts. */
enum { MOST_INTERPRETERS = 5, SCRIPT_LINE_BYTES = 256 };
/* The loader is named in one of the first segments. */
enum { MOST_SEGMENTS = 8 };

/* The linker's name for the ELF header of the object that holds this code. */
extern __attribute__((visibility("hidden"))) const Elf64_Ehdr __ehdr_start;

union file_start {
    Elf64_Ehdr elf;
    char text[SCRIPT_LINE_BYTES + 1];
};

static bool read_at(int fd, uint64_t offset, union file_start *start)
{
    *start = (union file_start){.text = ""};
    return SYS_CALL(pread64, fd, start, SCRIPT_LINE_BYTES, offset) > 0;
}

static bool is_executable(int directory, const char *path)
{
    struct stat status = {0};
    return SYS_CALL(newfstatat, directory, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
           status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH);
}

/* Opening a device or a FIFO could have effects, so only what exec would accept is opened. */
static int open_executable(int directory, const char *path)
{
    return is_executable(directory, path)
               ? (int)SYS_CALL(openat, directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
               : -1;
}

static __attribute__((noinline)) int open_in(const char *directory, size_t directory_bytes,
                                             const char *name)
{
    size_t bytes = directory_bytes + strlen(name) + sizeof "/";
    if (bytes > PATH_MAX)
        return -1;
    struct text path = text_in(alloca(bytes), bytes);
    text_add_bytes(&path, directory, directory_bytes);
    text_add(&path, directory_bytes ? "/" : "");
    text_add(&path, name);
    return open_executable(AT_FDCWD, path.data);
}

static int open_on_path(const char *name)
{
    const char *entry = host_variable("PATH");
    for (entry = entry ? entry : "/bin:/usr/bin";; entry++) {
        size_t bytes = strcspn(entry, ":");
        int fd = open_in(entry, bytes, name);
        entry += bytes;
        if (fd >= 0 || !*entry)
            return fd;
    }
}

/* glibc's loader goes by many names, so those of uClibc and Android are recognized instead. */
static bool has_foreign_loader(int fd, union file_start *start)
{
    uint64_t table = start->elf.e_phoff;
    size_t count = start->elf.e_phnum;
    for (size_t i = 0; i < count && i < MOST_SEGMENTS; i++) {
        Elf64_Phdr segment = {0};
        SYS_CALL(pread64, fd, &segment, sizeof segment, table + i * sizeof segment);
        if (segment.p_type == PT_INTERP && read_at(fd, segment.p_offset, start))
            return strstr(start->text, "-uClibc") || strstr(start->text, "/bin/linker");
    }
    return false;
}

static bool is_foreign_elf(int fd, union file_start *start)
{
    return memcmp(start->elf.e_ident, ELFMAG, SELFMAG) == 0 &&
           (start->elf.e_ident[EI_CLASS] != ELFCLASS64 ||
            start->elf.e_machine != __ehdr_start.e_machine || has_foreign_loader(fd, start));
}

static int open_interpreter(union file_start *script)
{
    char *path = script->text + strlen("#!");
    path += strspn(path, " \t");
    path[strcspn(path, " \t\n")] = '\0';
    return open_executable(AT_FDCWD, path);
}

bool program_is_foreign(struct program_name name)
{
    if (!name.path)
        return false;
    int given = *name.path ? -1 : name.directory;
    int fd = given >= 0 ? given
             : name.searches_path && !strchr(name.path, '/')
                 ? open_on_path(name.path)
                 : open_executable(name.directory, name.path);
    bool is_foreign = false;
    for (int depth = 0; fd >= 0; depth++) {
        union file_start start;
        bool is_script = read_at(fd, 0, &start) && strncmp(start.text, "#!", 2) == 0;
        is_foreign = is_foreign_elf(fd, &start);
        if (fd != given)
            sys_close(fd);
        fd = is_script && depth < MOST_INTERPRETERS ? open_interpreter(&start) : -1;
    }
    return is_foreign;
}
