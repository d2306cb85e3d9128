#include "runtime/os/atomic.h"

const char *single_threaded_flag = "";
