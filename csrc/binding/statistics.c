#include "binding/binding.h"

PyMethodDef rq_py_statistics_methods[] = {{0}};
