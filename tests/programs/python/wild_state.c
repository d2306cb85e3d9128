/* A real interpreter whose thread states seem to hold wild pointers, as if their layout differed.
 */
#include <Python.h>

/* The interpreter itself does not look at the frames to make an object. */
static void allocate_with_wild_frames(void)
{
    PyThreadState *state = PyThreadState_Get();
    void *frames = state->cframe;
    state->cframe = (void *)0x10;
    for (int i = 0; i < 100; i++)
        Py_DECREF(PyBytes_FromStringAndSize(NULL, 100));
    state->cframe = frames;
}

int main(void)
{
    /* No Python code has run at this stage, so the first frames are still to be checked. */
    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    config._install_importlib = 0;
    config._init_main = 0;
    Py_InitializeFromConfig(&config);
    allocate_with_wild_frames();
    return PyRun_SimpleString("assert len([str(n) for n in range(1000)]) == 1000");
}
