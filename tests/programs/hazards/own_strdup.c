/* As a library, an allocator whose strdup and strndup do not go through its malloc, like the
 * overriding builds of mimalloc 3. As a program, a user of those two. */
#include "hazards.h"

#ifdef LIBRARY

void *__libc_malloc(size_t), __libc_free(void *);

void *malloc(size_t bytes)
{
    return __libc_malloc(bytes);
}

void free(void *block)
{
    __libc_free(block);
}

char *strndup(const char *text, size_t most_bytes)
{
    size_t bytes = strnlen(text, most_bytes);
    char *copy = __libc_malloc(bytes + 1);
    copy[bytes] = '\0';
    return memcpy(copy, text, bytes);
}

char *strdup(const char *text)
{
    return strcpy(__libc_malloc(strlen(text) + 1), text);
}

#else

static SITE void copy_text(void)
{
    char text[100] = "";
    keep(memset(text, 'x', sizeof text - 1));
    free(keep(strdup(text)));
    free(keep(strndup(text, 49)));
    keep(strdup(text));
}

int main(void)
{
    copy_text();
    return 0;
}

#endif
