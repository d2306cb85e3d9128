#include "analyzer/serve/microhttpd.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>

int microhttpd_load(struct microhttpd *functions, struct error *error)
{
    void *library = dlopen("libmicrohttpd.so.12", RTLD_NOW);
    bool ok = library;
#define LOAD_FUNCTION(name) ok = ok && (functions->name = dlsym(library, "MHD_" #name));
    MICROHTTPD_FUNCTIONS(LOAD_FUNCTION)
    if (ok)
        return 0;
    return error_set(error, ENOENT,
                     "serve needs libmicrohttpd (%s); install it, on Debian as libmicrohttpd12",
                     dlerror());
}
