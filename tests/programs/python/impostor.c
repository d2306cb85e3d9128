/* Exports CPython's names, with no such structures behind them. Nothing here may be called. */
#include <stdlib.h>

#ifndef VERSION
#define VERSION 0x030b02f0
#endif

const unsigned long Py_Version = VERSION;
void *PyType_Type[64];
void *PyCode_Type[64] = {[1] = PyType_Type, [4] = (void *)184, [30] = (void *)8};

#define FORBIDDEN(name)                                                                            \
    void name(void)                                                                                \
    {                                                                                              \
        abort();                                                                                   \
    }
FORBIDDEN(PyGILState_GetThisThreadState)
FORBIDDEN(_Py_IsFinalizing)
FORBIDDEN(PyMem_GetAllocator)
FORBIDDEN(PyMem_SetAllocator)
FORBIDDEN(PyObject_GetArenaAllocator)
FORBIDDEN(PyObject_SetArenaAllocator)

void *volatile kept;

int main(void)
{
    kept = malloc(1234);
    return 0;
}
