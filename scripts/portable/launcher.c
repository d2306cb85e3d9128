/* bin/heaptally in the portable tarball. It is linked statically, and starts the real command with
 * the loader and the libraries in bundle/, so that the system's own glibc does not matter. It sets
 * no variable, so the programs that heaptally starts keep their own libraries. */
#include <alloca.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { STATUS_ERROR = 2 };

static int fail(const char *what, const char *path)
{
    fprintf(stderr, "heaptally: cannot %s %s: %s; unpack the whole tarball, and mount /proc\n",
            what, path, strerror(errno));
    return STATUS_ERROR;
}

int main(int count, char **words)
{
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return fail("read", "/proc/self/exe");
    const char *root = dirname(dirname(self));
    /* The executable behind `heaptally serve` is a link to this one. */
    const char *started_as = basename((char *)getauxval(AT_EXECFN));
    const char *name = strcmp(started_as, "heaptally-serve") == 0 ? started_as : "heaptally";

    /* The loader's file name becomes the name of the process. */
    char loader[2 * PATH_MAX], program[2 * PATH_MAX];
    snprintf(loader, sizeof loader, "%s/bundle/heaptally", root);
    snprintf(program, sizeof program, "%s/bundle/bin/%s", root, name);
    /* $ORIGIN is the program's directory, whose own name may hold the list's separators. */
    char *const first_words[] = {loader, "--library-path", "$ORIGIN/../lib", program};
    size_t first_count = sizeof first_words / sizeof *first_words;

    char **command = alloca((first_count + (size_t)count) * sizeof *command);
    memcpy(command, first_words, sizeof first_words);
    memcpy(command + first_count, words + 1, (size_t)count * sizeof *words);
    execv(loader, command);
    return fail("start", loader);
}
