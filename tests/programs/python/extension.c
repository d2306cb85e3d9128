/* An extension module that leaks, with the GIL and without it, and that calls back. */
#include <Python.h>

static void *volatile leaked;

static __attribute__((noinline)) void leak_buffer(size_t bytes)
{
    leaked = malloc(bytes); /* the C line */
}

static PyObject *leak(PyObject *module, PyObject *bytes)
{
    (void)module;
    leak_buffer(PyLong_AsSize_t(bytes));
    Py_RETURN_NONE;
}

static PyObject *leak_without_gil(PyObject *module, PyObject *count)
{
    (void)module;
    long left = PyLong_AsLong(count);
    PyThreadState *state = PyEval_SaveThread();
    while (left--)
        leak_buffer(100);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

/* For a daemon thread, which goes on while the interpreter is finalized. */
static PyObject *churn_for_ever(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    for (PyEval_SaveThread();;) {
        void *volatile block = malloc(100);
        free(block);
    }
    return NULL;
}

static PyObject *call_back(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *result =
        PyObject_CallOneArg(PyTuple_GetItem(arguments, 0), PyTuple_GetItem(arguments, 1));
    leaked = NULL; /* Keeps the call from becoming a jump. */
    return result;
}

static PyMethodDef methods[] = {{"leak", leak, METH_O, NULL},
                                {"leak_without_gil", leak_without_gil, METH_O, NULL},
                                {"churn_for_ever", churn_for_ever, METH_NOARGS, NULL},
                                {"call_back", call_back, METH_VARARGS, NULL},
                                {NULL, NULL, 0, NULL}};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "extension", .m_methods = methods};

PyMODINIT_FUNC PyInit_extension(void)
{
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
