/* usage: opener ROUNDS LIBRARY... In each round it opens, calls and closes each library. With
 * -DAT_ONCE each library has a thread of its own. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static long rounds = 1;

static void *use(void *path)
{
    for (long i = 0; i < rounds; i++) {
        void *library = dlopen(path, RTLD_NOW);
        if (!library)
            exit(1);
        ((void (*)(void))dlsym(library, "enter"))();
        dlclose(library);
    }
    return NULL;
}

int main(int count, char **words)
{
#ifdef AT_ONCE
    pthread_t threads[16];
    rounds = strtol(words[1], NULL, 10);
    for (int i = 2; i < count; i++)
        pthread_create(&threads[i], NULL, use, words[i]);
    for (int i = 2; i < count; i++)
        pthread_join(threads[i], NULL);
#else
    for (long round = strtol(words[1], NULL, 10); round > 0; round--) {
        for (int i = 2; i < count; i++)
            use(words[i]);
    }
#endif
    return 0;
}
