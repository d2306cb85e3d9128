/* An extension module that leaks, with the GIL and without it, and that calls back. */
#include <Python.h>

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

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
enum { MOST_CHURNERS = 64 };
static pthread_t churners[MOST_CHURNERS];
static atomic_int churner_count;
static atomic_bool is_finalized;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void stall(int signal)
{
    (void)signal;
    for (double end = now() + 0.6; !is_finalized && now() < end;)
        poll(NULL, 0, 1);
}

static void resume_churners(void)
{
    is_finalized = true;
    poll(NULL, 0, 50);
}

/* Holds each churning thread wherever it is, as a busy machine may: until the interpreter has freed
 * all that it will, or for 0.6 seconds. */
static PyObject *stall_until_finalized(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    signal(SIGUSR1, stall);
    Py_AtExit(resume_churners);
    for (int i = 0; i < churner_count; i++)
        pthread_kill(churners[i], SIGUSR1);
    Py_RETURN_NONE;
}

static PyObject *churn_for_ever(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    churners[churner_count++] = pthread_self();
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
                                {"stall_until_finalized", stall_until_finalized, METH_NOARGS, NULL},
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
