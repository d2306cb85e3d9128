#include "analyzer/symbols/names/demangle.h"

#include <demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The C++ demangler takes about a hundred bytes of stack for each byte of a symbol. */
    LONGEST_SYMBOL_BYTES = 8 << 10,
    /* Back references let a short symbol stand for gigabytes. */
    LONGEST_NAME_BYTES = 64 << 10,
};

struct name_buffer {
    jmp_buf when_full;
    size_t length;
    char symbol[LONGEST_SYMBOL_BYTES];
    char name[LONGEST_NAME_BYTES];
};

bool demangle_is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* `word` is what follows a dot. Dots also occur inside the symbols of Go and Rust. */
static bool is_clone_suffix(const char *word)
{
    static const char *const words[] = {"cold",    "constprop",  "isra",     "part",
                                        "llvm",    "__uniq",     "lto_priv", "localalias",
                                        "_omp_fn", "specialized"};
    size_t length = strcspn(word, ".@");
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strlen(words[i]) == length && memcmp(word, words[i], length) == 0)
            return true;
    return length && word[strspn(word, "0123456789.")] == '\0';
}

static size_t length_without_suffixes(const char *symbol)
{
    size_t length = strcspn(symbol, "@");
    for (size_t i = 1; i < length; i++)
        if (symbol[i] == '.' && symbol[i - 1] != '.' && is_clone_suffix(symbol + i + 1))
            return i;
    return length;
}

static void append(const char *bytes, size_t count, void *context)
{
    struct name_buffer *buffer = context;
    size_t room = sizeof buffer->name - 1 - buffer->length;
    size_t taken = count < room ? count : room;
    if (taken)
        memcpy(buffer->name + buffer->length, bytes, taken);
    buffer->length += taken;
    if (count > room)
        longjmp(buffer->when_full, 1);
}

/* Rust comes first, because its older symbols are valid C++ symbols too. */
static bool run_demanglers(struct name_buffer *buffer)
{
    if (setjmp(buffer->when_full))
        return true;
    buffer->length = 0;
    if (rust_demangle_callback(buffer->symbol, DMGL_PARAMS, append, buffer))
        return true;
    buffer->length = 0;
    buffer->symbol[strcspn(buffer->symbol, ".")] = '\0';
    return cplus_demangle_v3_callback(
        buffer->symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append, buffer);
}

const char *demangle(struct names *names, const char *symbol)
{
    const char *name = symbol;
    size_t length = length_without_suffixes(symbol);
    struct name_buffer *buffer = NULL;
    if (demangle_is_mangled(symbol) && length < LONGEST_SYMBOL_BYTES &&
        (buffer = malloc(sizeof *buffer))) {
        *(char *)mempcpy(buffer->symbol, symbol, length) = '\0';
        if (run_demanglers(buffer)) {
            buffer->name[buffer->length] = '\0';
            name = buffer->name;
            length = strlen(name);
        }
    }
    name = string_pool_add_bytes(names->strings, name, length);
    free(buffer);
    names_check(names, name);
    return name;
}
