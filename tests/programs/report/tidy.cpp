/* Frees all that it can, but makes libc, libstdc++ and the loader allocate for themselves. With an
 * argument, it also forgets something that libc handed to it. */
#include "testing.h"

#include <clocale>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <iostream>
#include <pwd.h>
#include <thread>

SITE static void forget(const char *what)
{
    char *text;
    if (strcmp(what, "strdup") == 0)
        keep(strdup(what));
    else if (strcmp(what, "fopen") == 0)
        keep(fopen("/dev/null", "r"));
    else if (strcmp(what, "string") == 0)
        keep(new std::string(100, 'x'));
    else
        REQUIRE(asprintf(&text, "%s", what) > 0);
}

int main(int count, char **words)
{
    time_t now = time(nullptr);
    std::ios::sync_with_stdio(false);
    setlocale(LC_ALL, "C.UTF-8");
    setenv("SHOP", "open", 1);
    printf("%d %p\n", localtime(&now)->tm_year, static_cast<void *>(getpwuid(0)));
    std::cout << strerror(12345) << dlopen("libz.so.1", RTLD_NOW) << std::endl;
    wchar_t wide[4];
    REQUIRE(mbstowcs(wide, "é", 4) == 1);
    std::thread([] {}).join();
    if (count > 1)
        forget(words[1]);
    return 0;
}
